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

# on_model STATUS MANA-SIM-OPTION [MANA-CHECK-OPTION...]: mana-sim also gets ${machine[@]}.
machine=()
on_model() {
	run "$1" "$(dirname "$0")/../on-model" --stats="$scratch/stats" "${machine[@]}" "$2" -- \
		"$mana_check" --timeout=1m "${@:3}"
}

fail() {
	cat "$scratch/out" "$scratch/err"
	echo "FAILED: $1"
	exit 1
}

says() {
	grep -qE -e "$1" "$scratch/out" "$scratch/err" || fail "nothing matches: $1"
}

# holds FILTER: it is true of the JSON report. It can use "checks", those of the RDMA device,
# and check(NAME), the first of those with that name.
holds() {
	jq -e "def checks: first(.devices[] | select(.wqe_format)).checks;
		def check(\$name): first(checks[] | select(.name == \$name));
		$1" "$scratch/out" >/dev/null || fail "untrue: $1"
}

# counts FILTER: it is true of the model's counters.
counts() {
	jq -e "$1" "$scratch/stats" >/dev/null || fail "untrue: $1, of $(<"$scratch/stats")"
}
