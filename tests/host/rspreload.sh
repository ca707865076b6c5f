#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: rspreload.sh LIBRSPRELOAD
# Another preloaded library that takes over the socket calls, before ours and after it.
# shellcheck source=tests/apps/pair.sh
. "$(dirname "$0")/../apps/pair.sh"

# symbols NM-OPTION LIBRARY
symbols() {
	nm --dynamic --format=just-symbols --without-symbol-versions "$@" | sort -u
}

# The model's threads would then run that library's code, under the model's locks.
hooked=$(comm -12 <(symbols --defined-only "$1") \
	<(symbols --undefined-only "$MANA_BUILD/lib/mana-sim/libmana-sim-host.so"))
[[ -z $hooked ]] || fail "the model calls these by name, and not through libc(): ${hooked//$'\n'/ }"

min_bytes=$((2 * 100 * 4096))
# shellcheck disable=SC2016 # The inner shell expands these.
for order in '$0:$LD_PRELOAD' '$LD_PRELOAD:$0'; do
	command=(sh -c "LD_PRELOAD=$order exec \"\$@\"" "$1" "$MANA_BUILD/tests/bin/host_tcp_echo")
	run_pair '100 echoes were right' "${command[@]}" server "$port" :: "${command[@]}" client "$port"
done
