// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An SRQ takes messages in, and raises its events, whether or not the program polls. */
#include "tests/support/members.h"
#include "tests/support/support.h"

TEST(both_sides_can_finish_sending_before_either_receives, 0)
{
	enum {
		WRS = 256
	};
	struct end_attr attr[2] = { { .send_wr = WRS, .recv_wr = WRS, .srq = make_srq(WRS, 1) },
				    { .send_wr = WRS, .recv_wr = WRS, .srq = make_srq(WRS, 1) } };
	struct end *a = make_unequal_pair(&attr[0], &attr[1]), *ends[] = { a, a->peer };

	FOR_EACH(end, ends)
		post_many_recvs(*end, WRS, WRS);
	FOR_EACH(end, ends)
		post_many(*end, IBV_WR_SEND, 0, WRS);
	FOR_EACH(end, ends)
		expect_successes((*end)->send_cq, 0, WRS);
	FOR_EACH(end, ends)
		expect_messages(*end, WRS, *end, 0, WRS);
	expect_carried(2 * WRS, 2 * WRS * SLOT_BYTES);
}

TEST(as_many_messages_as_there_are_wrs_arrive_unpolled_on_several_qps, 0)
{
	enum {
		QPS = 4,
		EACH = 250
	};
	struct end_attr sender = { .send_wr = EACH };
	struct end *pool = make_pool(QPS * EACH, &sender), *members[QPS] = { pool };
	uint32_t received[QPS] = {};

	for (int i = 1; i < QPS; i++)
		members[i] = add_member(pool, &sender);
	post_many_recvs(pool, 0, QPS * EACH);
	FOR_EACH(member, members)
		post_many((*member)->peer, IBV_WR_SEND, 0, EACH);
	FOR_EACH(member, members)
		expect_successes((*member)->peer->send_cq, 0, EACH);

	for (int count = 0; count < QPS * EACH; count++) {
		struct ibv_wc wc = next_wc(pool->recv_cq);
		int i = 0;

		while (members[i]->qp->qp_num != wc.qp_num)
			require(++i < QPS);
		check_message(pool, &wc, members[i], received[i]++);
	}
	expect_empty(pool->recv_cq);
	expect_carried(QPS * EACH, QPS * EACH * SLOT_BYTES);
}

TEST(a_cq_without_a_lock_gets_what_arrived_unpolled, 0)
{
	enum {
		WRS = 300
	};
	struct ibv_pd *domain = make_thread_domain();
	struct end_attr attr = { .pd = domain, .srq = make_srq(WRS, 1) };
	struct end *pool;

	attr.recv_cq = make_cq_in(domain, WRS, NULL, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	pool = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	post_many_recvs(pool, 0, WRS);
	send_to(pool, 0, WRS);
	expect_messages(pool, 0, pool, 0, WRS);
}

TEST(the_limit_event_needs_no_poll, 0)
{
	struct end *pool = make_pool(8, NULL);
	struct ibv_srq_attr attr = { .srq_limit = 3 };

	for (uint64_t first = 0; first < 16; first += 8) {
		post_many_recvs(pool, first, 8);
		assert_ok(ibv_modify_srq(pool->attr.srq, &attr, IBV_SRQ_LIMIT));
		send_to(pool, first, 6);
		expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, pool->attr.srq);
		send_to(pool, first + 6, 2);
		expect_messages(pool, first, pool, first, 8);
		expect_no_async_event();
	}
}

TEST(a_sleeper_wakes_for_a_message_that_was_taken_in_meanwhile, MODEL)
{
	struct end *pool;

	stop_the_clock();
	pool = make_pool(8, NULL);
	post_many_recvs(pool, 0, 8);
	for (uint64_t id = 0; id < 8; id++) {
		take_cq_events(pool->recv_cq->channel);
		assert_ok(ibv_req_notify_cq(pool->recv_cq, 0));
		send_to(pool, id, 1);
		mana_sim_advance(id * 10 * NS_PER_MS);
		expect_cq_event(pool->recv_cq);
		expect_messages(pool, id, pool, id, 1);
	}
}

TEST(a_burst_never_waits_for_the_rnr_timer_of_rdma_cm, MODEL)
{
	enum {
		WRS = 600
	};
	struct end_attr attr = { .recv_wr = WRS, .slow_rnr = true };
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr granted;
	struct end *pool;

	stop_the_clock();
	set_faults("no-modify-in-rts");
	attr.srq = make_srq(WRS, 1);
	pool = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	post_many_recvs(pool, 0, WRS);
	/* An idle SRQ is looked at least often. */
	mana_sim_advance(2000 * NS_PER_MS);
	post_many(pool->peer, IBV_WR_SEND, 0, WRS);
	mana_sim_advance(300 * NS_PER_MS);
	assert_int_equal(counted("messages"), WRS);
	expect_messages(pool, 0, pool, 0, WRS);

	assert_ok(ibv_query_qp(pool->qp, &granted, IBV_QP_MIN_RNR_TIMER, &init));
	assert_int_equal(granted.min_rnr_timer, 0);
}

TEST(an_idle_srq_seldom_wakes_the_contexts_thread, MODEL)
{
	unsigned int wake_ups = 0;
	struct end *pool;

	stop_the_clock();
	pool = make_pool(8, NULL);
	post_many_recvs(pool, 0, 8);
	send_to(pool, 0, 1);
	for (uint64_t now_ns = 0, step_ns = 0; now_ns < 1000 * NS_PER_MS; now_ns += step_ns) {
		step_ns = mana_sim_advance(step_ns);
		require(step_ns != UINT64_MAX);
		wake_ups++;
	}
	assert_in_range(wake_ups, 1, 50);
	expect_messages(pool, 0, pool, 0, 1);
}
