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

TEST(a_lone_qp_acknowledges_only_what_has_a_wr, MODEL | KERNEL_7_3)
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
	BAD_KEY,
	MR_DEREGISTERED,
};

static void post_flawed_recv(struct end *pool, uint64_t id, enum flaw flaw)
{
	struct ibv_mr *mr = make_mr(dut.pd, pool->data, pool->attr.buffer_bytes, ALL_ACCESS);
	struct ibv_recv_wr *bad;
	struct recv recv;

	build_recv(&recv, pool, id, slot_of(pool, id), SLOT_BYTES - (flaw == WR_TOO_SHORT));
	recv.sge[0].lkey = flaw == BAD_KEY ? mr->lkey ^ 0x550000 : mr->lkey;
	assert_ok(ibv_post_srq_recv(pool->attr.srq, &recv.wr, &bad));
	if (flaw == MR_DEREGISTERED)
		destroy(mr);
}

TEST(nothing_is_delivered_after_a_receive_that_failed, MODEL | NO_FAULTS)
{
	static const enum flaw flaws[] = { WR_TOO_SHORT, BAD_KEY, MR_DEREGISTERED };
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

TEST(a_message_too_long_for_a_private_buffer_fails_both_ends, KERNEL_7_3)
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

#define RACE_WRS 4

/*
 * Returns a member that has lost the race for the SRQ's last WRs. The SRQ is empty, and the member
 * will still acknowledge RACE_WRS messages. The ids from RACE_WRS on are free.
 */
static struct end *make_loser(struct end *pool)
{
	struct end *loser = add_member(pool, NULL);

	post_many_recvs(pool, 0, RACE_WRS);
	send_to(pool, 0, RACE_WRS);
	expect_messages(pool, 0, pool, 0, RACE_WRS);
	return loser;
}

TEST(messages_acknowledged_early_wait_in_order_and_a_post_wakes_the_sleeper, 0)
{
	struct end *pool = make_pool(8, NULL), *loser = make_loser(pool);
	struct end *plain = make_unequal_pair(NULL, &(struct end_attr){ .recv_cq = pool->recv_cq });

	send_to(loser, 0, RACE_WRS);
	/* These have to wait at the sender. */
	post_many(loser->peer, IBV_WR_SEND, RACE_WRS, 3);
	expect_empty(pool->recv_cq);
	expect_usable(plain);
	for (uint64_t nth = 0; nth < RACE_WRS + 3; nth++) {
		take_cq_events(pool->recv_cq->channel);
		assert_ok(ibv_req_notify_cq(pool->recv_cq, 0));
		expect_empty(pool->recv_cq);
		post_many_recvs(pool, RACE_WRS + nth, 1);
		expect_cq_event(pool->recv_cq);
		expect_messages(pool, RACE_WRS + nth, loser, nth, 1);
	}
	expect_successes(loser->peer->send_cq, RACE_WRS, 3);
}

TEST(waiting_messages_outlive_their_qps_failure_while_wrs_keep_coming, MODEL)
{
	struct end *pool, *loser;

	stop_the_clock();
	catch_notices();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, RACE_WRS);
	move(loser, IBV_QPS_ERR);
	for (uint64_t nth = 0; nth < RACE_WRS; nth++) {
		mana_sim_advance(800 * NS_PER_MS);
		expect_empty(pool->recv_cq);
		expect_no_async_event();
		post_many_recvs(pool, RACE_WRS + nth, 1);
		expect_messages(pool, RACE_WRS + nth, loser, nth, 1);
	}
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
	expect_empty(pool->recv_cq);
	assert_int_equal(notices_with(DISCARD_NOTICE), 0);
}

TEST(a_failed_qps_messages_are_discarded_with_one_line_if_no_wr_comes, MODEL)
{
	struct end *pool, *loser;

	stop_the_clock();
	catch_notices();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, RACE_WRS);
	move(loser, IBV_QPS_ERR);
	post_many_recvs(pool, RACE_WRS, 1);
	expect_messages(pool, RACE_WRS, loser, 0, 1);

	mana_sim_advance(1500 * NS_PER_MS);
	assert_int_equal(notices_with(DISCARD_NOTICE), 1);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
	post_many_recvs(pool, RACE_WRS + 1, 2);
	expect_empty(pool->recv_cq);
	send_to(pool, RACE_WRS, 2);
	expect_messages(pool, RACE_WRS + 1, pool, RACE_WRS, 2);
	assert_int_equal(notices_with(DISCARD_NOTICE), 1);
}

TEST(a_sound_qps_messages_wait_for_ever, MODEL)
{
	struct end *pool, *loser;

	stop_the_clock();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, RACE_WRS);
	mana_sim_advance(10000 * NS_PER_MS);
	assert_int_equal(state_of(loser), IBV_QPS_RTS);
	post_many_recvs(pool, RACE_WRS, RACE_WRS);
	expect_messages(pool, RACE_WRS, loser, 0, RACE_WRS);
}

TEST(waiting_messages_that_a_reset_or_destroy_drops_get_their_line, MODEL)
{
	stop_the_clock();
	catch_notices();
	for (unsigned int destroyed = 0; destroyed < 2; destroyed++) {
		struct end *pool = make_pool(8, NULL), *loser = make_loser(pool);

		send_to(loser, 0, RACE_WRS);
		if (destroyed)
			destroy(loser->qp);
		else
			move(loser, IBV_QPS_RESET);
		assert_int_equal(notices_with(DISCARD_NOTICE), destroyed + 1);
		post_many_recvs(pool, RACE_WRS, 1);
		expect_empty(pool->recv_cq);
		send_to(pool, RACE_WRS, 1);
		expect_messages(pool, RACE_WRS, pool, RACE_WRS, 1);
	}
}

TEST(a_receive_error_that_finds_the_srq_empty_gets_the_next_wr, MODEL | KERNEL_7_3)
{
	struct end *pool, *loser;

	stop_the_clock();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, 1);
	post(loser->peer, IBV_WR_SEND, 1, 0, loser->peer->attr.buffer_bytes);
	expect_wc(loser->peer->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	expect_empty(pool->recv_cq);
	post_many_recvs(pool, RACE_WRS, 3);
	expect_messages(pool, RACE_WRS, loser, 0, 1);
	expect_wc(pool->recv_cq, RACE_WRS + 1, IBV_WC_LOC_LEN_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
}

TEST(a_receive_error_that_never_gets_a_wr_becomes_an_event, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	struct ibv_async_event event;
	struct end *pool, *loser;

	stop_the_clock();
	catch_notices();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	post(loser->peer, IBV_WR_SEND, 0, 0, loser->peer->attr.buffer_bytes);
	expect_wc(loser->peer->send_cq, 0, IBV_WC_REM_INV_REQ_ERR);
	expect_empty(pool->recv_cq);

	event = next_async_event();
	ibv_ack_async_event(&event);
	assert_ptr_equal(event.element.qp, loser->qp);
	assert_true(event.event_type == IBV_EVENT_QP_FATAL ||
		    event.event_type == IBV_EVENT_QP_REQ_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
}

TEST(a_busy_qp_does_not_take_every_wr_from_one_that_waits, NO_FAULTS)
{
	struct end *pool = make_pool(8, NULL), *loser = make_loser(pool);

	send_to(loser, 0, 1);
	expect_empty(pool->recv_cq);
	post_many(pool->peer, IBV_WR_SEND, RACE_WRS, 8);
	post_many_recvs(pool, RACE_WRS, 1);
	expect_messages(pool, RACE_WRS, loser, 0, 1);
}
