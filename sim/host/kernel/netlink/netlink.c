// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Answers RDMA netlink. The descriptor is a real socket of the family that the kernel sets aside
 * for userspace, so binding and receiving need no help: we catch the request, and send the reply to
 * the socket's own port.
 */
#include "netlink.h"

#include <string.h>

#include "listing.h"
#include "reply.h"
#include "kernel-headers/mana_abi.h"
#include "kernel-headers/newer_uapi.h"
#include "sim/host/adapter/model.h"
#include "sim/host/kernel/cm/device.h"
#include "sim/host/kernel/port_counters.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/file.h"
#include "sim/host/os/libc.h"

#define CM_ABI_VERSION 4

static unsigned int devices_present(void)
{
	return devices_are_present() ? host_device_count(host_config()) : 0;
}

/* For a device, the index of its last port serves as the count of them. */
static void identify(unsigned int device, unsigned int port, struct nl_msg *reply)
{
	reply_name_device(reply, device);
	nla_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, port);
}

static int describe_port(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	struct host_port port;

	if (device >= devices_present() ||
	    !host_has_port(host_config(), device, request->rdma_port))
		return EINVAL;
	port = host_port(request->rdma_port);
	identify(device, request->rdma_port, reply);
	nla_put_u8(reply, RDMA_NLDEV_ATTR_PORT_STATE, uverbs_port_state(&port));
	nla_put_u8(reply, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, uverbs_link_state(&port));
	nla_put_u32(reply, RDMA_NLDEV_ATTR_NDEV_INDEX, port.ifindex);
	nla_put_string(reply, RDMA_NLDEV_ATTR_NDEV_NAME, port.netdev);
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

static int describe_totals(const struct request *request, unsigned int device, struct nl_msg *reply)
{
	return device < devices_present() ? listing_describe_totals(request, device, reply) :
					    EINVAL;
}

/* The raw device has an empty list. Linux refuses it, which ends a plain "rdma statistic show". */
static int describe_counters(const struct request *request, unsigned int device,
			     struct nl_msg *reply)
{
	uint64_t values[NIC_PORT_COUNTERS];
	struct nlattr *list;

	if (device >= devices_present() || request->attribute[RDMA_NLDEV_ATTR_STAT_RES] ||
	    !host_has_port(host_config(), device, request->rdma_port) ||
	    !device_has_counters(host_config(), HOST_DEVICE_RDMA))
		return EINVAL;
	identify(device, request->rdma_port, reply);
	if (device != HOST_DEVICE_RDMA)
		return nla_put_flag(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS) ? ENOMEM : 0;
	port_counters_read(values);
	list = nla_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	for (int i = 0; i < NIC_PORT_COUNTERS; i++) {
		struct nlattr *entry = nla_nest_start(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

		nla_put_string(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
			       nic_port_counter_name(i));
		nla_put_u64(reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, values[i]);
		nla_nest_end(reply, entry);
	}
	nla_nest_end(reply, list);
	return 0;
}

static int dump_devices(const struct request *request, describe_fn *describe)
{
	int error = 0;

	for (unsigned int place = 0; !error && place < devices_present(); place++)
		error = reply_with_description(request, describe,
					       host_device_at(host_config(), place), NLM_F_MULTI);
	return reply_with_status(request, NLMSG_DONE, NLM_F_MULTI, error);
}

static int dump_resources(const struct request *request, unsigned int device,
			  enum resource_kind kind)
{
	int error = device < devices_present() ? listing_send(request, device, kind) : EINVAL;

	return reply_with_status(request, NLMSG_DONE, NLM_F_MULTI, error);
}

static int dump_ports(struct request *request, unsigned int device)
{
	int error = 0;

	for (unsigned int port = 1; !error && host_has_port(host_config(), device, port); port++) {
		request->rdma_port = port;
		error = reply_with_description(request, describe_port, device, NLM_F_MULTI);
	}
	return reply_with_status(request, NLMSG_DONE, NLM_F_MULTI, error);
}

static int answer(struct request *request)
{
	struct nla_policy policy[RDMA_NLDEV_ATTR_MAX] = {
		[RDMA_NLDEV_ATTR_DEV_INDEX] = { .type = NLA_U32 },
		[RDMA_NLDEV_ATTR_PORT_INDEX] = { .type = NLA_U32 },
		[RDMA_NLDEV_ATTR_CHARDEV_TYPE] = { .type = NLA_STRING },
	};
	struct nlmsghdr *header = request->header;
	enum resource_kind listed = listing_kind_of(header->nlmsg_type);
	unsigned int device = UINT_MAX;
	int error = EINVAL;

	if (nlmsg_parse(header, 0, request->attribute, RDMA_NLDEV_ATTR_MAX - 1, policy))
		return reply_with_status(request, NLMSG_ERROR, 0, EINVAL);
	if (request->attribute[RDMA_NLDEV_ATTR_DEV_INDEX])
		device = nla_get_u32(request->attribute[RDMA_NLDEV_ATTR_DEV_INDEX]) -
			 device_index(0);
	request->rdma_port = 0;
	if (request->attribute[RDMA_NLDEV_ATTR_PORT_INDEX])
		request->rdma_port = nla_get_u32(request->attribute[RDMA_NLDEV_ATTR_PORT_INDEX]);
	if (listed != RESOURCE_HIDDEN && header->nlmsg_flags & NLM_F_DUMP)
		return dump_resources(request, device, listed);

	switch (header->nlmsg_type) {
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET):
		if (header->nlmsg_flags & NLM_F_DUMP)
			return dump_devices(request, describe_device);
		error = reply_with_description(request, describe_device, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET):
		if (header->nlmsg_flags & NLM_F_DUMP)
			return dump_ports(request, device);
		error = reply_with_description(request, describe_port, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET):
		if (header->nlmsg_flags & NLM_F_DUMP)
			return dump_devices(request, describe_totals);
		error = reply_with_description(request, describe_totals, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_GET):
		error = reply_with_description(request, describe_counters, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV):
		error = reply_with_description(request, describe_node, device, 0);
		break;
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_SYS_GET):
		error = reply_with_description(request, describe_system, device, 0);
		break;
	}
	if (error || header->nlmsg_flags & NLM_F_ACK)
		return reply_with_status(request, NLMSG_ERROR, 0, error);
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
		/* Sending a reply is a cancellation point, and would leak what it is made of. */
		struct cancellation old = cancellation_disable();
		int error = answer(&request);

		cancellation_restore(old);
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
