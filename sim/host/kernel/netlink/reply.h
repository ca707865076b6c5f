// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A netlink request, and the sending of its replies. Functions return 0 or a positive errno. */
#ifndef SIM_HOST_KERNEL_NETLINK_REPLY_H
#define SIM_HOST_KERNEL_NETLINK_REPLY_H

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <rdma/rdma_netlink.h>

struct request {
	int fd;
	struct sockaddr_nl port;
	struct nlmsghdr *header;
	struct nlattr *attribute[RDMA_NLDEV_ATTR_MAX];
	unsigned int rdma_port; /* The one being described, or 0. */
};

/* Adds the attributes that describe @device. */
typedef int describe_fn(const struct request *request, unsigned int device, struct nl_msg *reply);

/* Returns an empty message, or NULL with no memory. */
struct nl_msg *reply_begin(const struct request *request, int type, int flags);

/* Frees @reply, after sending it unless there is an @error already. */
int reply_end(const struct request *request, struct nl_msg *reply, int error);

int reply_with_description(const struct request *request, describe_fn *describe,
			   unsigned int device, int flags);

/* @type is NLMSG_DONE or NLMSG_ERROR. */
int reply_with_status(const struct request *request, int type, int flags, int error);

/* Adds the device's index and name. */
void reply_name_device(struct nl_msg *reply, unsigned int device);

#endif
