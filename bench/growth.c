// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each scenario builds up a crowd of QPs or MRs, and then profiles one operation on all of them. */
#include "bench/growth.h"

#include <stdlib.h>
#include <string.h>

#include "bench/exchange.h"
#include "bench/marker.h"
#include "bench/need.h"
#include "sim/host/control.h"

#define UNREAD_MESSAGES 16
#define UNUSED_RECEIVES 4
#define DEPTH (UNREAD_MESSAGES + UNUSED_RECEIVES)

struct crowd {
	const char *row;
	unsigned int count;
	uint64_t buffer;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	struct ibv_qp **qps;
};

/* Only this thread is counted. On a manual clock it also runs the provider's timers. */
static void start_counting(void)
{
	profile_begin();
	MARKER();
}

static void stop_counting(const struct crowd *crowd, unsigned int units)
{
	MARKER();
	profile_end(crowd->row, units);
}

static struct ibv_qp *create_member(const struct crowd *crowd)
{
	return create_loop(crowd->pd, (struct ibv_qp_init_attr){
					      .send_cq = crowd->send_cq,
					      .recv_cq = crowd->recv_cq,
					      .srq = crowd->srq,
					      .cap = { .max_send_wr = DEPTH,
						       .max_recv_wr = crowd->srq ? 0 : DEPTH },
				      });
}

/* Each QP posts @receives and then sends itself @messages, whose receive CQEs stay unread. */
static void gather(struct crowd *crowd, unsigned int receives, unsigned int messages)
{
	for (unsigned int i = 0; i < crowd->count; i++) {
		crowd->qps[i] = create_member(crowd);
		post_receives(crowd->qps[i], crowd->mr, receives);
		post_sends(crowd->qps[i], crowd->mr, messages);
		await_completions(crowd->send_cq, messages, IBV_WC_SUCCESS);
	}
}

static void fail_all(const struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++)
		move_to_error(crowd->qps[i]);
}

static void destroy_all(const struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++)
		must(ibv_destroy_qp(crowd->qps[i]));
}

static void expect_empty(const struct crowd *crowd)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(crowd->recv_cq, 1, &wc))
		errx(1, "%s: the CQ is not empty", crowd->row);
}

static void flush(struct crowd *crowd)
{
	gather(crowd, UNUSED_RECEIVES, 0);
	start_counting();
	fail_all(crowd);
	await_completions(crowd->recv_cq, crowd->count * UNUSED_RECEIVES, IBV_WC_WR_FLUSH_ERR);
	stop_counting(crowd, crowd->count);
	destroy_all(crowd);
}

/* The last poll is counted too, since a provider may put off removing the CQEs until then. */
static void destroy_unread(struct crowd *crowd)
{
	gather(crowd, UNREAD_MESSAGES, UNREAD_MESSAGES);
	start_counting();
	destroy_all(crowd);
	expect_empty(crowd);
	stop_counting(crowd, crowd->count);
}

/* All connections have failed at once. In each turn, an event loop polls and destroys one QP. */
static void teardown(struct crowd *crowd)
{
	struct ibv_wc wcs[UNREAD_MESSAGES];

	gather(crowd, DEPTH, UNREAD_MESSAGES);
	fail_all(crowd);
	start_counting();
	for (unsigned int i = 0; i < crowd->count; i++) {
		if (ibv_poll_cq(crowd->recv_cq, UNREAD_MESSAGES, wcs) < 0)
			errx(1, "%s: a poll failed", crowd->row);
		must(ibv_destroy_qp(crowd->qps[i]));
	}
	expect_empty(crowd);
	stop_counting(crowd, crowd->count);
}

/* Every QP has a message waiting, and the SRQ gets its WRs one at a time. */
static void srq_refill(struct crowd *crowd)
{
	crowd->srq = create_srq(crowd->mr, DEPTH, 1);
	gather(crowd, 0, 0);
	for (unsigned int i = 0; i < crowd->count; i++)
		post_sends(crowd->qps[i], crowd->mr, 1);
	await_completions(crowd->recv_cq, 1, IBV_WC_SUCCESS);
	expect_empty(crowd);
	start_counting();
	for (unsigned int i = 1; i < crowd->count; i++) {
		post_srq_receive(crowd->srq, crowd->mr);
		await_completions(crowd->recv_cq, 1, IBV_WC_SUCCESS);
		expect_empty(crowd);
	}
	stop_counting(crowd, crowd->count - 1);
	await_completions(crowd->send_cq, crowd->count, IBV_WC_SUCCESS);
	destroy_all(crowd);
}

/* Each of the SRQ's WRs has an MR of its own. */
static void srq_dereg(struct crowd *crowd)
{
	struct ibv_mr **mrs = need(calloc(crowd->count, sizeof(struct ibv_mr *)), "a list");
	struct ibv_qp *qp;

	crowd->srq = create_srq(crowd->mr, crowd->count, 0);
	for (unsigned int i = 0; i < crowd->count; i++) {
		mrs[i] = register_buffer(crowd->pd, &crowd->buffer, sizeof(crowd->buffer));
		post_srq_receive(crowd->srq, mrs[i]);
	}
	qp = create_member(crowd);
	start_counting();
	for (unsigned int i = 0; i < crowd->count; i++)
		must(ibv_dereg_mr(mrs[i]));
	stop_counting(crowd, crowd->count);
	must(ibv_destroy_qp(qp));
	free(mrs);
}

static const struct scenario {
	const char *prefix;
	void (*run)(struct crowd *crowd);
} scenarios[] = {
	{ "flush.", flush },	     { "destroy-unread.", destroy_unread },
	{ "teardown.", teardown },   { "srq-refill.", srq_refill },
	{ "srq-dereg.", srq_dereg }, {},
};

void profile_growth(struct ibv_pd *pd, const char *row)
{
	const struct scenario *scenario = scenarios;
	struct crowd crowd = { .row = row, .pd = pd };

	while (strncmp(row, scenario->prefix, strlen(scenario->prefix)))
		if (!(++scenario)->prefix)
			errx(2, "%s: there is no such scenario", row);
	crowd.count = strtoul(row + strlen(scenario->prefix), NULL, 10);
	if (crowd.count < 2)
		errx(2, "%s: the count must be 2 or more", row);

	/* A provider may wait for the adapter within a verb, so the adapter must not wait for us.
	 */
	mana_sim_set_pace(MANA_SIM_MANUAL_CLOCK);
	crowd.qps = need(calloc(crowd.count, sizeof(struct ibv_qp *)), "a list");
	crowd.mr = register_buffer(pd, &crowd.buffer, sizeof(crowd.buffer));
	crowd.send_cq = create_cq(pd, crowd.count + DEPTH, NULL);
	crowd.recv_cq = create_cq(pd, crowd.count * DEPTH, NULL);
	scenario->run(&crowd);
	if (crowd.srq)
		must(ibv_destroy_srq(crowd.srq));
	must(ibv_destroy_cq(crowd.recv_cq));
	must(ibv_destroy_cq(crowd.send_cq));
	must(ibv_dereg_mr(crowd.mr));
	free(crowd.qps);
}
