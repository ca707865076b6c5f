// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Answers RDMA netlink. The descriptor is a real socket of the family that the kernel sets aside
 * for userspace, so binding and receiving need no help: we catch the request, and send the reply to
 * the socket's own port.
 */
#include "netlink.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <rdma/rdma_netlink.h>
#include <string.h>

#include "kernel-headers/mana_abi.h"
#include "sim/host/adapter/model.h"
#include "sim/host/kernel/cm/device.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/file.h"
#include "sim/host/os/libc.h"

#define CM_ABI_VERSION 4

struct request {
	int fd;
	struct sockaddr_nl port;
	struct nlmsghdr *header;
	struct nlattr *attribute[RDMA_NLDEV_ATTR_MAX];
	unsigned int rdma_port; /* The one being described. */
};

/* Adds the attributes that describe @device, and returns 0 or a positive errno. */
typedef int describe_fn(const struct request *request, unsigned int device, struct nl_msg *reply);

static struct nl_msg *begin_reply(const struct request *request, int type, int flags)
{
	struct nl_msg *reply = nlmsg_alloc();

	if (reply)
		nlmsg_put(reply, request->port.nl_pid, request->header->nlmsg_seq, type, 0, flags);
	return reply;
}

/* Frees @reply, after sending it unless there is an @error already. */
static int end_reply(const struct request *request, struct nl_msg *reply, int error)
{
	struct nlmsghdr *header = nlmsg_hdr(reply);

	if (!error &&
	    libc()->sendto(request->fd, header, header->nlmsg_len, MSG_DONTWAIT,
			   (const struct sockaddr *)&request->port, sizeof(request->port)) < 0)
		error = errno;
	nlmsg_free(reply);
	return error;
}

static int send_description(const struct request *request, describe_fn *describe,
			    unsigned int device, int flags)
{
	struct nl_msg *reply = begin_reply(request, request->header->nlmsg_type, flags);

	return reply ? end_reply(request, reply, describe(request, device, reply)) : ENOMEM;
}

static int send_status(const struct request *request, int type, int flags, int error)
{
	struct nlmsgerr status = { .error = -error, .msg = *request->header };
	struct nl_msg *reply = begin_reply(request, type, flags);

	if (!reply)
		return ENOMEM;
	nlmsg_append(reply, &status, type == NLMSG_DONE ? sizeof(status.error) : sizeof(status),
		     NLMSG_ALIGNTO);
	return end_reply(request, reply, 0);
}

static unsigned int devices_present(void)
{
	return uverbs_is_present() ? host_device_count(host_config()) : 0;
}

/* For a device, the index of its last port serves as the count of them. */
static void identify(unsigned int device, unsigned int port, struct nl_msg *reply)
{
	nla_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, device);
	nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_NAME, host_device_name(host_config(), device));
	nla_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, port);
}

static int describe_port(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	unsigned int port = request->rdma_port;

	if (device >= devices_present() || !host_has_port(host_config(), device, port))
		return EINVAL;
	identify(device, port, reply);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_PORT_STATE, uverbs_port_state(port));
	nla_put_u8(reply, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, uverbs_link_state(port));
	nla_put_u32(reply, RDMA_NLDEV_ATTR_NDEV_INDEX, host_config()->ifindex);
	nla_put_string(reply, RDMA_NLDEV_ATTR_NDEV_NAME, host_config()->netdev);
	return 0;
}

static int describe_device(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	uint64_t guid = be64toh(host_device_guid_be(host_config(), device)), flags;

	if (device >= devices_present())
		return EINVAL;
	model_lock();
	flags = uverbs_device_flags(device);
	model_unlock();
	identify(device, host_port_count(host_config(), device), reply);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_CAP_FLAGS, flags);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_NODE_GUID, guid);
	nla_put_u64(reply, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, 0);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, RDMA_NODE_IB_CA);
	if (device == HOST_DEVICE_RDMA)
		nla_put_string(reply, RDMA_NLDEV_ATTR_DEV_PROTOCOL, "roce");
	return 0;
}

/* The kernel's encoding of a device number, for the small ones that we use. */
static uint64_t encode_number(dev_t number)
{
	return major(number) << 8 | minor(number);
}

static int describe_node(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	const struct nlattr *type = request->attribute[RDMA_NLDEV_ATTR_CHARDEV_TYPE];

	if (!type)
		return EINVAL;
	if (!nla_strcmp(type, "rdma_cm")) {
		nla_put_string(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, "rdma_cm");
		nla_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV, encode_number(HOST_CM_RDEV));
		nla_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, CM_ABI_VERSION);
		return 0;
	}
	if (nla_strcmp(type, "uverbs"))
		return ENOENT;
	if (device >= devices_present())
		return EINVAL;
	nla_put_string(reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, device ? "uverbs1" : "uverbs0");
	nla_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV, encode_number(host_device_number(device)));
	nla_put_u64(reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, MANA_UVERBS_ABI_VERSION);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, MANA_DRIVER_ID);
	return 0;
}

static int describe_system(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	nla_put_u8(reply, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1);
	nla_put_u8(reply, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
	return 0;
}

static int dump_devices(const struct request *request)
{
	int error = 0;

	for (unsigned int place = 0; !error && place < devices_present(); place++)
		error = send_description(request, describe_device,
					 host_device_at(host_config(), place), NLM_F_MULTI);
	return send_status(request, NLMSG_DONE, NLM_F_MULTI, error);
}

static int dump_ports(struct request *request, unsigned int device)
{
	int error = 0;

	for (unsigned int port = 1; !error && host_has_port(host_config(), device, port); port++) {
		request->rdma_port = port;
		error = send_description(request, describe_port, device, NLM_F_MULTI);
	}
	return send_status(request, NLMSG_DONE, NLM_F_MULTI, error);
}

static int answer(struct request *request)
{
	struct nla_policy policy[RDMA_NLDEV_ATTR_MAX] = {
		[RDMA_NLDEV_ATTR_DEV_INDEX] = { .type = NLA_U32 },
		[RDMA_NLDEV_ATTR_PORT_INDEX] = { .type = NLA_U32 },
		[RDMA_NLDEV_ATTR_CHARDEV_TYPE] = { .type = NLA_STRING },
	};
	struct nlmsghdr *header = request->header;
	unsigned int device = UINT_MAX;
	int error = EINVAL;

	if (nlmsg_parse(header, 0, request->attribute, RDMA_NLDEV_ATTR_MAX - 1, policy))
		return send_status(request, NLMSG_ERROR, 0, EINVAL);
	if (request->attribute[RDMA_NLDEV_ATTR_DEV_INDEX])
		device = nla_get_u32(request->attribute[RDMA_NLDEV_ATTR_DEV_INDEX]);

	switch (header->nlmsg_type) {
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET):
		if (header->nlmsg_flags & NLM_F_DUMP)
			return dump_devices(request);
		error = send_description(request, describe_device, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET):
		if (header->nlmsg_flags & NLM_F_DUMP)
			return dump_ports(request, device);
		if (request->attribute[RDMA_NLDEV_ATTR_PORT_INDEX])
			request->rdma_port =
				nla_get_u32(request->attribute[RDMA_NLDEV_ATTR_PORT_INDEX]);
		error = send_description(request, describe_port, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV):
		error = send_description(request, describe_node, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_SYS_GET):
		error = send_description(request, describe_system, device, 0);
		break;
	}
	if (error || header->nlmsg_flags & NLM_F_ACK)
		return send_status(request, NLMSG_ERROR, 0, error);
	return 0;
}

static ssize_t netlink_send(struct host_file *file, int fd, const void *buffer, size_t bytes)
{
	struct request request = { .fd = fd, .port.nl_family = AF_NETLINK };
	socklen_t port_bytes = sizeof(request.port);
	int left = bytes;

	/* Sending would bind the socket. This fails, and does no harm, if it is bound already. */
	(void)libc()->bind(fd, (struct sockaddr *)&request.port, port_bytes);
	if (libc()->getsockname(fd, (struct sockaddr *)&request.port, &port_bytes))
		return -errno;
	request.port.nl_groups = 0;

	for (request.header = (void *)buffer; nlmsg_ok(request.header, left);
	     request.header = nlmsg_next(request.header, &left)) {
		int error = answer(&request);

		if (error)
			return -error;
	}
	return bytes;
}

static void netlink_release(struct host_file *file)
{
	free(file);
}

int netlink_open(int type)
{
	static const struct host_file_ops ops = {
		.write = netlink_send,
		.send = netlink_send,
		.release = netlink_release,
	};
	struct host_file *file = calloc(1, sizeof(*file));
	int fd;

	if (!file)
		return -ENOMEM;
	file->ops = &ops;
	fd = libc()->socket(AF_NETLINK, type, NETLINK_USERSOCK);
	if (fd >= 0)
		return host_file_install(file, fd);
	fd = -errno;
	free(file);
	return fd;
}
