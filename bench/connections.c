// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the model's counters before and after the life of connections. */
#include "bench/connections.h"

#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "bench/command.h"
#include "bench/exchange.h"
#include "bench/need.h"
#include "sim/host/control.h"

#define DEPTH 128
#define INLINE_BYTES 64
#define PATIENCE_MS 60000

/* The defaults of UCX's rc_verbs transport. */
#define UCX_SRQ_WRS 4095
#define UCX_BUFFER_BYTES 8256
#define UCX_SEND_WRS 256

/* What a server has before a connection comes. */
struct server {
	struct ibv_mr *mr;
	unsigned int inline_bytes;
	struct ibv_srq *srq;
	struct ibv_comp_channel *channel;
};

/* The adapter writes no CQE for a flushed WR, so the provider has to bring about the event. */
static void sleep_until_flushed(const struct server *server, struct ibv_qp *qp)
{
	struct pollfd channel = { .fd = server->channel->fd, .events = POLLIN };
	struct ibv_cq *cq = qp->recv_cq;
	void *cq_context;

	post_receives(qp, server->mr, 1);
	must(ibv_req_notify_cq(cq, 0));
	move_to_error(qp);
	if (poll(&channel, 1, PATIENCE_MS) != 1 ||
	    ibv_get_cq_event(server->channel, &cq, &cq_context))
		errx(1, "the sleeper was not woken");
	ibv_ack_cq_events(cq, 1);
	await_completions(cq, 1, IBV_WC_WR_FLUSH_ERR);
}

/* Makes a CQ and a QP, connects, passes one message, and destroys both. */
static void live_one_connection(const struct server *server)
{
	struct ibv_cq *cq = create_cq(server->mr->pd, 2 * DEPTH, server->channel);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = server->srq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = server->srq ? 0 : DEPTH,
			 .max_inline_data = server->inline_bytes },
	};
	struct ibv_qp *qp = create_loop(server->mr->pd, attr);

	if (!server->srq)
		post_receives(qp, server->mr, 1);
	post_sends(qp, server->mr, 1);
	await_completions(cq, 2, IBV_WC_SUCCESS);
	if (server->channel)
		sleep_until_flushed(server, qp);
	must(ibv_destroy_qp(qp));
	must(ibv_destroy_cq(cq));
}

void count_commands(struct ibv_pd *pd, const char *row)
{
	uint64_t buffer = 0, before;
	struct server server = { .mr = register_buffer(pd, &buffer, sizeof(buffer)) };

	mana_sim_set_pace(MANA_SIM_REAL_TIME);
	if (!strcmp(row, "inline"))
		server.inline_bytes = INLINE_BYTES;
	else if (!strcmp(row, "srq"))
		server.srq = create_srq(server.mr, DEPTH, DEPTH);
	else if (!strcmp(row, "wake-up"))
		server.channel = need(ibv_create_comp_channel(pd->context), "a channel");
	else if (strcmp(row, "plain"))
		errx(2, "%s: there is no such kind of connection", row);

	before = mana_sim_counter("firmware_commands");
	live_one_connection(&server);
	print_figure("commands", row, (double)(mana_sim_counter("firmware_commands") - before));

	if (server.srq)
		must(ibv_destroy_srq(server.srq));
	if (server.channel)
		must(ibv_destroy_comp_channel(server.channel));
	must(ibv_dereg_mr(server.mr));
}

/* What a CQ and @count connected QPs pin. Without an SRQ they have the smallest receive queue. */
static double pinned_bytes_of(struct ibv_mr *mr, unsigned int count, bool with_srq)
{
	struct ibv_qp **qps = need(calloc(count, sizeof(struct ibv_qp *)), "a list");
	uint64_t bytes = -mana_sim_counter("pinned_bytes");
	struct ibv_cq *cq = create_cq(mr->pd, UCX_SRQ_WRS, NULL);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.srq = with_srq ? create_srq(mr, UCX_SRQ_WRS, UCX_SRQ_WRS) : NULL,
		.cap = { .max_send_wr = UCX_SEND_WRS, .max_recv_wr = !with_srq },
	};

	for (unsigned int i = 0; i < count; i++)
		qps[i] = create_loop(mr->pd, attr);
	bytes += mana_sim_counter("pinned_bytes");
	if (with_srq) {
		/* Even the last to come must have been given a buffer. */
		post_sends(qps[count - 1], mr, 1);
		await_completions(cq, 2, IBV_WC_SUCCESS);
	}

	for (unsigned int i = 0; i < count; i++)
		must(ibv_destroy_qp(qps[i]));
	if (with_srq)
		must(ibv_destroy_srq(attr.srq));
	must(ibv_destroy_cq(cq));
	free(qps);
	return (double)bytes;
}

void measure_srq_buffers(struct ibv_pd *pd, const char *row)
{
	static char buffer[UCX_BUFFER_BYTES];
	struct ibv_mr *mr = register_buffer(pd, buffer, sizeof(buffer));
	unsigned int count = strtoul(row, NULL, 10);
	double without;

	if (!count)
		errx(2, "'%s' is no number of QPs", row);
	/* The SRQ takes less where lockable memory is scarce. */
	mana_sim_set_memlock(UINT64_MAX);
	without = pinned_bytes_of(mr, count, false);
	print_figure("srq_mib", row, (pinned_bytes_of(mr, count, true) - without) / (1 << 20));
	must(ibv_dereg_mr(mr));
}
