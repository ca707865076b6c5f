# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the tests of mana-check share.
# shellcheck shell=bash
set -euo pipefail

mana_check=$MANA_BUILD/bin/mana-check
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# run STATUS COMMAND...: the command must exit with that status. Its output goes to $scratch/out.
run() {
	local wanted=$1 status=0

	"${@:2}" >"$scratch/out" 2>"$scratch/err" || status=$?
	((status == wanted)) || fail "${*:2} exited with $status, not $wanted"
}

# on_model STATUS MANA-SIM-OPTION [MANA-CHECK-OPTION...]
on_model() {
	run "$1" "$(dirname "$0")/../on-model" "$2" -- "$mana_check" --timeout=1m "${@:3}"
}

fail() {
	cat "$scratch/out" "$scratch/err"
	echo "FAILED: $1"
	exit 1
}

says() {
	grep -qE -e "$1" "$scratch/out" "$scratch/err" || fail "nothing matches: $1"
}

# holds FILTER: it is true of the JSON report. It can use "checks", those of the first device.
holds() {
	jq -e "def checks: .devices[0].checks; $1" "$scratch/out" >/dev/null || fail "untrue: $1"
}
