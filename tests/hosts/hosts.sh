# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Gives a script two hosts, a and b: network namespaces of its own, joined by a veth pair. Source it
# first, since it starts the script again on host a. It needs no privilege.
#
#	. tests/hosts/hosts.sh
#	run_pair 'ping data' rping -s -p "$port" :: rping -c -a "$ip" -p "$port"
#
# It includes tests/apps/pair.sh, with the server on host a and the client on host b. "${on_b[@]}"
# goes before any other command that is to run on b. On both hosts the interface is $netdev.
if [[ -z ${ON_HOST_A:-} ]]; then
	if ! unshare --map-root-user --net ip link add veth0 type veth peer name veth1; then
		echo "Skipped: cannot make a network namespace with a veth interface" >&2
		exit 77
	fi
	ON_HOST_A=1 exec unshare --map-root-user --net "$0" "$@"
fi
# shellcheck source=tests/apps/pair.sh
. "$(dirname "${BASH_SOURCE[0]}")/../apps/pair.sh"

netdev=veth0 ip_a=10.0.0.1 ip_b=10.0.0.2 ipv6_a=fe80::a ipv6_b=fe80::b

# Host b lasts for as long as this script holds the descriptor of its namespace.
make_host_b() {
	local namespace

	coproc unshare --net sh -c 'echo; read -r _'
	read -r -u "${COPROC[0]}"
	exec {namespace}<"/proc/$COPROC_PID/ns/net"
	ip link add "$netdev" type veth peer name "$netdev" netns "$COPROC_PID"
	echo >&"${COPROC[1]}"
	on_b=(nsenter --net="/proc/$$/fd/$namespace")
}

# configure_host IPV4 IPV6 [PREFIX...]: an IPv6 address without "nodad" cannot send for a while.
configure_host() {
	"${@:3}" ip -batch - <<-EOF
		link set $netdev addrgenmode none
		address add $1/24 dev $netdev
		address add $2/64 dev $netdev nodad
		link set lo up
		link set $netdev up
	EOF
}

on_device() {
	local -n options=$1_options variables=$1_env
	local host=()

	[[ $1 == server ]] || host=("${on_b[@]}")
	((${#variables[@]} == 0)) || export "${variables[@]}"
	exec timeout -k 5 "$time_limit" "${host[@]}" "$MANA_BUILD/bin/mana-sim" --netdev="$netdev" \
		--fabric="$scratch/fabric" --stats="$scratch/$1.json" "${sim_options[@]}" \
		"${options[@]}" -- "${@:2}"
}

make_host_b
configure_host "$ip_a" "$ipv6_a"
configure_host "$ip_b" "$ipv6_b" "${on_b[@]}"
# shellcheck disable=SC2034 # The callers read it.
ip=$ip_a
