// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tears a busy connection down with ibv_drain_qp(), and gets every buffer back.
 *
 * Usage: example-teardown [DEVICE [GID_INDEX]]
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/drain.h>

#include "loopback.h"

#define DEPTH 32
#define MESSAGES 1000
#define MESSAGE_BYTES 4096

/* The device owns a buffer from its post to its completion. Its wr_id is its index. */
struct buffer {
	uint32_t number;
	char text[MESSAGE_BYTES];
};

struct connection {
	struct ibv_qp *sender, *receiver;
	struct ibv_mr *mr;
	struct buffer *buffers; /* DEPTH to send from, then DEPTH to receive into. */
	unsigned int sent, received, flushed, owned_by_device;
	bool closing;
};

static void post(struct connection *conn, unsigned int index)
{
	struct buffer *buffer = &conn->buffers[index];
	struct ibv_sge sge = { (uintptr_t)buffer, sizeof(*buffer), conn->mr->lkey };

	if (index < DEPTH) {
		struct ibv_send_wr *bad, wr = {
			.wr_id = index, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND
		};

		buffer->number = conn->sent++;
		check(ibv_post_send(conn->sender, &wr, &bad), "ibv_post_send");
	} else {
		struct ibv_recv_wr *bad, wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

		check(ibv_post_recv(conn->receiver, &wr, &bad), "ibv_post_recv");
	}
	conn->owned_by_device++;
}

/* One handler serves both the program's own polling and the drain's. */
static void on_wc(const struct ibv_wc *wc, void *context)
{
	struct connection *conn = context;

	conn->owned_by_device--;
	if (wc->status != IBV_WC_SUCCESS && !conn->closing)
		errx(EXIT_FAILURE, "%s", ibv_wc_status_str(wc->status));
	if (wc->status != IBV_WC_SUCCESS)
		conn->flushed++;
	else if (wc->wr_id >= DEPTH && conn->buffers[wc->wr_id].number != conn->received++)
		errx(EXIT_FAILURE, "message %u is wrong", conn->received - 1);
	if (!conn->closing)
		post(conn, wc->wr_id);
}

static void open_connection(struct connection *conn, struct ibv_pd *pd, struct ibv_cq *cq, int gid)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { DEPTH, DEPTH, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	size_t bytes = 2 * DEPTH * sizeof(struct buffer);

	conn->buffers = need(calloc(1, bytes), "calloc");
	conn->mr = need(ibv_reg_mr(pd, conn->buffers, bytes, IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
	conn->sender = need(ibv_create_qp(pd, &init), "ibv_create_qp");
	conn->receiver = need(ibv_create_qp(pd, &init), "ibv_create_qp");
	connect_loopback(conn->sender, conn->receiver, gid);
	connect_loopback(conn->receiver, conn->sender, gid);
	for (unsigned int index = 2 * DEPTH; index--;)
		post(conn, index);
}

static void close_connection(struct connection *conn)
{
	struct ibv_drain_attr attr = { .on_wc = on_wc, .context = conn };

	/* Stop posting first: the drain covers only what was posted before it. */
	conn->closing = true;
	check(ibv_drain_qp(conn->sender, &attr), "ibv_drain_qp");
	check(ibv_drain_qp(conn->receiver, &attr), "ibv_drain_qp");

	/* Now the device has let go of every buffer. */
	check(ibv_destroy_qp(conn->sender), "ibv_destroy_qp");
	check(ibv_destroy_qp(conn->receiver), "ibv_destroy_qp");
	check(ibv_dereg_mr(conn->mr), "ibv_dereg_mr");
	free(conn->buffers);
}

int main(int argc, char **argv)
{
	struct connection conn = {};
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	int gid;

	context = open_from_arguments(argc, argv, &gid);
	pd = need(ibv_alloc_pd(context), "ibv_alloc_pd");
	/* There is room for every request, and for the two markers of a drain. */
	cq = need(ibv_create_cq(context, 2 * DEPTH + 2, NULL, NULL, 0), "ibv_create_cq");

	open_connection(&conn, pd, cq, gid);
	while (conn.received < MESSAGES) {
		struct ibv_wc wc;
		int count = ibv_poll_cq(cq, 1, &wc);

		check(count < 0 ? EIO : 0, "ibv_poll_cq");
		if (count)
			on_wc(&wc, &conn);
	}
	printf("closing with %u buffers posted\n", conn.owned_by_device);
	close_connection(&conn);
	printf("%u messages received, %u requests flushed, %u buffers lost\n", conn.received,
	       conn.flushed, conn.owned_by_device);

	check(ibv_destroy_cq(cq), "ibv_destroy_cq");
	check(ibv_dealloc_pd(pd), "ibv_dealloc_pd");
	check(ibv_close_device(context), "ibv_close_device");
	return conn.owned_by_device ? EXIT_FAILURE : EXIT_SUCCESS;
}
