// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carries a stream of numbered messages through a live migration, which takes the device away from
 * either end and brings a new one. The receiver drains its QP, connects again, and asks for the
 * first message that it lacks. Only it can know which that is: a send that was flushed may have
 * arrived.
 *
 * Usage: example-reconnect PORT            sends the stream to each receiver in turn
 *        example-reconnect PORT ADDRESS    receives it
 */
#include <endian.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/drain.h>
#include <rdma/rdma_verbs.h>

#define DEPTH 16
#define MESSAGES 2000
#define MESSAGE_WORDS 64
/* A peer that has lost its device may never say so. */
#define SILENCE_MS 10000
#define ATTEMPTS 1200
#define ATTEMPT_INTERVAL_US 100000

/* Message N is N in every word. The receiver answers each, so that it is never overrun. */
static uint32_t messages[MESSAGES][MESSAGE_WORDS];
static bool sending;

enum queue {
	SEND_QUEUE,
	RECEIVE_QUEUE
};

/* All of this goes with the device, and is made again for each connection. */
struct connection {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	uint32_t next; /* The message that is to arrive next, or to be answered next. */
	bool broken;
};

/* Messages go one way, and empty answers the other. */
static void post(struct connection *conn, enum queue queue, uint32_t number)
{
	int sge_count = (queue == SEND_QUEUE) == sending;
	struct ibv_sge sge = { .length = sizeof(*messages) };

	if (conn->broken || (sge_count && number >= MESSAGES))
		return;
	sge.addr = sge_count ? (uintptr_t)messages[number] : 0;
	sge.lkey = conn->mr->lkey;
	conn->broken = queue == SEND_QUEUE ? rdma_post_sendv(conn->id, NULL, &sge, sge_count, 0) :
					     rdma_post_recvv(conn->id, NULL, &sge, sge_count);
}

static void post_window(struct connection *conn, enum queue queue)
{
	for (uint32_t i = 0; i < DEPTH; i++)
		post(conn, queue, conn->next + i);
}

/* One handler serves both the program's own polling and the drain's. */
static void on_wc(const struct ibv_wc *wc, void *context)
{
	struct connection *conn = context;

	if (wc->status != IBV_WC_SUCCESS) {
		conn->broken = true;
	} else if (wc->opcode == IBV_WC_RECV) {
		for (int i = 0; !sending && i < MESSAGE_WORDS; i++)
			if (be32toh(messages[conn->next][i]) != conn->next)
				errx(EXIT_FAILURE, "message %u is wrong", conn->next);
		post(conn, RECEIVE_QUEUE, conn->next + DEPTH);
		post(conn, SEND_QUEUE, conn->next + DEPTH);
		conn->next++;
	}
}

/* Whatever rdma_cm has to say of a connection that is up, DEVICE_REMOVAL included, is its end. */
static void sleep_on(struct connection *conn, struct ibv_cq *cq)
{
	struct pollfd set[] = { { conn->id->channel->fd, POLLIN, 0 },
				{ cq->channel->fd, POLLIN, 0 } };
	void *context;

	if (poll(set, 2, SILENCE_MS) <= 0 || set[0].revents ||
	    ibv_get_cq_event(cq->channel, &cq, &context))
		conn->broken = true;
	else
		ibv_ack_cq_events(cq, 1);
}

static void stream(struct connection *conn)
{
	struct rdma_cm_id *id = conn->id;
	struct ibv_wc wc;

	while (!conn->broken && conn->next < MESSAGES) {
		conn->broken = ibv_req_notify_cq(id->recv_cq, 0);
		if (ibv_poll_cq(id->send_cq, 1, &wc) == 1 || ibv_poll_cq(id->recv_cq, 1, &wc) == 1)
			on_wc(&wc, conn);
		else if (!conn->broken)
			sleep_on(conn, id->recv_cq);
	}
}

static void start_receiving(struct connection *conn)
{
	conn->mr = rdma_reg_msgs(conn->id, messages, sizeof(messages));
	conn->broken = !conn->mr;
	post_window(conn, RECEIVE_QUEUE);
}

/* The drain delivers what had arrived. After it, the device has let go of every buffer. */
static void close_connection(struct connection *conn)
{
	struct ibv_drain_attr attr = { .on_wc = on_wc, .context = conn };
	int error;

	conn->broken = true;
	error = ibv_drain_qp(conn->id->qp, &attr);
	if (error)
		errx(EXIT_FAILURE, "ibv_drain_qp: %s", strerror(error));
	if (conn->mr)
		rdma_dereg_mr(conn->mr);
	rdma_destroy_ep(conn->id);
}

/* The queues have room for a drain's markers, and for sends whose completions lag. */
static int create_endpoint(struct rdma_cm_id **id, struct rdma_addrinfo *address)
{
	struct ibv_qp_init_attr init = { .cap = { 4 * DEPTH, DEPTH + 1, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };

	return rdma_create_ep(id, address, NULL, &init);
}

static struct rdma_conn_param parameters(const void *data, uint8_t bytes)
{
	return (struct rdma_conn_param){ .private_data = data,
					 .private_data_len = bytes,
					 .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 7,
					 .rnr_retry_count = 7 };
}

/* A listener on every address belongs to no device, so it outlives them. */
static void serve(struct rdma_addrinfo *address)
{
	struct rdma_conn_param reply = parameters(NULL, 0);
	struct rdma_cm_id *listener;

	for (uint32_t number = 0; number < MESSAGES; number++)
		for (int i = 0; i < MESSAGE_WORDS; i++)
			messages[number][i] = htobe32(number);
	if (create_endpoint(&listener, address) || rdma_listen(listener, 1))
		err(EXIT_FAILURE, "cannot listen");
	for (;;) {
		struct connection conn = {};

		if (rdma_get_request(listener, &conn.id)) {
			warn("rdma_get_request");
			continue;
		}
		memcpy(&conn.next, conn.id->event->param.conn.private_data, sizeof(conn.next));
		conn.next = be32toh(conn.next);
		start_receiving(&conn);
		if (!conn.broken && !rdma_accept(conn.id, &reply)) {
			post_window(&conn, SEND_QUEUE);
			stream(&conn);
		}
		close_connection(&conn);
	}
}

/* Returns the number of the first message that is still missing. */
static uint32_t receive_from(struct rdma_addrinfo *address, uint32_t first)
{
	struct connection conn = { .next = first };
	uint32_t first_be = htobe32(first);
	struct rdma_conn_param request = parameters(&first_be, sizeof(first_be));

	/* This fails while the device is away, and opens the new one when it is back. */
	if (create_endpoint(&conn.id, address))
		return first;
	start_receiving(&conn);
	if (!conn.broken && !rdma_connect(conn.id, &request)) {
		printf("connected, at message %u\n", first);
		stream(&conn);
	}
	close_connection(&conn);
	return conn.next;
}

int main(int argc, char **argv)
{
	struct rdma_addrinfo *address, hints = { .ai_port_space = RDMA_PS_TCP };
	uint32_t received = 0;

	if (argc != 2 && argc != 3)
		errx(EXIT_FAILURE, "give a PORT to send, or a PORT and an ADDRESS to receive");
	/* Without this, libibverbs will not free the objects of a device that has gone. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	sending = argc == 2;
	hints.ai_flags = sending ? RAI_PASSIVE : 0;
	if (rdma_getaddrinfo(sending ? "0.0.0.0" : argv[2], argv[1], &hints, &address))
		errx(EXIT_FAILURE, "no such port or address, or no RDMA device");
	if (sending)
		serve(address);

	for (int attempt = 1; (received = receive_from(address, received)) < MESSAGES; attempt++) {
		if (attempt == ATTEMPTS)
			errx(EXIT_FAILURE, "giving up at message %u", received);
		usleep(ATTEMPT_INTERVAL_US);
	}
	printf("%u messages received, each once and in order\n", received);
	rdma_freeaddrinfo(address);
	return EXIT_SUCCESS;
}
