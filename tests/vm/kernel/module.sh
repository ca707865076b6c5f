# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Loads the kernel test module and runs its cases.
# shellcheck source=tests/vm/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

cases=/sys/kernel/debug/mana_ib_test/run

[[ -d /sys/kernel/debug/block ]] || mount -t debugfs debugfs /sys/kernel/debug
[[ -e $cases ]] || insmod "$MANA_MODULES/mana_ib_test.ko" fault_command=/usr/local/bin/mana-fault

# run_case NAME
run_case() {
	echo "$1" >$cases || fail "$1"$'\n'"$(dmesg | grep 'mana_ib_test:')"
	echo "ok $1"
}

# run_cases REGEX: runs the cases whose names match.
run_cases() {
	local names name

	names=$(grep -E "$1" $cases) || fail "no case matches $1"
	for name in $names; do
		run_case "$name"
	done
}
