#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Usage: tools.sh gdb|valgrind|asan|tshark
# The model under the tools that people debug with.
# shellcheck source=tests/apps/pair.sh
. "$(dirname "$0")/../apps/pair.sh"

traffic=$MANA_BUILD/tests/bin/host_traffic
passed='OK \] traffic'
min_messages=3 min_bytes=2200

[[ $1 == asan ]] || command -v "$1" >/dev/null || exit 77

case $1 in
gdb)
	run_alone "$passed" gdb -nx -batch -ex 'set breakpoint pending on' -ex 'tbreak ibv_destroy_qp' \
		-ex run -ex 'info threads' -ex continue "$traffic"
	expect '"mana-sim"'
	expect 'exited normally'
	sim_options=(--doorbell=trap)
	run_alone "$passed" gdb -nx -batch -ex 'handle SIGSEGV nostop noprint' -ex run "$traffic"
	;;
valgrind)
	run_alone "$passed" valgrind -q --error-exitcode=9 --leak-check=full \
		--errors-for-leak-kinds=definite "$traffic"
	sim_options=(--doorbell=trap)
	run_alone "$passed" valgrind -q --tool=none "$traffic"
	;;
asan)
	for mode in call trap; do
		sim_options=(--doorbell="$mode")
		run_alone "$passed" setarch -R "$traffic"_asan
	done
	;;
tshark)
	sim_options=(--pcap="$scratch/packets.pcap")
	run_alone "$passed" "$traffic"
	tshark -n -r "$scratch/packets.pcap" --disable-protocol rpcordma \
		--disable-heuristic eth_over_ib -T fields -e ip.dst -e udp.dstport \
		-e infiniband.bth.opcode -e _ws.malformed >"$scratch/client.log" 2>"$scratch/tshark.log"
	(($(wc -l <"$scratch/client.log") == $(counter packets))) || fail "packets are missing"
	# SEND first and last, WRITE only, READ request and response, ACK.
	for opcode in 0 2 10 12 16 17; do
		expect "^127.0.0.1	4791	$opcode	\$"
	done
	! grep -qi malformed "$scratch/client.log" || fail "a packet is malformed"
	;;
*) fail "unknown tool $1" ;;
esac
