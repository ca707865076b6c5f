// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes and checks the ends of rdma_cm connections. */
#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>

#include "tests/cm/ends.h"

const char *own_host = "127.0.0.1";

bool readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

struct sockaddr *address_of(const char *host, uint16_t port)
{
	static struct sockaddr_in6 address;
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST }, *found;

	assert_int_equal(getaddrinfo(host, NULL, &hints, &found), 0);
	memcpy(&address, found->ai_addr, found->ai_addrlen);
	address.sin6_port = htons(port);
	freeaddrinfo(found);
	return (struct sockaddr *)&address;
}

static struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	assert_non_null(channel);
	return channel;
}

void end_open(struct end *end)
{
	memset(end, 0, sizeof(*end));
	assert_ok(rdma_create_id(new_channel(), &end->id, end, RDMA_PS_TCP));
}

void end_close(struct end *end)
{
	struct rdma_event_channel *channel = end->id->channel;

	if (end->id->qp) {
		rdma_destroy_qp(end->id);
		assert_ok(rdma_dereg_mr(end->mr));
	}
	assert_ok(rdma_destroy_id(end->id));
	assert_false(readable(channel->fd, 0));
	rdma_destroy_event_channel(channel);
}

void end_expect(struct end *end, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event *event;

	assert_true(readable(end->id->channel->fd, PATIENCE_MS));
	assert_ok(rdma_get_cm_event(end->id->channel, &event));
	assert_string_equal(rdma_event_str(event->event), rdma_event_str(type));
	assert_int_equal(event->status, status);
	assert_ptr_equal(event->listen_id ?: event->id, end->id);
	end->event = *event;
	if (event->param.conn.private_data)
		memcpy(end->private_data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	assert_ok(rdma_ack_cm_event(event));
}

void end_add_qp(struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = QUEUE_DEPTH,
			 .max_recv_wr = QUEUE_DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	assert_ok(rdma_create_qp(end->id, NULL, &attr));
	end->mr = rdma_reg_read(end->id, end->slots, sizeof(end->slots));
	assert_non_null(end->mr);
}

uint16_t end_listen(struct end *end, const char *host)
{
	end_open(end);
	assert_ok(rdma_bind_addr(end->id, address_of(host, 0)));
	assert_ok(rdma_listen(end->id, 1));
	return ntohs(rdma_get_src_port(end->id));
}

void end_aim(struct end *end, const char *host, uint16_t port)
{
	end_open(end);
	/* The VM's routes would choose its other adapter. */
	if (host == own_host)
		assert_ok(rdma_bind_addr(end->id, address_of(host, 0)));
	assert_ok(rdma_resolve_addr(end->id, NULL, address_of(host, port), PATIENCE_MS));
	end_expect(end, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	assert_ok(rdma_resolve_route(end->id, PATIENCE_MS));
	end_expect(end, RDMA_CM_EVENT_ROUTE_RESOLVED, 0);
	end_add_qp(end);
}

void end_take_request(struct end *end, struct end *listener)
{
	end_expect(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);
	*end = *listener;
	end->id = listener->event.id;
	assert_ok(rdma_migrate_id(end->id, new_channel()));
	end_add_qp(end);
}

void ends_connect(struct end *active, struct end *passive)
{
	struct end listener;

	end_aim(active, own_host, end_listen(&listener, own_host));
	assert_ok(rdma_connect(active->id, NULL));
	end_take_request(passive, &listener);
	assert_ok(rdma_accept(passive->id, NULL));
	end_expect(active, RDMA_CM_EVENT_ESTABLISHED, 0);
	end_expect(passive, RDMA_CM_EVENT_ESTABLISHED, 0);
	end_close(&listener);
}

void end_post_receive(struct end *end, int slot)
{
	assert_ok(rdma_post_recv(end->id, end->slots[slot], end->slots[slot], SLOT_BYTES, end->mr));
}

void ends_exchange(struct end *from, struct end *to)
{
	static int serial;
	struct ibv_wc wc;

	snprintf(from->slots[1], SLOT_BYTES, "message %d", serial++);
	end_post_receive(to, 0);
	assert_ok(rdma_post_send(from->id, NULL, from->slots[1], SLOT_BYTES, from->mr, 0));
	assert_int_equal(rdma_get_send_comp(from->id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(rdma_get_recv_comp(to->id, &wc), 1);
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_memory_equal(to->slots[0], from->slots[1], SLOT_BYTES);
}
