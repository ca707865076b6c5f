# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Inside the guest: the drivers, the adapters' addresses, and the way to the model.

# wait_for WHAT COMMAND...: retries the command until it succeeds, for up to two minutes.
wait_for() {
	local deadline=$((SECONDS + 120))

	until "${@:2}"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for $1" >&2
			dmesg | tail -n 40 >&2
			return 1
		fi
		sleep 0.1
	done
}

load_drivers() {
	if [[ $MANA_KERNEL == patched ]]; then
		insmod "$MANA_MODULES/mana.ko"
		insmod "$MANA_MODULES/mana_ib.ko"
	else
		modprobe mana_ib
	fi
}

unload_drivers() {
	local module

	for module in mana_ib_test mana_ib mana; do
		[[ ! -d /sys/module/$module ]] || rmmod $module
	done
}

# Both addresses are this kernel's, so it would join them through the loopback interface. These
# rules send traffic for either one out of the other's adapter, unless it comes from that address.
route_over_the_wire() {
	local setting

	for setting in accept_local arp_ignore; do
		echo 1 >/proc/sys/net/ipv4/conf/all/$setting
	done
	ip -batch - <<-END
		link set lo up
		rule add pref 10 to 192.0.2.1 iif eth0 lookup local
		rule add pref 10 to 192.0.2.2 iif eth1 lookup local
		rule add pref 11 to 192.0.2.1 from 192.0.2.1 lookup local
		rule add pref 11 to 192.0.2.2 from 192.0.2.2 lookup local
		rule add pref 20 to 192.0.2.0/24 lookup 100
		rule add pref 30 lookup local
		rule del pref 0
	END
}

# adapter_ready 0|1: its port is active, and GID 1 is its IPv4 address.
adapter_ready() {
	local sysfs=/sys/class/infiniband/mana_$1/ports/1 state gid

	{ read -r state <"$sysfs/state" && read -r gid <"$sysfs/gids/1"; } 2>/dev/null &&
		[[ $state == *ACTIVE && $gid == *:ffff:c000:020$(($1 + 1)) ]]
}

configure_adapters() {
	local n

	for n in 0 1; do
		ip -batch - <<-END
			link set eth$n mtu 9000
			address replace 192.0.2.$((n + 1))/24 dev eth$n
			link set eth$n up
			route replace 192.0.2.$((2 - n)) dev eth$n src 192.0.2.$((n + 1)) table 100
		END
		wait_for "mana_$n" adapter_ready $n
	done
}

# Fails if the kernel has ever had a WARN, an oops, a bad page or a soft lock-up.
check_taint() {
	local taint

	read -r taint </proc/sys/kernel/tainted
	((taint & (1 << 9 | 1 << 7 | 1 << 5 | 1 << 14))) || return 0
	dmesg --level=warn+ | tail -n 100 >&2
	echo "the kernel has reported a bug (taint $taint)" >&2
	return 1
}

# ask_model REQUEST: sends it to mana-sim-pci's control socket, and sets $answer to the reply.
ask_model() {
	local node=(/dev/vport*p1) verdict

	# The port can be open only once at a time.
	{
		/usr/bin/flock 4
		{ echo "$1" >&3 && read -r verdict answer <&3; } 3<>"${node[0]}"
	} 4>/run/mana-control.lock
	[[ $verdict != ok ]] || return 0
	echo "${0##*/}: $answer" >&2
	return 1
}
