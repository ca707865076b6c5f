#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tools with which an administrator looks at a device: ibstat, ibstatus and rdma.
# shellcheck source=tests/apps/pair.sh
. "$(dirname "$0")/../apps/pair.sh"

PATH=$PATH:/usr/sbin
min_messages=0

# counts FILTER: the jq filter holds for the RDMA device's line of "rdma resource".
counts() {
	(on_device client rdma --json resource show "$device") >"$scratch/client.log" 2>&1 ||
		fail "rdma resource failed"
	jq -e ".[0] | $1" "$scratch/client.log" >/dev/null
}

both_devices_are_described() {
	run_alone "^CA '$device'" ibstat
	expect "^CA 'manae_0'"
	expect 'Rate: 100$'
	expect 'Capability mask: 0x04010000$'
	run_alone "^Infiniband device '$device' port 1" ibstatus
	expect "^Infiniband device 'manae_0' port 1"
	expect 'state:\s+4: ACTIVE'
	sim_options=(--ports=2 --link-down=2)
	run_alone 'State: Down' ibstat "$device" 2
	sim_options=()
}

# libfabric passes such an address on, and MPICH crashes if the machine has no such function.
the_device_names_no_pci_address() {
	run_alone '^/' realpath "/sys/class/infiniband/$device/device"
	! grep -qE '[0-9a-f]{4}:[0-9a-f]{2}:' "$scratch/client.log" || fail "it does"
}

resources_are_shown_while_their_process_lives() {
	local pid

	start_side server ibv_rc_pingpong -d "$device" -g "$gid_index" -p "$port" -s 12345
	until listening; do
		kill -0 "$server_pid" || fail "the server ended without listening"
		sleep 0.02
	done
	counts '.ctx == 1 and .qp >= 1 and .cq >= 1 and .cm_id == 0' || fail "the counts are wrong"
	run_alone "^link $device/1 lqpn [0-9]+ .*type RC state INIT .* comm ibv_rc_pingpong" \
		rdma resource show qp
	pid=$(grep -oPm1 'pid \K[0-9]+' "$scratch/client.log")
	run_alone "mrlen 12345 pid $pid " rdma resource show mr
	run_alone "cqe [1-9][0-9]* users 2 pid $pid " rdma resource show cq
	kill -KILL "$pid"
	wait "$server_pid" || true
	counts '[.pd, .cq, .qp, .mr, .ctx] == [0, 0, 0, 0, 0]' || fail "a dead process is counted"
}

a_listener_is_shown() {
	new_port
	start_side server rping -s -a "$ip" -p "$port"
	until counts '.cm_id == 1' && listening; do
		kill -0 "$server_pid" || fail "the server ended without listening"
		sleep 0.02
	done
	run_alone "state LISTEN ps TCP .* comm rping src-addr $ip:$port" rdma resource show cm_id
}

both_devices_are_described
the_device_names_no_pci_address
resources_are_shown_while_their_process_lives
a_listener_is_shown
