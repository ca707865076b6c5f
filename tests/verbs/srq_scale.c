// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Thousands of QPs, and thousands of MRs, on one SRQ. */
#include "tests/support/members.h"
#include "tests/support/pinned.h"
#include "tests/support/support.h"

#define PEERS 2000
/* What UCX posts. */
#define UCX_WRS 4096
#define UCX_WR_BYTES 8256
/* An eighth of the limit, and each peer's first buffer. */
#define MOST_BYTES ((128 << 20) + PEERS * 3 * 4096)

static struct end *members[PEERS];

/* Each member and its sender have a small buffer. The members share their CQs. */
static void connect_members(struct end_attr attr)
{
	struct end_attr sender = { .send_wr = 64, .recv_wr = 1, .buffer_bytes = 64 * SLOT_BYTES };

	sender.send_cq = sender.recv_cq = make_cq(PEERS, NULL);
	attr.send_wr = 1;
	attr.buffer_bytes = SLOT_BYTES;
	FOR_EACH(member, members)
		*member = make_unequal_pair(&attr, &sender);
}

/* A QP that stays in RESET, for the sake of its buffer. */
static struct end *make_idle_pool(struct ibv_pd *pd, uint32_t wrs, size_t buffer_bytes)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = wrs, .max_sge = 1 } };
	struct end_attr attr = { .pd = pd, .buffer_bytes = buffer_bytes };

	attr.srq = own(ibv_create_srq(pd, &init));
	attr.send_cq = attr.recv_cq = make_cq(wrs, NULL);
	return make_end(&attr);
}

TEST(idle_peers_of_ucx_keep_to_the_budget_and_any_of_them_can_become_busy, MODEL)
{
	struct pinned *pinned = count_pinned_memory();
	struct end *pool = make_idle_pool(pinned->pd, UCX_WRS, UCX_WRS * SLOT_BYTES + UCX_WR_BYTES);
	struct end *last;
	uint64_t id = 0;

	mana_sim_set_memlock(1 << 30);
	/* The WRs overlap, but each message fills only a slot of its own. */
	for (uint64_t i = 0; i < UCX_WRS; i++)
		post_recv(pool, i, slot_of(pool, i), UCX_WR_BYTES);
	connect_members(pool->attr);
	assert_in_range(pinned->srq_bytes, 1, MOST_BYTES);

	FOR_EACH(member, members) {
		send_to(*member, 0, 1);
		expect_messages(pool, id++, *member, 0, 1);
	}
	assert_in_range(pinned->srq_bytes, 1, MOST_BYTES);

	last = members[PEERS - 1];
	for (uint64_t first = 0; first < 10 * 64; first += 64, id += 64) {
		send_to(last, first, 64);
		expect_messages(pool, id, last, first, 64);
	}
	expect_carried(id, id * SLOT_BYTES);
}

TEST(one_wr_at_a_time_serves_every_waiting_qp_once, MODEL)
{
	struct end *pool = make_idle_pool(dut.pd, 1, SLOT_BYTES);
	bool served[PEERS] = {};

	connect_members(pool->attr);
	post_many_recvs(pool, 0, 1);
	FOR_EACH(member, members)
		send_to(*member, 0, 1);
	for (uint64_t id = 0; id < PEERS; id++) {
		struct ibv_wc wc = expect_success(pool->recv_cq, id);
		unsigned int i = 0;

		while (members[i]->qp->qp_num != wc.qp_num)
			require(++i < PEERS);
		check_message(pool, &wc, members[i], 0);
		assert_false(served[i]);
		served[i] = true;
		post_many_recvs(pool, id + 1, 1);
	}
	expect_empty(pool->recv_cq);
}

TEST(deregistering_many_mrs_spoils_just_their_own_wrs, MODEL)
{
	struct end *pool = make_idle_pool(dut.pd, 2 * PEERS, 2 * PEERS * SLOT_BYTES);
	static struct ibv_mr *mrs[2 * PEERS];

	for (uint64_t id = 0; id < COUNT_OF(mrs); id++) {
		mrs[id] = make_mr(dut.pd, pool->data + slot_of(pool, id), SLOT_BYTES, ALL_ACCESS);
		pool->mr = mrs[id];
		post_many_recvs(pool, id, 1);
	}
	connect_members(pool->attr);
	for (size_t id = 1; id < COUNT_OF(mrs); id += 2)
		destroy(mrs[id]);

	for (uint64_t i = 0; i < PEERS; i++) {
		send_to(members[i], 0, 1);
		expect_messages(pool, 2 * i, members[i], 0, 1);
		send_to(members[i], 1, 1);
		expect_wc(pool->recv_cq, 2 * i + 1, IBV_WC_LOC_PROT_ERR);
		expect_untouched(pool, slot_of(pool, 2 * i + 1), SLOT_BYTES);
	}
}
