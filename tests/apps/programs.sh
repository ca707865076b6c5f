# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# How each well-known program is run, and what shows that it worked. Options given to a function
# follow its own, so they win.
# shellcheck source=tests/apps/pair.sh
declare -F run_pair >/dev/null || . "$(dirname "${BASH_SOURCE[0]}")/pair.sh"

# run_symmetric PATTERN COMMAND...: for programs whose client is the server's line and an address.
run_symmetric() {
	run_pair "$1" "${@:2}" :: "${@:2}" "$ip"
}

# provider_in_use: prints the first MANA provider that libibverbs loads.
provider_in_use() {
	realpath "$(LD_DEBUG=files "$MANA_BUILD/bin/mana-sim" --fabric="$scratch/fabric" \
		"${sim_options[@]}" -- ibv_devices 2>&1 |
		sed -n 's/.*calling init: \(.*\/libmana\(\.so\|-rdmav\)\)/\1/p' | sed -n 1p)"
}

app_devinfo() {
	min_messages=0 run_alone 'state:.*PORT_ACTIVE' ibv_devinfo -v -d "$device"
	expect 'link_layer:.*Ethernet'
	expect "GID\[ *$gid_index\]:.*::ffff:$ip, RoCE v2"
}

# carried_by TYPE COMMAND...: makes a run on QPs of that type. UD is software, so of its traffic the
# adapter may see only wake-ups, which are empty, and the few bytes with which rdma_cm sets it up.
carried_by() {
	if [[ $1 == ud ]]; then
		min_messages=0 min_bytes=0 "${@:2}"
		(($(counter bytes) < 1000)) || fail "UD is software, yet the adapter carried data"
	else
		"${@:2}"
	fi
}

# app_pingpong rc|uc|srq|ud [OPTION...]
app_pingpong() {
	min_messages=2000 min_bytes=$((2000 * 4096)) carried_by "$1" run_symmetric '^1000 iters in' \
		"ibv_$1_pingpong" -d "$device" -g "$gid_index" -p "$port" -c "${@:2}"
	# The server checks the data, but exits with 0 whatever it finds.
	! grep -q 'invalid data' "$scratch/server.log" || fail "the server received wrong data"
}

perftest_once() {
	local iterations=${iterations:-1000} size='[0-9]+' type=connected

	[[ " $* " != *' -c UD '* ]] || type=ud
	if [[ " $* " == *' -a '* ]]; then
		iterations=5 size=8388608
	fi
	min_messages=$iterations carried_by "$type" run_symmetric "^ *$size(\s+[0-9.]+){4}" \
		"$1" ${device:+-d "$device"} ${gid_index:+-x "$gid_index"} -p "$port" -F \
		-n "$iterations" "${@:2}"
}

# app_perftest PROGRAM [OPTION...]: $iterations may lower the count.
app_perftest() {
	for _ in 1 2 3; do
		new_port
		(trap stop_sides EXIT && perftest_once "$@") && new_port && return
		# It times the processor's clock for its report, and gives up if that is interrupted.
		grep -qs 'Correlation coefficient' "$scratch"/*.log || break
	done
	exit 1
}

# With no device and no GID named, as a newcomer runs it.
app_bare_perftest() {
	device='' gid_index='' app_perftest "$@"
}

app_rping() {
	local options=(-a "$ip" -p "$port" -C 10 -V -v "$@")

	min_messages=60 run_pair 'ping data: rdma-ping-9:' \
		rping -s "${options[@]}" :: rping -c "${options[@]}"
}

app_rdma_server() {
	min_messages=2 run_pair 'rdma_client: end 0' \
		rdma_server -s "$ip" -p "$port" :: rdma_client -s "$ip" -p "$port"
	expect 'rdma_server: end 0' server
}

app_ucmatose() {
	local options=(-p "$port" -c 4 -C 10 "$@")

	# The client leaves without waiting for its own messages to be acknowledged.
	min_messages=40 run_pair 'return status 0' \
		ucmatose -b "$ip" "${options[@]}" :: ucmatose -s "$ip" "${options[@]}"
}

app_udaddy() {
	local options=(-c 4 -C 10 "$@") port=7174 # It has no option for another.

	carried_by ud run_pair 'return status 0' \
		udaddy -b "$ip" "${options[@]}" :: udaddy -s "$ip" "${options[@]}"
	expect 'data transfers complete'
}

app_rstream() {
	local options=(-p "$port" -S 4096 -C 10 -I 10 -T verify "$@")

	min_bytes=$((200 * 4096)) run_pair '^custom +4k' \
		rstream -b "$ip" "${options[@]}" :: rstream -s "$ip" "${options[@]}"
}

app_qperf() {
	run_pair '^rc_rdma_read_bw:' qperf -lp "$port" :: \
		qperf -lp "$port" -cm1 -t 1 -to 60 "$ip" rc_bw rc_lat rc_rdma_read_bw quit
	expect 'latency += '
	(($(grep -cE 'bw += +[1-9]' "$scratch/client.log") == 2)) || fail "a bandwidth is missing"
}

# app_fi_pingpong msg|rdm|dgram: the device must not be on the loopback.
app_fi_pingpong() {
	local -A providers=([msg]=verbs [rdm]='verbs;ofi_rxm' [dgram]=verbs)
	local command=(fi_pingpong -p "${providers[$1]}" -e "$1" -c)
	local type=connected largest=1m

	[[ $1 != dgram ]] || type=ud largest=256
	min_bytes=$((20 << 20)) carried_by "$type" run_pair "^$largest +10 +=10 " \
		"${command[@]}" -B "$port" :: "${command[@]}" -P "$port" "$ip"
}

app_ucx_perftest() {
	min_messages=1000 run_symmetric '^Final:' ucx_perftest -p "$port" -n 1000 -w 10 "$@"
}

# build_exercise COMPILER...: builds tests/mpi/exercise.c as $exercise, and lets root run it.
build_exercise() {
	exercise=$scratch/exercise
	[[ -x $exercise ]] || "$@" -O2 -Wall -Wextra -o "$exercise" \
		"$(dirname "${BASH_SOURCE[0]}")/../mpi/exercise.c"
	export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# run_exercise RANKS COMMAND...: the command starts $exercise, which must pass with no complaint.
run_exercise() {
	# Each rank sends 80 MiB and more. Over UD, TCP or shared memory the adapter would see none.
	min_bytes=${exercise_bytes:-$(($1 * (80 << 20)))} run_alone "^$1 ranks: all passed" "${@:2}"
	! grep -qE 'UCX +(WARN|ERROR)|^libmana:' "$scratch/client.log" || fail "there were complaints"
}

# app_mpi RANKS [MPIRUN OPTION...]
app_mpi() {
	build_exercise mpicc
	run_exercise "$1" mpirun -np "$1" --oversubscribe "${@:2}" "$exercise"
}

# HPC Challenge on two ranks. It checks its own results.
app_hpcc() {
	cp "$(dirname "${BASH_SOURCE[0]}")/../mpi/hpccinf.txt" "$scratch"
	min_bytes=$((50 << 20)) run_alone '^Success=1$' sh -c "cd '$scratch' &&
		mpirun --allow-run-as-root -np 2 --oversubscribe hpcc && cat hpccoutf.txt"
	expect '^HPL_N=400$'
	expect '^MPIRandomAccess_Errors=0$'
	! grep -q FAILED "$scratch/client.log" || fail "a residual check failed"
}
