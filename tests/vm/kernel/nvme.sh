# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# An NVMe target on mana_1 that serves a RAM disk, and a host that reaches it from mana_0.
# shellcheck source=tests/vm/lib.sh
. "${BASH_SOURCE[0]%/*}/../lib.sh"

nqn=nqn.2026-12.invalid.libmana:test
subsystem=/sys/kernel/config/nvmet/subsystems/$nqn
target_port=/sys/kernel/config/nvmet/ports/1
disk_mib=16

start_target() {
	modprobe brd rd_nr=1 rd_size=$((disk_mib << 10))
	modprobe -a nvmet-rdma nvme-rdma
	mountpoint -q /sys/kernel/config || mount -t configfs configfs /sys/kernel/config
	mkdir $subsystem $subsystem/namespaces/1 $target_port
	echo 1 >$subsystem/attr_allow_any_host
	echo /dev/ram0 >$subsystem/namespaces/1/device_path
	echo 1 >$subsystem/namespaces/1/enable
	echo rdma >$target_port/addr_trtype
	echo ipv4 >$target_port/addr_adrfam
	echo 192.0.2.2 >$target_port/addr_traddr
	echo 4420 >$target_port/addr_trsvcid
	ln -s $subsystem $target_port/subsystems
}

stop_target() {
	rm $target_port/subsystems/$nqn
	rmdir $target_port $subsystem/namespaces/1 $subsystem
}

# connect_host [,OPTION=VALUE...]: sets $controller to its folder in sysfs. This is the request of
# "nvme connect", with no program to start. A busy machine must not miss a keep-alive.
connect_host() {
	local request=transport=rdma,traddr=192.0.2.2,trsvcid=4420,nqn=$nqn reply

	{
		echo "$request,keep_alive_tmo=120,reconnect_delay=1${1:-}" >&3 && read -r reply <&3
	} 3<>/dev/nvme-fabrics || return
	reply=${reply%%,*}
	controller=/sys/class/nvme/nvme${reply#instance=}
}

disconnect_host() {
	echo 1 >"$controller/delete_controller"
}
