// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs that compete for an SRQ's last WRs acknowledge messages that have none. Those are held. */
#include "tests/support/members.h"
#include "tests/support/support.h"

#define DISCARD_NOTICE "discard"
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

TEST(last_wqe_reached_comes_after_the_messages_that_a_failed_qp_holds, MODEL)
{
	struct end *pool, *loser;

	stop_the_clock();
	catch_notices();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, RACE_WRS);
	move(loser, IBV_QPS_ERR);
	for (uint64_t nth = 0; nth < RACE_WRS; nth++) {
		mana_sim_advance(200 * NS_PER_MS);
		expect_empty(pool->recv_cq);
		expect_no_async_event();
		post_many_recvs(pool, RACE_WRS + nth, 1);
		expect_messages(pool, RACE_WRS + nth, loser, nth, 1);
	}
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
	expect_empty(pool->recv_cq);
	assert_int_equal(notices_with(DISCARD_NOTICE), 0);
}

TEST(last_wqe_reached_waits_for_a_second_at_most_and_discards_nothing, MODEL)
{
	struct end *pool, *loser;

	stop_the_clock();
	catch_notices();
	pool = make_pool(8, NULL);
	loser = make_loser(pool);
	send_to(loser, 0, RACE_WRS);
	move(loser, IBV_QPS_ERR);
	mana_sim_advance(500 * NS_PER_MS);
	post_many_recvs(pool, RACE_WRS, 1);
	expect_messages(pool, RACE_WRS, loser, 0, 1);

	mana_sim_advance(500 * NS_PER_MS);
	assert_true(readable(dut.context->async_fd));
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, loser->qp);
	mana_sim_advance(5000 * NS_PER_MS);
	post_many_recvs(pool, RACE_WRS + 1, RACE_WRS - 1);
	expect_messages(pool, RACE_WRS + 1, loser, 1, RACE_WRS - 1);
	expect_no_async_event();
	assert_int_equal(notices_with(DISCARD_NOTICE), 0);
}

#define CLIENTS 6

/* A server whose clients have had many more messages acknowledged than it has WRs. */
static struct {
	struct end *pool, *members[CLIENTS];
	uint32_t received[CLIENTS];
} server;

static void arm_limit(uint32_t limit)
{
	assert_ok(ibv_modify_srq(server.pool->attr.srq,
				 &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT));
}

/* The limit is armed before any traffic: an SRQ that is already empty raises no event. */
static void start_server(uint32_t limit)
{
	struct end_attr attr;

	stop_the_clock();
	memset(&server, 0, sizeof(server));
	attr = (struct end_attr){ .srq = make_srq(RACE_WRS, 1), .recv_cq = make_cq(64, NULL) };
	attr.send_cq = attr.recv_cq;
	FOR_EACH(member, server.members)
		*member = make_unequal_pair(&attr, NULL);
	server.pool = server.members[0];
	post_many_recvs(server.pool, 0, RACE_WRS);
	arm_limit(limit);
	FOR_EACH(member, server.members)
		send_to(*member, 0, RACE_WRS);
}

static void count_message(const struct ibv_wc *wc)
{
	int i = 0;

	while (!server.members[i] || server.members[i]->qp->qp_num != wc->qp_num)
		require(++i < CLIENTS);
	check_message(server.pool, wc, server.members[i], server.received[i]++);
}

/* Polls once, and posts the WRs again. Returns whether the drain that the test asks for is over. */
static bool drain_step(int batch, bool by_marker)
{
	struct ibv_wc wcs[32];
	int count = poll_cq(server.pool->recv_cq, batch, wcs);
	bool marker_seen = false;

	require(count >= 0);
	for (struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		if (wc->status == IBV_WC_WR_FLUSH_ERR) {
			marker_seen = true;
			continue;
		}
		count_message(wc);
		post_many_recvs(server.pool, wc->wr_id, 1);
	}
	return by_marker ? marker_seen : !count;
}

/* InfiniBand's teardown: after the event, poll until the CQ is empty or a marker WR is flushed. */
static void tear_down(int batch, bool by_marker)
{
	start_server(0);
	for (int i = CLIENTS - 1; i >= 0; i--) {
		move(server.members[i], IBV_QPS_ERR);
		expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, server.members[i]->qp);
		if (by_marker)
			post(server.members[i], IBV_WR_SEND, 99, 0, 0);
		WAIT_UNTIL(drain_step(batch, by_marker));
		destroy(server.members[i]->qp);
		server.members[i] = NULL;
		assert_int_equal(server.received[i], RACE_WRS);
	}
}

TEST(a_teardown_that_polls_until_the_cq_is_empty_loses_nothing, MODEL)
{
	tear_down(1, false);
	tear_down(32, false);
}

TEST(nor_does_one_that_polls_until_its_marker_is_flushed, MODEL)
{
	tear_down(1, true);
	/* The other API polls one at a time, so it leaves the provider no say in a batch. */
	if (have(CLASSIC_API))
		tear_down(32, true);
}

TEST(a_server_that_refills_on_the_limit_event_gets_every_message, MODEL)
{
	start_server(2);
	for (int round = 0; round < CLIENTS; round++) {
		expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, server.pool->attr.srq);
		for (uint64_t id = 0; id < RACE_WRS; id++) {
			struct ibv_wc wc = expect_success(server.pool->recv_cq, id);

			count_message(&wc);
		}
		post_many_recvs(server.pool, 0, RACE_WRS);
		arm_limit(2);
	}
	expect_no_async_event();
	FOR_EACH(received, server.received)
		assert_int_equal(*received, RACE_WRS);
}

TEST(arming_the_limit_of_an_srq_that_is_merely_empty_raises_no_event, 0)
{
	struct end *pool = make_pool(8, NULL);

	make_loser(pool);
	assert_ok(ibv_modify_srq(pool->attr.srq, &(struct ibv_srq_attr){ .srq_limit = 2 },
				 IBV_SRQ_LIMIT));
	expect_no_async_event();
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

TEST(a_receive_error_that_finds_the_srq_empty_gets_the_next_wr, MODEL | KERNEL_6_17)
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

TEST(a_receive_error_that_never_gets_a_wr_becomes_an_event, MODEL | KERNEL_6_17 | NO_FAULTS)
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
