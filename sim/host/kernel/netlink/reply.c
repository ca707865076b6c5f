// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sends each reply to the port of the socket that the request came from. */
#include "reply.h"

#include "sim/host/kernel/presence.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"

struct nl_msg *reply_begin(const struct request *request, int type, int flags)
{
	struct nl_msg *reply = nlmsg_alloc();

	if (reply)
		nlmsg_put(reply, request->port.nl_pid, request->header->nlmsg_seq, type, 0, flags);
	return reply;
}

int reply_end(const struct request *request, struct nl_msg *reply, int error)
{
	struct nlmsghdr *header = nlmsg_hdr(reply);

	if (!error &&
	    libc()->sendto(request->fd, header, header->nlmsg_len, MSG_DONTWAIT,
			   (const struct sockaddr *)&request->port, sizeof(request->port)) < 0)
		error = errno;
	nlmsg_free(reply);
	return error;
}

int reply_with_description(const struct request *request, describe_fn *describe,
			   unsigned int device, int flags)
{
	struct nl_msg *reply = reply_begin(request, request->header->nlmsg_type, flags);

	return reply ? reply_end(request, reply, describe(request, device, reply)) : ENOMEM;
}

int reply_with_status(const struct request *request, int type, int flags, int error)
{
	struct nlmsgerr status = { .error = -error, .msg = *request->header };
	struct nl_msg *reply = reply_begin(request, type, flags);

	if (!reply)
		return ENOMEM;
	nlmsg_append(reply, &status, type == NLMSG_DONE ? sizeof(status.error) : sizeof(status),
		     NLMSG_ALIGNTO);
	return reply_end(request, reply, 0);
}

void reply_name_device(struct nl_msg *reply, unsigned int device)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, device_index(device));
	nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, host_device_name(host_config(), device));
}
