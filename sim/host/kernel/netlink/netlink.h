// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RDMA netlink, by which libibverbs and librdmacm find devices. */
#ifndef SIM_HOST_KERNEL_NETLINK_NETLINK_H
#define SIM_HOST_KERNEL_NETLINK_NETLINK_H

/* Stands for socket(AF_NETLINK, @type, NETLINK_RDMA). Returns a descriptor or a negative errno. */
int netlink_open(int type);

#endif
