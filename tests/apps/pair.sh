# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Runs a program, or a server and its client, on a fabric of their own, and fails the script unless
# they exit with 0, print what is expected, and the adapter carried messages with no driver error.
#
#	. tests/apps/pair.sh
#	client_options=(--provider=system)
#	run_pair 'end 0' rdma_server -s "$ip" -p "$port" :: rdma_client -s "$ip" -p "$port"
#
# $MANA_BUILD names the build folder. Each side's output stays in $scratch/SIDE.log until the next
# run. To use adapters that mana-sim does not provide, redefine on_device and check_device.
set -euo pipefail

# Settings, which may be changed between runs.
# shellcheck disable=SC2034 # The callers read them.
{
	device=mana_0 gid_index=1 ip=127.0.0.1
	sim_options=() server_options=() client_options=() # for mana-sim: both sides, or one
	server_env=() client_env=()                        # NAME=VALUE; MANA_BUILD may be among them
	one_shell=false                                    # both sides under a single mana-sim
	min_messages=1 min_bytes=0                         # what the adapter must have carried
	time_limit=${time_limit:-240}                      # seconds, for each side
}

scratch=$(mktemp -d)
server_pid='' client_pid=''
trap 'stop_sides; rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM

stop_side() {
	local -n pid=$1_pid

	[[ -n $pid ]] || return 0
	kill "$pid" 2>/dev/null || true
	wait "$pid" || true
	pid=
}

stop_server() {
	stop_side server
}

stop_sides() {
	stop_side client
	stop_server
}

fail() {
	local log

	stop_sides
	for log in "$scratch"/*.log; do
		[[ ! -s $log ]] || printf -- '--- %s\n%s\n' "${log##*/}" "$(tail -n 60 "$log")"
	done >&2
	for log in "$scratch"/*.json; do
		[[ ! -s $log ]] || echo "--- ${log##*/}: $(jq -c 'del(.[] | select(. == 0))' "$log")"
	done >&2
	echo "FAILED: $*" >&2
	exit 1
}

# new_port: sets $port to one that no socket has, below the range that the kernel hands out.
new_port() {
	while port=$((10000 + RANDOM % 22000)); do
		grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || return 0
	done
}
new_port

# listening: whether $port takes connections, by TCP or by the model's rdma_cm.
listening() {
	grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$port") [0-9A-F:]+ 0A " /proc/net/tcp{,6} ||
		grep -qsE " 00010000 .* @mana-sim/cm/.*/$port\$" /proc/net/unix
}

# on_device SIDE COMMAND...: replaces this shell with the command, as the server or the client.
on_device() {
	local -n options=$1_options variables=$1_env

	((${#variables[@]} == 0)) || export "${variables[@]}"
	exec timeout -k 5 "$time_limit" "$MANA_BUILD/bin/mana-sim" --fabric="$scratch/fabric" \
		--stats="$scratch/$1.json" "${sim_options[@]}" "${options[@]}" -- "${@:2}"
}

# counter NAME: prints that counter of the last run, summed over both sides.
counter() {
	jq --exit-status --slurp --arg name "$1" 'map(.[$name]) | add' "$scratch"/*.json
}

check_device() {
	local errors

	errors=$(counter driver_errors) || fail "mana-sim wrote no counters"
	((errors == 0)) || fail "the adapter saw $errors driver errors"
	(($(counter messages) >= min_messages)) ||
		fail "the adapter carried $(counter messages) messages, not $min_messages or more"
	(($(counter bytes) >= min_bytes)) ||
		fail "the adapter carried $(counter bytes) bytes, not $min_bytes or more"
}

# expect PATTERN [SIDE]: that side, or else the client, printed a match for the regular expression.
expect() {
	grep -qE -- "$1" "$scratch/${2:-client}.log" || fail "the ${2:-client} did not print '$1'"
}

begin_run() {
	echo "+ $*"
	rm -f "$scratch"/*.log "$scratch"/*.json
}

# start_side SIDE COMMAND...: in the background, so that a signal to this script is seen at once.
start_side() {
	on_device "$@" >"$scratch/$1.log" 2>&1 &
	declare -g "$1_pid=$!"
}

finish_side() {
	local -n pid=$1_pid

	wait "$pid" || fail "the $1's exit status is $?"
	pid=
}

# run_alone PATTERN COMMAND...: a program that needs no server. It counts as the client.
run_alone() {
	begin_run "${@:2}"
	start_side client "${@:2}"
	finish_side client
	expect "$1"
	check_device
}

# run_sides: runs ${server[@]} and, once that listens, ${client[@]}.
run_sides() {
	start_side server "${server[@]}"
	until listening; do
		kill -0 "$server_pid" 2>/dev/null ||
			fail "the server ended without listening on $port"
		sleep 0.02
	done
	start_side client "${client[@]}"
	finish_side client
	finish_side server
}

# The same, from a shell that is itself under mana-sim.
run_sides_in_one_shell() {
	on_device client bash -euc "
		$(declare -p scratch port server client {server,client}_pid && declare -f)
		on_device() { exec \"\${@:2}\"; }
		trap stop_sides EXIT
		run_sides" &
	# shellcheck disable=SC2034 # It is read by name.
	client_pid=$!
	finish_side client
}

# run_pair PATTERN SERVER... :: CLIENT...: the server must listen on $port. A new one is then chosen.
run_pair() {
	local pattern=$1 server=() client=()

	begin_run "${@:2}"
	shift
	while [[ ${1?run_pair needs :: before the client} != :: ]]; do
		server+=("$1")
		shift
	done
	client=("${@:2}")
	if $one_shell; then
		run_sides_in_one_shell
	else
		run_sides
	fi
	expect "$pattern"
	check_device
	new_port
}
