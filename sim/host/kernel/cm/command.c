// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decodes the commands that librdmacm writes, checks their sizes and delivers their responses. */
#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "cm.h"
#include "sim/host/os/config.h"

/* Recent kernels have this command, and their headers with it, but older headers do not. */
#define CMD_WRITE_CM_EVENT 24

struct write_event {
	uint32_t id, reserved;
	uint32_t event, status;
	uint64_t argument;
};

/* One command under way. */
struct call {
	struct cm_channel *channel;
	struct cm_id *id;
	struct cm_channel *old_channel; /* A reference, to be put once the lock is dropped. */
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_migrate_id migrate_id;
		struct write_event write_event;
	} in;
	union {
		uint32_t word;
		struct rdma_ucm_event_resp event;
		struct rdma_ucm_query_route_resp route;
		struct ib_uverbs_qp_attr qp_attr;
	} out;
};

static int create_id(struct call *call)
{
	const struct rdma_ucm_create_id *in = &call->in.create_id;
	uint8_t qp_type = in->qp_type;
	struct cm_id *id;

	if (in->ps == RDMA_PS_TCP)
		qp_type = IBV_QPT_RC;
	else if (in->ps == RDMA_PS_UDP || in->ps == RDMA_PS_IPOIB)
		qp_type = IBV_QPT_UD;
	else if (in->ps != RDMA_PS_IB)
		return EINVAL;
	id = cm_id_create(call->channel, in->ps, qp_type);
	if (!id)
		return ENOMEM;
	id->uid = in->uid;
	call->out.word = id->handle;
	return 0;
}

static int destroy_id(struct call *call)
{
	call->out.word = call->id->events_reported;
	cm_id_destroy(call->id);
	return 0;
}

/* Copies no more than the family's address, since the program may leave the rest unset. */
static union cm_address address_from(const struct sockaddr_in6 *given)
{
	union cm_address address = { .in6.sin6_family = given->sin6_family };

	if (address.family == AF_INET)
		memcpy(&address, given, offsetof(struct sockaddr_in, sin_zero));
	else if (address.family == AF_INET6)
		address.in6 = *given;
	return address;
}

static int bind_ip(struct call *call)
{
	union cm_address address = address_from(&call->in.bind_ip.addr);

	return cm_bind(call->id, &address);
}

static int resolve_ip(struct call *call)
{
	union cm_address source = address_from(&call->in.resolve_ip.src_addr);
	union cm_address destination = address_from(&call->in.resolve_ip.dst_addr);

	return cm_resolve_address(call->id, &source, &destination, call->in.resolve_ip.timeout_ms);
}

static int resolve_route(struct call *call)
{
	return cm_resolve_route(call->id);
}

static int query_route(struct call *call)
{
	cm_query_route(call->id, &call->out.route);
	return 0;
}

static int connect_id(struct call *call)
{
	return cm_connect(call->id, &call->in.connect);
}

/* The backlog is not needed: on a real fabric, a request beyond it is retried and not refused. */
static int listen_id(struct call *call)
{
	return cm_listen(call->id);
}

static int accept_id(struct call *call)
{
	return cm_accept(call->id, &call->in.accept);
}

static int reject_id(struct call *call)
{
	return cm_reject(call->id, &call->in.reject);
}

static int disconnect_id(struct call *call)
{
	return cm_disconnect(call->id);
}

static int init_qp_attr(struct call *call)
{
	return cm_query_qp_attr(call->id, call->in.init_qp_attr.qp_state, &call->out.qp_attr);
}

static int get_event(struct call *call)
{
	return cm_event_take(call->channel, &call->out.event);
}

static int set_option(struct call *call)
{
	const struct rdma_ucm_set_option *in = &call->in.set_option;
	const uint8_t *byte = (const void *)(uintptr_t)in->optval;
	bool is_flag =
		in->optname == RDMA_OPTION_ID_REUSEADDR || in->optname == RDMA_OPTION_ID_AFONLY;
	struct cm_id *id = call->id;
	int flag = 0;

	if (in->level != RDMA_OPTION_ID || in->optname > RDMA_OPTION_ID_ACK_TIMEOUT)
		return ENOSYS;
	if (in->optlen != (is_flag ? sizeof(flag) : sizeof(*byte)) ||
	    (is_flag && id->state == CM_LISTENING))
		return EINVAL;
	if (!byte)
		return EFAULT;
	memcpy(&flag, byte, in->optlen);
	if (in->optname == RDMA_OPTION_ID_TOS) {
		id->type_of_service = *byte;
	} else if (in->optname == RDMA_OPTION_ID_REUSEADDR) {
		id->reuse_address = flag;
	} else if (in->optname == RDMA_OPTION_ID_AFONLY) {
		id->family_only = flag;
	} else {
		id->ack_timeout = *byte;
		id->has_ack_timeout = true;
	}
	return 0;
}

static int notify(struct call *call)
{
	return cm_notify(call->id, call->in.notify.event);
}

/* This command comes by the new channel, and names the old one. */
static int migrate_id(struct call *call)
{
	struct cm_id *id = cm_id_find(call->in.migrate_id.id);

	call->old_channel = cm_channel_get(call->in.migrate_id.fd);
	if (!call->old_channel || !id)
		return ENOENT;
	if (id->channel != call->old_channel || id->listener)
		return EINVAL;
	cm_id_migrate(id, call->channel);
	call->out.word = id->events_reported;
	return 0;
}

/* The program queues an event for itself. librdmacm does so when it has looked a name up. */
static int write_event(struct call *call)
{
	const struct write_event *in = &call->in.write_event;
	struct rdma_ucm_event_resp *event;

	if (in->event != RDMA_CM_EVENT_USER && in->event != RDMA_CM_EVENT_INTERNAL)
		return EINVAL;
	event = cm_event_add(call->id, in->event, (int)in->status);
	if (!event)
		return ENOMEM;
	memcpy(&event->param, &in->argument, sizeof(in->argument));
	return 0;
}

enum {
	ABSENT = -1
};

struct command {
	int (*run)(struct call *call);
	uint16_t min_in_bytes;
	int16_t id_offset;	 /* Of the id that it acts on, which must be the channel's. */
	int16_t response_offset; /* Of the response's address. */
	uint16_t min_out_bytes, out_bytes;
};

#define AT(name, member) offsetof(struct rdma_ucm_##name, member)
#define ON_ID(name) AT(name, id) + sizeof(uint32_t), AT(name, id)
#define WHOLE(name) sizeof(struct rdma_ucm_##name)
#define NO_RESPONSE ABSENT, 0, 0
#define RESPONSE(name, bytes) AT(name, response), bytes, bytes

/* Older libraries know shorter forms of the event, the route, and the two steps that carry ECE. */
static const struct command commands[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] = { create_id, WHOLE(create_id), ABSENT,
					 RESPONSE(create_id, WHOLE(create_id_resp)) },
	[RDMA_USER_CM_CMD_DESTROY_ID] = { destroy_id, ON_ID(destroy_id),
					  RESPONSE(destroy_id, WHOLE(destroy_id_resp)) },
	[RDMA_USER_CM_CMD_BIND_IP] = { bind_ip, ON_ID(bind_ip), NO_RESPONSE },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { resolve_ip, ON_ID(resolve_ip), NO_RESPONSE },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] = { resolve_route, ON_ID(resolve_route), NO_RESPONSE },
	[RDMA_USER_CM_CMD_QUERY_ROUTE] = { query_route, ON_ID(query), AT(query, response),
					   AT(query_route_resp, ibdev_index),
					   WHOLE(query_route_resp) },
	[RDMA_USER_CM_CMD_CONNECT] = { connect_id, ON_ID(connect), NO_RESPONSE },
	[RDMA_USER_CM_CMD_LISTEN] = { listen_id, ON_ID(listen), NO_RESPONSE },
	[RDMA_USER_CM_CMD_ACCEPT] = { accept_id, ON_ID(accept), NO_RESPONSE },
	[RDMA_USER_CM_CMD_REJECT] = { reject_id, WHOLE(reject), AT(reject, id), NO_RESPONSE },
	[RDMA_USER_CM_CMD_DISCONNECT] = { disconnect_id, ON_ID(disconnect), NO_RESPONSE },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] = { init_qp_attr, WHOLE(init_qp_attr), AT(init_qp_attr, id),
					    RESPONSE(init_qp_attr,
						     sizeof(struct ib_uverbs_qp_attr)) },
	[RDMA_USER_CM_CMD_GET_EVENT] = { get_event, WHOLE(get_event), ABSENT,
					 AT(get_event, response), AT(event_resp, reserved),
					 WHOLE(event_resp) },
	[RDMA_USER_CM_CMD_SET_OPTION] = { set_option, WHOLE(set_option), AT(set_option, id),
					  NO_RESPONSE },
	[RDMA_USER_CM_CMD_NOTIFY] = { notify, WHOLE(notify), AT(notify, id), NO_RESPONSE },
	[RDMA_USER_CM_CMD_MIGRATE_ID] = { migrate_id, WHOLE(migrate_id), ABSENT,
					  RESPONSE(migrate_id, WHOLE(migrate_resp)) },
	[CMD_WRITE_CM_EVENT] = { write_event, sizeof(struct write_event),
				 offsetof(struct write_event, id), NO_RESPONSE },
};

static uint32_t last_command(void)
{
	return host_config()->kernel < HOST_KERNEL_7_3 ? RDMA_USER_CM_CMD_JOIN_MCAST :
							 CMD_WRITE_CM_EVENT;
}

static int run_locked(const struct command *command, struct call *call)
{
	uint32_t handle;

	/* Whatever a peer has already sent comes first, however far behind our thread is. */
	cm_catch_up();
	if (command->id_offset != ABSENT) {
		memcpy(&handle, (char *)&call->in + command->id_offset, sizeof(handle));
		call->id = cm_id_find(handle);
		if (!call->id || call->id->listener)
			return ENOENT;
		if (call->id->channel != call->channel)
			return EINVAL;
		if (call->id->state == CM_REMOVED && command->run != destroy_id)
			return ENXIO;
	}
	return command->run(call);
}

static int run(const struct command *command, struct call *call, size_t out_bytes)
{
	uint64_t response = 0;
	int error;

	if (command->response_offset != ABSENT) {
		memcpy(&response, (char *)&call->in + command->response_offset, sizeof(response));
		if (out_bytes < command->min_out_bytes)
			return ENOSPC;
		if (!response)
			return EFAULT;
	}
	cm_lock();
	error = run_locked(command, call);
	cm_unlock();
	if (call->old_channel)
		host_file_put(&call->old_channel->file);
	if (!error && response)
		memcpy((void *)(uintptr_t)response, &call->out, MIN(out_bytes, command->out_bytes));
	return error;
}

/* There is no multicast or AF_IB. Refusing the latter makes the library use the IP commands. */
int cm_command(struct cm_channel *channel, const void *buffer, size_t bytes)
{
	struct rdma_ucm_cmd_hdr header;
	const struct command *command;
	struct call call;

	if (bytes < sizeof(header))
		return EINVAL;
	memcpy(&header, buffer, sizeof(header));
	if (header.cmd > last_command() || header.in > bytes - sizeof(header))
		return EINVAL;
	if (!commands[header.cmd].run)
		return EOPNOTSUPP;
	command = &commands[header.cmd];
	if (header.in < command->min_in_bytes)
		return EINVAL;

	memset(&call, 0, sizeof(call));
	call.channel = channel;
	memcpy(&call.in, (const char *)buffer + sizeof(header), MIN(header.in, sizeof(call.in)));
	return run(command, &call, header.out);
}
