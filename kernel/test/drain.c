// SPDX-License-Identifier: GPL-2.0
/*
 * Flushing and draining. The "drain_" cases run on the driver's callbacks and, with modules built
 * before patch 12, on the core's drain. The "callbacks_" cases are what the core cannot do.
 */
#include "test.h"

/* Posts @count WRs on each of the SQ, the MMQ and the RQ, none of which can complete. */
static void post_stuck(struct endpoint *e, u32 count)
{
	post_recvs(e, count);
	for (u32 i = 0; i < count; i++) {
		post(e, i % 2 ? IB_WR_RDMA_READ : IB_WR_SEND, 8, i % 3 ? 0 : IB_SEND_SIGNALED);
		post(e, i % 2 ? IB_WR_LOCAL_INV : IB_WR_REG_MR, 0, IB_SEND_FENCE);
	}
}

/* Checks that every WR has had its handler run already, in order and as a flush. */
static void check_flushed(struct wr_log *log, u32 first)
{
	u32 count = log->posted - first;

	CHECK_EQ(READ_ONCE(log->completed) - log->taken, count);
	EXPECT_RUN(log, first, count, IB_WC_WR_FLUSH_ERR);
}

static void drain_and_check(struct endpoint *e, u32 first_send, u32 first_recv)
{
	ib_drain_qp(e->qp);
	check_flushed(&e->send, first_send);
	check_flushed(&e->recv, first_recv);
}

static void drain_flushes_all_three_queues(void)
{
	for (int split = 0; split < 2; split++) {
		/* More than a soft-IRQ poll takes in one go. */
		struct endpoint *e = PAIR(.depth = 151, .split_cqs = split);

		post_stuck(e, 150);
		drain_and_check(e, 0, 0);
		drain_and_check(e, e->send.posted, e->recv.posted);
	}
}

static void drain_one_side_at_a_time(void)
{
	struct endpoint *e = PAIR(.split_cqs = true);

	post_stuck(e, 4);
	ib_drain_rq(e->qp);
	check_flushed(&e->recv, 0);
	ib_drain_sq(e->qp);
	check_flushed(&e->send, 0);
}

static void drain_reports_what_had_completed(void)
{
	struct endpoint *e = PAIR();
	u32 first = post_recvs(e, 5);

	for (int i = 0; i < 3; i++)
		post_and_wait(e->peer, IB_WR_SEND, 8);
	ib_drain_qp(e->qp);
	EXPECT_RUN(&e->recv, first, 3, IB_WC_SUCCESS);
	check_flushed(&e->recv, first + 3);
}

static void drain_under_traffic_accounts_for_every_wr(void)
{
	struct endpoint *e = PAIR(.depth = 65, .signal_all = true);

	for (int round = 0; round < 5; round++) {
		u32 first = e->send.posted;
		bool flushing = false;

		for (int i = 0; i < 64; i++)
			post(e, i % 4 ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ, BUFFER_BYTES, 0);
		ib_drain_qp(e->qp);

		CHECK_EQ(e->send.completed - e->send.taken, 64);
		for (u32 i = 0; i < 64; i++) {
			const struct ib_wc *wc = next_wc(&e->send);

			flushing |= wc->status != IB_WC_SUCCESS;
			CHECK_EQ(wc_number(wc), first + i);
			CHECK_EQ(wc->status, flushing ? IB_WC_WR_FLUSH_ERR : IB_WC_SUCCESS);
		}
		pair_reconnect(e);
	}
}

static void drain_of_a_qp_never_connected(void)
{
	struct endpoint *e = endpoint_create(0, (struct endpoint_attr){});
	struct send_wr wr;

	wr_init(e, &wr, IB_WR_SEND, 8, 0);
	CHECK_EQ(ib_post_send(e->qp, &wr.wr, NULL), -EINVAL);
	ib_drain_qp(e->qp);

	/* It has no MTU and no PSN. */
	e->peer = e;
	post_stuck(e, 3);
	drain_and_check(e, 1, 0);
}

static void drain_spares_a_qp_on_the_same_cq(void)
{
	struct endpoint *live = PAIR();
	struct endpoint *e = PAIR(.share_cqs = live);
	u32 held = post(live, IB_WR_SEND, 8, IB_SEND_SIGNALED);

	post_stuck(e, 4);
	drain_and_check(e, 0, 0);
	post_recvs(live->peer, 1);
	EXPECT(&live->send, held, IB_WC_SUCCESS);
	check_received(live->peer, 8);
}

/* On a direct CQ this is trap 3 as well: the core warns if its handler is called. */
static void drain_trap01_trap03_post_in_error_wakes_the_poller(void)
{
	struct endpoint *e = PAIR(.split_cqs = true);

	CHECK_EQ(qp_move(e->qp, IB_QPS_ERR), 0);
	/* Let the polls that this caused come to an end. */
	msleep(20);
	EXPECT(&e->send, post(e, IB_WR_SEND, 8, 0), IB_WC_WR_FLUSH_ERR);
	EXPECT(&e->recv, post_recvs(e, 1), IB_WC_WR_FLUSH_ERR);
	msleep(20);
	EXPECT(&e->send, post(e, IB_WR_LOCAL_INV, 0, 0), IB_WC_WR_FLUSH_ERR);
}

static void drain_trap02_arming_reports_pending_flushes(void)
{
	struct endpoint *e = PAIR();
	int flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;

	CHECK_EQ(qp_move(e->qp, IB_QPS_ERR), 0);
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 0);
	post_recvs(e, 1);
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 1);
	EXPECT(&e->recv, 0, IB_WC_WR_FLUSH_ERR);
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 0);
}

static void drain_trap02_behind_a_slow_handler(void)
{
	struct endpoint *e = PAIR();

	CHECK_EQ(qp_move(e->qp, IB_QPS_ERR), 0);
	for (int round = 0; round < 50; round++) {
		/* The marker arrives while the poll for this WR is in its handler, or ending. */
		e->recv.handler_delay_us = 20 * round;
		drain_and_check(e, 0, post_recvs(e, 1));
	}
}

static void drain_trap06_marker_is_no_ud_wr(void)
{
	struct endpoint *e = PAIR(.type = IB_QPT_UD);
	/* The core's marker, which has no address handle. */
	struct ib_rdma_wr marker = { .wr.opcode = IB_WR_RDMA_WRITE };

	post_recvs(e, 2);
	ib_drain_rq(e->qp);
	check_flushed(&e->recv, 0);
	CHECK_EQ(ib_post_send(e->qp, &marker.wr, NULL), -EOPNOTSUPP);
}

static void callbacks_drain_full_queues(void)
{
	struct endpoint *e = PAIR();

	post_stuck(e, e->attr.depth);
	drain_and_check(e, 0, 0);
}

static void callbacks_drain_a_ud_qp(void)
{
	struct endpoint *e = PAIR(.type = IB_QPT_UD);
	struct send_wr wr;

	/* Being unsignaled, it stays on the queue even once it is sent. */
	wr_init(e, &wr, IB_WR_SEND, 8, 0);
	wr.ud.ah = ah_create(0, e->pd);
	wr.ud.remote_qpn = e->peer->qp->qp_num;
	post_wr(e, &wr);
	post_recvs(e, 2);
	drain_and_check(e, 0, 0);
}

static void callbacks_drain_when_commands_fail(void)
{
	struct endpoint *e = PAIR();

	post_recvs(e, 2);
	test_fault(0, "refuse=modify-qp");
	drain_and_check(e, 0, 0);
}

const struct test_case drain_cases[] = {
	CASE(drain_flushes_all_three_queues, POLL_EACH),
	CASE(drain_one_side_at_a_time, POLL_EACH),
	CASE(drain_reports_what_had_completed, POLL_EACH),
	CASE(drain_under_traffic_accounts_for_every_wr, POLL_EACH),
	CASE(drain_of_a_qp_never_connected, POLL_EACH),
	CASE(drain_spares_a_qp_on_the_same_cq, POLL_EACH),
	CASE(drain_trap01_trap03_post_in_error_wakes_the_poller, POLL_EACH),
	CASE(drain_trap02_arming_reports_pending_flushes, POLL_MANUAL),
	CASE(drain_trap02_behind_a_slow_handler, POLL_ASYNC),
	CASE(drain_trap06_marker_is_no_ud_wr, POLL_DIRECT),
	CASE(callbacks_drain_full_queues, POLL_EACH),
	CASE(callbacks_drain_a_ud_qp, POLL_EACH),
	CASE(callbacks_drain_when_commands_fail, POLL_EACH),
	{},
};
