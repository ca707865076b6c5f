// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work whose cost for each QP or MR must not depend on how many there are. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <valgrind/callgrind.h>

#include "bench/measure.h"

#define UNREAD_MESSAGES 16
#define UNUSED_RECEIVES 4
#define PATIENCE_NS (60000ULL * NS_PER_MS)

static void toggle_counting(bool before)
{
	(void)before;
	CALLGRIND_TOGGLE_COLLECT;
}

/* The kernel's share is left out. */
static void start_counting(void)
{
	idle_command_hook = toggle_counting;
	start_profile();
	CALLGRIND_TOGGLE_COLLECT;
}

static void stop_counting(void)
{
	CALLGRIND_TOGGLE_COLLECT;
	idle_command_hook = NULL;
}

/* Leaves each QP, which starts with one receive, with @unread CQEs and UNUSED_RECEIVES. */
static void load_all(struct rig *rig, unsigned int unread)
{
	for (struct lane *lane = rig->lanes; lane < rig->lanes + rig->row.qps; lane++) {
		for (unsigned int i = 1; i < unread + UNUSED_RECEIVES; i++)
			rig_post_receive(rig, lane->qp, rig->mr);
		for (unsigned int i = 0; i < unread; i++)
			adapter_receive(rig, lane, i);
	}
}

static void fail_all(const struct rig *rig)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	for (unsigned int i = 0; i < rig->row.qps; i++)
		must(ibv_modify_qp(rig->lanes[i].qp, &attr, IBV_QP_STATE));
}

static void destroy(struct lane *lane)
{
	must(ibv_destroy_qp(lane->qp));
	lane->qp = NULL;
}

static void expect(const struct rig *rig, enum ibv_wc_status status)
{
	uint64_t deadline = now_ns() + PATIENCE_NS;
	struct ibv_wc wc;
	int taken;

	while (!(taken = ibv_poll_cq(rig->cq, 1, &wc)))
		rig_check(rig, now_ns() < deadline, "a completion is missing");
	rig_check(rig, taken == 1 && wc.status == status, "a completion has the wrong status");
}

static void expect_empty(const struct rig *rig)
{
	struct ibv_wc wc;

	rig_check(rig, !ibv_poll_cq(rig->cq, 1, &wc), "the CQ is not empty");
}

static void flush(struct rig *rig)
{
	load_all(rig, 0);
	start_counting();
	fail_all(rig);
	for (unsigned int i = 0; i < rig->row.qps * UNUSED_RECEIVES; i++)
		expect(rig, IBV_WC_WR_FLUSH_ERR);
	stop_counting();
}

/* The last poll is counted too, since a provider may put off removing the CQEs until then. */
static void destroy_unread(struct rig *rig)
{
	load_all(rig, UNREAD_MESSAGES);
	start_counting();
	for (unsigned int i = 0; i < rig->row.qps; i++)
		destroy(&rig->lanes[i]);
	expect_empty(rig);
	stop_counting();
}

/* All connections have failed at once. In each turn, an event loop polls and destroys one QP. */
static void teardown(struct rig *rig)
{
	struct ibv_wc wcs[UNREAD_MESSAGES];

	load_all(rig, UNREAD_MESSAGES);
	fail_all(rig);
	start_counting();
	for (unsigned int i = 0; i < rig->row.qps; i++) {
		rig_check(rig, ibv_poll_cq(rig->cq, UNREAD_MESSAGES, wcs) >= 0, "a poll failed");
		destroy(&rig->lanes[i]);
	}
	expect_empty(rig);
	stop_counting();
}

/* Every QP has a message waiting, and the SRQ gets its WRs one at a time. */
static void srq_refill(struct rig *rig)
{
	for (unsigned int i = 0; i < rig->row.qps; i++)
		adapter_receive(rig, &rig->lanes[i], i);
	expect(rig, IBV_WC_SUCCESS);
	expect_empty(rig);
	start_counting();
	for (unsigned int i = 1; i < rig->row.qps; i++) {
		rig_post_receive(rig, NULL, rig->mr);
		expect(rig, IBV_WC_SUCCESS);
		expect_empty(rig);
	}
	stop_counting();
}

/* Each of the SRQ's WRs gives way to one with an MR of its own. */
static void srq_dereg(struct rig *rig)
{
	struct ibv_mr **mrs = need(calloc(rig->row.depth, sizeof(struct ibv_mr *)), "a list");

	for (unsigned int i = 0; i < rig->row.depth; i++) {
		adapter_receive(rig, rig->lanes, i);
		expect(rig, IBV_WC_SUCCESS);
		mrs[i] =
			ibv_reg_mr(rig->mr->pd, rig->buffer, MESSAGE_BYTES, IBV_ACCESS_LOCAL_WRITE);
		rig_post_receive(rig, NULL, need(mrs[i], "an MR"));
	}
	start_counting();
	for (unsigned int i = 0; i < rig->row.depth; i++)
		must(ibv_dereg_mr(mrs[i]));
	stop_counting();
	free(mrs);
}

static const struct scenario {
	const char *prefix;
	void (*run)(struct rig *rig);
	/* The rig is this row, with the count as its last option, in that unit. */
	const char *rig;
	const char *unit;
} scenarios[] = {
	{ "flush.", flush, "recv.20wr.65536cqe", "qp" },
	{ "destroy-unread.", destroy_unread, "recv.20wr.65536cqe", "qp" },
	{ "teardown.", teardown, "recv.20wr.65536cqe", "qp" },
	{ "srq-refill.", srq_refill, "recv.srq.1wr", "qp" },
	{ "srq-dereg.", srq_dereg, "recv.srq", "wr" },
	{},
};

void profile_growth(struct ibv_pd *pd, const char *row)
{
	const struct scenario *scenario = scenarios;
	unsigned int count;
	struct rig *rig;
	char name[64];

	while (strncmp(row, scenario->prefix, strlen(scenario->prefix)))
		if (!(++scenario)->prefix)
			errx(2, "%s: there is no such scenario", row);
	count = strtoul(row + strlen(scenario->prefix), NULL, 10);
	snprintf(name, sizeof(name), "%s.%u%s", scenario->rig, count, scenario->unit);
	rig = rig_create(pd, name);
	scenario->run(rig);
	dump_profile(row, count);
	rig_destroy(rig);
}
