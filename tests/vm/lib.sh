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
	echo $(($(mana-stats 0 "$1") + $(mana-stats 1 "$1")))
}
