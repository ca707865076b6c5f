# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What every job in the guest may use. A job leaves the drivers loaded and the adapters configured.
set -euo pipefail

top=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
# shellcheck source=scripts/vm-guest/lib.sh
. "$top/scripts/vm-guest/lib.sh"

fail() {
	echo "FAILED: $*" >&2
	exit 1
}

# expect_log REGEX...: this job may cause kernel warnings or errors that match. No other may appear.
expect_log() {
	printf '%s\n' "$@" >>/run/expected-log
}

# both_adapters COUNTER: prints its sum.
both_adapters() {
	local n sum=0

	for n in 0 1; do
		ask_model "stats $n"
		[[ " $answer" =~ \ $1=([0-9]+) ]] || fail "there is no counter '$1'"
		sum=$((sum + BASH_REMATCH[1]))
	done
	echo $sum
}

# raises COUNTER COMMAND...: runs the command, which must make the adapters count something.
raises() {
	local before

	before=$(both_adapters "$1")
	"${@:2}"
	(($(both_adapters "$1") > before)) || fail "'${*:2}' did not raise $1"
}

# keeps COUNTER COMMAND...: the opposite.
keeps() {
	local before

	before=$(both_adapters "$1")
	"${@:2}"
	(($(both_adapters "$1") == before)) || fail "'${*:2}' changed $1"
}
