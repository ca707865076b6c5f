#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# mana-sim itself: its options, COMMAND's status and signals, and the fabric's folder.
# shellcheck disable=SC2016 # The inner shells expand their own variables.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
fabric=$scratch/fabric
export MANA_RAW_DEVICE=on
sim=("$MANA_BUILD/bin/mana-sim" --fabric="$fabric")

fail() {
	echo "FAILED: ${FUNCNAME[-2]}: $*" >&2
	exit 1
}

# check STATUS PATTERN ARG...: mana-sim exits so, and prints a match.
check() {
	local status=0 output

	output=$("${sim[@]}" "${@:3}" 2>&1) || status=$?
	if ((status != $1)) || ! [[ $output =~ $2 ]]; then
		fail "'${*:3}' gave status $status and: $output"
	fi
}

wait_until() {
	local tries

	for ((tries = 0; tries < 3000; tries++)); do
		! "$@" || return 0
		sleep 0.02
	done
	fail "timed out waiting for: $*"
}

# start_sleeper: a run in the background that has an adapter. Sets $launcher and $command.
start_sleeper() {
	rm -f "$scratch/pid"
	"${sim[@]}" -- bash -c 'exec 9<>/dev/infiniband/uverbs0; echo $$ >"$0"; read -rt 100 <>"$1"' \
		"$scratch/pid" "$scratch/fifo" &
	launcher=$!
	wait_until test -s "$scratch/pid"
	command=$(<"$scratch/pid")
}

has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

bad_options_are_named() {
	check 0 'Usage: mana-sim.*--doorbell' --help
	check 0 '^mana-sim [0-9]' --version
	check 125 'no COMMAND'
	check 125 "unknown option '--bogus'" --bogus -- true
	check 125 '--seed needs a value' --seed
	check 125 "--kernel takes 6.12.6.17.7.3.next, not '5.0'" --kernel=5.0 -- true
	check 125 "--doorbell .*'ring'" --doorbell=ring -- true
	check 125 "--provider .*''" --provider= -- true
	check 125 "--seed .*'-1'" --seed=-1 -- true
	check 125 "--seed .*'18446744073709551616'" --seed=18446744073709551616 -- true
	check 125 '--fault: .*lose' --fault=lose=1% -- true
	check 125 "no interface 'nothing0'" --netdev=nothing0 -- true
	check 125 "no interface 'nothing1'" --netdev='lo , nothing1' -- true
	check 125 '--netdev needs a name' --netdev=lo, -- true
	check 125 'at most 2 interfaces' --netdev=lo,lo --netdev=lo -- true
	check 125 '--ports=1 needs' --netdev=lo,lo --ports=1 -- true
	check 125 '--fault: .*restore takes how long' --fault=restore=soon -- true
	check 125 '--stats: .*No such file' --stats="$scratch/no/file" -- true
	check 125 '--pcap: .*No such file' --pcap="$scratch/no/file" -- true
	check 0 '^-l$' --kernel 7.3 --doorbell=TRAP --seed=0x10 --fault=loss=1% --fault=dup=1% echo -l
}

the_status_is_the_commands() {
	check 42 '^$' -- sh -c 'exit 42'
	check 143 '' -- sh -c 'kill -TERM $$'
	check 127 "cannot run 'no-such-program'" -- no-such-program
	check 126 'cannot run' -- /dev/null
}

signals_are_passed_on() {
	local status=0

	start_sleeper
	kill -TERM "$launcher"
	wait "$launcher" || status=$?
	((status == 143)) || fail "the status is $status"
	has_ended "$command" || fail "COMMAND is still running"
}

the_devices_show() {
	check 0 'mana_0.*manae_0' -- ibv_devices
	check 0 '^mana_0$' --kernel=6.12 -- ls /sys/class/infiniband
	check 0 'PORT_ACTIVE.*GID.  0.:.*::(1|ffff:127.0.0.1),.*GID.  1.:.*::ffff:127.0.0.1, RoCE v2' \
		--netdev=lo -- ibv_devinfo -v -d mana_0
	check 0 '^RoCE v2.lo.0x1414$' -- cat /sys/class/infiniband/mana_0/ports/1/gid_attrs/{types,ndevs}/1 \
		/sys/class/infiniband/mana_0/device/vendor
	check 0 '^lo$' -- ls /sys/class/infiniband/mana_0/device/net/
	check 0 '^character special file$' -- stat -c %F /dev/infiniband/uverbs0
}

the_azure_profile_renames_the_devices_and_lists_the_raw_one_first() {
	check 0 'rdmaP30832p0s0.*roceP30832p0s0' --profile=azure -- ibv_devices
	check 0 '^roceP30832p0s0$' --kernel=6.12 --profile=Azure -- ls /sys/class/infiniband
	check 0 'requester_timeout 0' --profile=azure -- rdma statistic show
	check 2 'No such file' --kernel=6.12 -- ls /sys/class/infiniband/mana_0/ports/1/hw_counters
	check 255 'no GSI QP.*rdma_connect: Invalid argument' --kernel=6.12 -- rdma_client -s 127.0.0.1
	check 125 "--profile takes default.azure, not 'aws'" --profile=aws -- true
}

a_second_port_has_its_own_address_and_state() {
	check 0 'port:.1.*PORT_DOWN.*port:.2.*PORT_ACTIVE.*GID.  1.:.*::ffff:127.0.0.2' \
		--ports=2 --link-down=1 -- ibv_devinfo -v -d mana_0
	check 0 '^4: ACTIVE.1: DOWN$' --ports=2 --link-down=2 -- \
		cat /sys/class/infiniband/mana_0/ports/{1,2}/state
	check 0 'mana_0/1 state DOWN.*mana_0/2 state ACTIVE' --ports=2 --link-down=1 -- rdma link
	check 125 '--link-down=2 needs --ports=2' --link-down=2 -- true
	check 125 'later kernel' --ports=2 --kernel=6.12 -- true
}

memlock_has_its_ordinary_spellings() {
	local size

	for size in 8M 8m 8MB 8MiB 8Mi '8 MiB' 8192k 8388608 8388608B 0.0078125G; do
		check 0 '^8192$' --memlock="$size" -- bash -c 'ulimit -l'
	done
	check 0 '^unlimited$' --memlock=unlimited -- bash -c 'ulimit -l'
	check 0 "^$(ulimit -l)\$" -- bash -c 'ulimit -l'
	for size in '' -1 M 8X 8MM 8Mbit 1e30 nan; do
		check 125 "--memlock takes a size .*'$size'" --memlock="$size" -- true
	done
}

stats_add_up_over_processes() {
	local traffic=$MANA_BUILD/tests/bin/host_traffic

	check 0 '' --stats="$scratch/stats" -- sh -c '"$0" && cd / && "$0"' "$traffic"
	jq -e '.messages == 6 and .bytes == 4400 and .driver_errors == 0 and .processes == 2' \
		"$scratch/stats" >/dev/null || fail "the counters are $(<"$scratch/stats")"
}

the_fabric_is_private() {
	check 0 '^700$' -- stat -c %a "$fabric"
	mkdir -m 777 "$fabric"
	check 125 'mode must be 0700' -- true
	chmod 755 "$fabric"
	check 0 '^700$' -- stat -c %a "$fabric"
	if ((EUID == 0)); then
		chown 1 "$fabric"
		check 125 'another user' -- true
		chown 0 "$fabric"
	fi
	mv "$fabric" "$scratch/real"
	ln -s real "$fabric"
	check 125 'symbolic link' -- true
	check 125 'symbolic link' --fabric="$fabric/" -- true
	rm "$fabric"
	rmdir "$scratch/real"
}

a_folder_of_the_users_keeps_its_files() {
	mkdir -m 700 "$fabric"
	touch "$fabric/notes"
	check 0 mana_0 -- ibv_devinfo
	[[ $(ls -A "$fabric") == notes ]] || fail "it holds $(ls -A "$fabric")"
	rm -r "$fabric"
}

a_live_run_is_left_alone_and_a_killed_one_swept_up() {
	start_sleeper
	check 0 mana_0 -- ibv_devinfo
	compgen -G "$fabric/mana-node-*" >/dev/null || fail "the live node has gone"
	kill -KILL "$launcher"
	wait "$launcher" 2>/dev/null || true
	wait_until has_ended "$command"
	check 0 '' -- true
}

mkfifo "$scratch/fifo"
for test in bad_options_are_named the_status_is_the_commands signals_are_passed_on \
	the_azure_profile_renames_the_devices_and_lists_the_raw_one_first \
	a_second_port_has_its_own_address_and_state memlock_has_its_ordinary_spellings \
	the_devices_show stats_add_up_over_processes the_fabric_is_private \
	a_folder_of_the_users_keeps_its_files a_live_run_is_left_alone_and_a_killed_one_swept_up; do
	echo "$test"
	"$test"
	[[ ! -e $fabric ]] || fail "$test left behind: $(ls -AR "$fabric")"
done
