// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Connects QPs through rdma_cm, which is reported to work where connecting them by hand does not.
 */
#include "tools/mana-check/cm.h"

#include <poll.h>

#include <rdma/rdma_cma.h>

#include "tools/mana-check/traffic.h"

enum {
	MESSAGE_BYTES = 64,
	RESOLVE_MS = 2000,
};

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static struct connection {
	struct loop *loop;
	uint32_t interface;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener;
	struct side {
		struct rdma_cm_id *id;
		struct ibv_mr *mr;
		uint8_t out[MESSAGE_BYTES], in[MESSAGE_BYTES];
	} caller, called;
	unsigned int unconnected_sides;
} cm;

static union address socket_address(const union ibv_gid *gid, uint16_t port)
{
	union address address = { .ipv6 = { .sin6_family = AF_INET6,
					    .sin6_port = htons(port),
					    .sin6_scope_id = cm.interface } };

	memcpy(&address.ipv6.sin6_addr, gid, sizeof(*gid));
	if (!IN6_IS_ADDR_V4MAPPED(&address.ipv6.sin6_addr))
		return address;
	return (union address){ .ipv4 = { .sin_family = AF_INET,
					  .sin_port = htons(port),
					  .sin_addr = { address.ipv6.sin6_addr.s6_addr32[3] } } };
}

void cm_open(struct loop *loop)
{
	const struct port *port = &loop->target.port;
	struct ibv_gid_entry entry;

	if (!port->has_cm)
		skip("programs that use rdma_cm will fail: %s",
		     port->number == 1 ? "this kernel has no GSI QP; " KERNELS_WITH_CM :
					 "the kernel has a GSI QP on port 1 alone");
	TRY(ibv_query_gid_ex, loop->context, port->number, port->gid_index, &entry, 0);
	cm.loop = loop;
	cm.interface = entry.ndev_ifindex;
	cm.channel = check_object("rdma_create_event_channel", rdma_create_event_channel());
}

static void bind_to_port(struct rdma_cm_id **id)
{
	const struct target *target = &cm.loop->target;
	union address own = socket_address(&target->port.gid, 0);

	TRY(rdma_create_id, cm.channel, id, NULL, RDMA_PS_TCP);
	TRY(rdma_bind_addr, *id, &own.any);
	cm.unconnected_sides++;
}

uint16_t cm_listen(void)
{
	bind_to_port(&cm.listener);
	TRY(rdma_listen, cm.listener, 1);
	return ntohs(rdma_get_src_port(cm.listener));
}

void cm_call(const union ibv_gid *gid, uint16_t port)
{
	union address peer = socket_address(gid, port);

	bind_to_port(&cm.caller.id);
	TRY(rdma_resolve_addr, cm.caller.id, NULL, &peer.any, RESOLVE_MS);
}

static void make_qp(struct side *side)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = true };
	struct ibv_sge sge = { .addr = (uintptr_t)side->in, .length = MESSAGE_BYTES };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	const char *device = ibv_get_device_name(side->id->verbs->device);

	if (strcmp(device, cm.loop->target.device->name))
		fail("rdma_cm gives this address to %s", device);
	TRY(rdma_create_qp, side->id, NULL, &attr);
	side->mr = MAKE(ibv_reg_mr, side->id->pd, side->out, sizeof(side->out) + sizeof(side->in),
			IBV_ACCESS_LOCAL_WRITE);
	sge.lkey = side->mr->lkey;
	TRY(ibv_post_recv, side->id->qp, &wr, &bad);
}

static void take_event(const struct rdma_cm_event *event)
{
	struct rdma_conn_param param = { .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 7,
					 .rnr_retry_count = 7 };

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		TRY(rdma_resolve_route, event->id, RESOLVE_MS);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		make_qp(&cm.caller);
		TRY(rdma_connect, event->id, &param);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		if (cm.called.id)
			fail("a second caller came");
		cm.called.id = event->id;
		make_qp(&cm.called);
		TRY(rdma_accept, event->id, &param);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		cm.unconnected_sides--;
		break;
	default:
		/* A negative status is an errno, and a positive one the reason of a rejection. */
		conclude(FAIL, event->status < 0 ? -event->status : 0, "%s, with status %d",
			 rdma_event_str(event->event), event->status);
	}
}

static void send_message(struct side *side)
{
	struct ibv_sge sge = { (uintptr_t)side->out, MESSAGE_BYTES, side->mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;

	for (size_t i = 0; i < MESSAGE_BYTES; i++)
		side->out[i] = ~i;
	TRY(ibv_post_send, side->id->qp, &wr, &bad);
	expect_wc(side->id->send_cq, 0, IBV_WC_SUCCESS);
}

static void expect_message(struct side *side)
{
	struct ibv_wc wc = expect_wc(side->id->recv_cq, 0, IBV_WC_SUCCESS);

	if (wc.byte_len != MESSAGE_BYTES || memcmp(side->in, side->out, MESSAGE_BYTES))
		fail("a message came with the wrong contents");
}

static void for_each_side(void (*act)(struct side *side))
{
	if (cm.caller.id)
		act(&cm.caller);
	if (cm.called.id)
		act(&cm.called);
}

void cm_exchange(void)
{
	while (cm.unconnected_sides) {
		struct rdma_cm_event *event;

		while (poll(&(struct pollfd){ cm.channel->fd, POLLIN, 0 }, 1, 10) <= 0)
			keep_waiting("no connection came");
		TRY(rdma_get_cm_event, cm.channel, &event);
		take_event(event);
		rdma_ack_cm_event(event);
	}
	for_each_side(send_message);
	for_each_side(expect_message);
}

static void close_side(struct side *side)
{
	rdma_destroy_qp(side->id);
	TRY(ibv_dereg_mr, side->mr);
	TRY(rdma_destroy_id, side->id);
}

void cm_close(void)
{
	for_each_side(close_side);
	if (cm.listener)
		TRY(rdma_destroy_id, cm.listener);
	if (cm.channel)
		rdma_destroy_event_channel(cm.channel);
	cm = (struct connection){ 0 };
}
