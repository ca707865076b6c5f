# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Points the programs of tests/apps at the guest's adapters: a client on mana_0, its server on mana_1.
# shellcheck source=tests/vm/lib.sh
. "${BASH_SOURCE[0]%/*}/lib.sh"
# shellcheck source=tests/apps/programs.sh
. "$top/tests/apps/programs.sh"

ip=192.0.2.2 iterations=200
debians_provider=(RDMAV_DRIVERS=mana LD_LIBRARY_PATH=)

# use_providers SERVER CLIENT: each is "ours" or "debian".
# shellcheck disable=SC2034 # on_device reads them by name.
use_providers() {
	echo "The server's provider: $1; the client's: $2"
	server_env=() client_env=()
	[[ $1 == ours ]] || server_env=("${debians_provider[@]}")
	[[ $2 == ours ]] || client_env=("${debians_provider[@]}")
}

on_device() {
	local -n variables=$1_env
	local command=("${@:2}")

	[[ $1 == client ]] || command=("${command[@]/#mana_0/mana_1}")
	exec timeout -k 5 "$time_limit" env "${variables[@]}" "${command[@]}"
}

listening() {
	grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$port") [0-9A-F:]+ 0A " /proc/net/tcp{,6} ||
		[[ $(rdma resource show cm_id) == *LISTEN*":$port "* ]]
}

begin_run() {
	echo "+ $*"
	rm -f "$scratch"/*.log
	messages_before=$(both_adapters messages) bytes_before=$(both_adapters bytes)
}

check_device() {
	local messages=$(($(both_adapters messages) - messages_before))
	local bytes=$(($(both_adapters bytes) - bytes_before))

	((messages >= min_messages && bytes >= min_bytes)) ||
		fail "the adapters carried $messages messages and $bytes bytes," \
			"not $min_messages and $min_bytes or more"
}
