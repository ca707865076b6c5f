// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The netlink requests of "rdma resource". Each is about a device that is present. */
#ifndef SIM_HOST_KERNEL_NETLINK_LISTING_H
#define SIM_HOST_KERNEL_NETLINK_LISTING_H

#include "reply.h"
#include "sim/host/kernel/resources.h"

/* How many resources of each kind the device has. */
describe_fn listing_describe_totals;

/* The kind that a request of this @type lists, or RESOURCE_HIDDEN if it is no such request. */
enum resource_kind listing_kind_of(unsigned int type);

/* Sends every resource of that kind, but not the message that ends a dump. */
int listing_send(const struct request *request, unsigned int device, enum resource_kind kind);

#endif
