// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a QP on an SRQ delivers is a prefix of what was sent, and no message that was acknowledged
 * is lost without a word.
 */
#include "tests/support/members.h"
#include "tests/support/support.h"

#define DISCARD_NOTICE "discard"

static const struct end_attr impatient = { .impatient = true };

/* Reads @count completions of sends, and returns how many succeeded. */
static uint32_t count_acknowledged(struct end *sender, uint32_t count)
{
	uint32_t successes = 0;

	while (count--)
		successes += next_wc(sender->send_cq).status == IBV_WC_SUCCESS;
	return successes;
}

TEST(a_lone_qp_acknowledges_only_what_has_a_wr, MODEL | KERNEL_6_17)
{
	static const uint32_t counts[] = { 0, 1, 3, 15 };
	struct end *pool = make_pool(16, &impatient);
	uint64_t id = 0;

	FOR_EACH(wrs, counts) {
		post_many_recvs(pool, id, *wrs);
		post_many(pool->peer, IBV_WR_SEND, id, *wrs + 1);
		expect_successes(pool->peer->send_cq, id, *wrs);
		expect_wc(pool->peer->send_cq, id + *wrs, IBV_WC_RNR_RETRY_EXC_ERR);
		expect_messages(pool, id, pool, id, *wrs);
		expect_empty(pool->recv_cq);
		id += *wrs;
		reconnect(pool);
	}
}

TEST(a_send_to_a_lone_qp_completes_only_once_a_wr_is_posted, 0)
{
	struct end *pool = make_pool(8, NULL);

	expect_usable(pool->peer);
	post_many(pool->peer, IBV_WR_SEND, 0, 5);
	for (uint64_t id = 0; id < 5; id++) {
		expect_empty(pool->recv_cq);
		expect_empty(pool->peer->send_cq);
		post_many_recvs(pool, id, 1);
		expect_success(pool->peer->send_cq, id);
		expect_messages(pool, id, pool, id, 1);
	}
}

enum flaw {
	WR_TOO_SHORT,
	MR_DEREGISTERED,
};

static void post_flawed_recv(struct end *pool, uint64_t id, enum flaw flaw)
{
	struct ibv_mr *mr = make_mr(dut.pd, pool->data, pool->attr.buffer_bytes, ALL_ACCESS);
	struct ibv_recv_wr *bad;
	struct recv recv;

	build_recv(&recv, pool, id, slot_of(pool, id), SLOT_BYTES - (flaw == WR_TOO_SHORT));
	recv.sge[0].lkey = mr->lkey;
	assert_ok(ibv_post_srq_recv(pool->attr.srq, &recv.wr, &bad));
	if (flaw == MR_DEREGISTERED)
		destroy(mr);
}

TEST(nothing_is_delivered_after_a_receive_that_failed, MODEL | NO_FAULTS)
{
	static const enum flaw flaws[] = { WR_TOO_SHORT, MR_DEREGISTERED };
	unsigned int notices = 0;

	stop_the_clock();
	catch_notices();
	FOR_EACH(flaw, flaws) {
		struct end *pool = make_pool(8, NULL), *other = add_member(pool, NULL);
		uint32_t acknowledged;

		post_many_recvs(pool, 0, 2);
		post_flawed_recv(pool, 2, *flaw);
		post_many_recvs(pool, 3, 5);
		post_many(pool->peer, IBV_WR_SEND, 0, 6);
		acknowledged = count_acknowledged(pool->peer, 6);

		expect_messages(pool, 0, pool, 0, 2);
		expect_wc(pool->recv_cq, 2,
			  *flaw == WR_TOO_SHORT ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_PROT_ERR);
		expect_empty(pool->recv_cq);
		expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, pool->qp);
		assert_int_equal(state_of(pool), IBV_QPS_ERR);
		expect_untouched(pool, slot_of(pool, 3), 5 * SLOT_BYTES);
		notices += acknowledged > 3;
		assert_int_equal(notices_with(DISCARD_NOTICE), notices);

		send_to(other, 0, 5);
		expect_messages(pool, 3, other, 0, 5);
	}
}

TEST(a_message_too_long_for_a_private_buffer_fails_both_ends, KERNEL_6_17)
{
	struct end *pool = make_pool(8, NULL), *a = pool->peer;

	catch_notices();
	post_many_recvs(pool, 0, 8);
	post_many(a, IBV_WR_SEND, 0, 2);
	post(a, IBV_WR_SEND, 2, 0, a->attr.buffer_bytes);
	expect_successes(a->send_cq, 0, 2);
	expect_wc(a->send_cq, 2, IBV_WC_REM_INV_REQ_ERR);
	expect_messages(pool, 0, pool, 0, 2);
	expect_wc(pool->recv_cq, 2, IBV_WC_LOC_LEN_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, pool->qp);
	expect_empty(pool->recv_cq);
	assert_int_equal(notices_with(DISCARD_NOTICE), 0);
}

TEST(messages_of_different_qps_are_polled_in_order_of_arrival, MODEL)
{
	struct end *pool, *members[6];
	unsigned short seed[3] = { 7, 8, 9 };

	stop_the_clock();
	mana_sim_set_memlock(UINT64_MAX);
	pool = make_pool(100, NULL);
	FOR_EACH(member, members)
		*member = add_member(pool, NULL);
	/* The context's thread takes in none of them, then some, and then all. */
	for (uint64_t first = 0, pause_at = 0; pause_at <= 60; first += 60, pause_at += 30) {
		struct end *from[60];

		post_many_recvs(pool, first, COUNT_OF(from));
		for (size_t i = 0; i < COUNT_OF(from); i++) {
			from[i] = members[nrand48(seed) % COUNT_OF(members)];
			send_to(from[i], i, 1);
			if (i + 1 == pause_at)
				mana_sim_advance(100 * NS_PER_MS);
		}
		for (size_t i = 0; i < COUNT_OF(from); i++)
			expect_messages(pool, first + i, from[i], i, 1);
	}
}
