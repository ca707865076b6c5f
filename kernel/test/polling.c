// SPDX-License-Identifier: GPL-2.0
/* Polling and arming: CQEs that cover many WRs, events, and CQEs that outlive their QP. */
#include "test.h"

#define MISSED_EVENTS (IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS)

/*
 * Leaves one CQE in the ring that covers @count signaled WRITEs and then an unsignaled READ, and
 * returns the number of the first. The adapter reports nothing more until its last CQE is polled.
 */
static u32 complete_together(struct endpoint *e, u32 count)
{
	u32 opener = post(e, IB_WR_RDMA_WRITE, 0, IB_SEND_SIGNALED);

	wait_for_cqes(&e->send, 1);
	for (u32 i = 0; i < count; i++)
		post(e, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);
	wait_for_acks(e);
	EXPECT(&e->send, opener, IB_WC_SUCCESS);
	wait_for_cqes(&e->send, 1);
	return opener + 1;
}

static void trap08_full_array_still_rearms(void)
{
	struct endpoint *e = PAIR();

	EXPECT(&e->send, complete_together(e, 1), IB_WC_SUCCESS);

	/* Without a further poll, the next WR must get a CQE. */
	post(e, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);
	wait_for_cqes(&e->send, 1);
	EXPECT(&e->send, e->send.posted - 1, IB_WC_SUCCESS);
}

static void trap10_arming_reports_a_half_consumed_cqe(void)
{
	struct endpoint *e = PAIR();
	u32 first = complete_together(e, 8);

	EXPECT(&e->send, first, IB_WC_SUCCESS);
	CHECK(driver_cq(&e->send)->cqe_held);
	CHECK_EQ(ib_req_notify_cq(e->send.cq, MISSED_EVENTS), 1);
	EXPECT_RUN(&e->send, first + 1, 7, IB_WC_SUCCESS);
	CHECK_EQ(ib_req_notify_cq(e->send.cq, MISSED_EVENTS), 0);
}

static void arming_without_polling_gives_each_event(void)
{
	struct endpoint *e = PAIR();

	for (int i = 1; i <= 5; i++) {
		ib_req_notify_cq(e->recv.cq, IB_CQ_NEXT_COMP);
		ib_req_notify_cq(e->recv.cq, IB_CQ_NEXT_COMP);
		send_to(e, 1);
		WAIT_FOR(atomic_read(&e->events) == i);
	}
	EXPECT_RUN(&e->recv, 0, 5, IB_WC_SUCCESS);
}

static void arming_works_after_eight_passes_of_polling(void)
{
	struct endpoint *e = PAIR();
	u32 depth = e->attr.depth;

	/* After exactly eight passes, the second arm would carry the index of the first. */
	ib_req_notify_cq(e->recv.cq, IB_CQ_NEXT_COMP);
	for (u32 done = 0; done < 8 * e->recv.cq->cqe; done += depth) {
		send_to(e, depth);
		EXPECT_RUN(&e->recv, done, depth, IB_WC_SUCCESS);
	}
	WAIT_FOR(atomic_read(&e->events) == 1);

	CHECK_EQ(ib_req_notify_cq(e->recv.cq, MISSED_EVENTS), 0);
	send_to(e, 1);
	WAIT_FOR(atomic_read(&e->events) == 2);
}

static void trap22_arming_reports_a_cqe_whose_event_is_spent(void)
{
	struct endpoint *e = PAIR();

	CHECK_EQ(ib_req_notify_cq(e->recv.cq, MISSED_EVENTS), 0);
	send_to(e, 1);
	WAIT_FOR(atomic_read(&e->events) == 1);
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, MISSED_EVENTS), 1);
}

static void trap22_flush_beside_a_completion_loses_neither(void)
{
	struct endpoint *live = PAIR();
	struct endpoint *dead = endpoint_create(0, (struct endpoint_attr){ .share_cqs = live });

	CHECK_EQ(qp_move(dead->qp, IB_QPS_ERR), 0);
	for (int round = 0; round < 200; round++) {
		u32 write = post(live, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);

		/* Slide the end of the flush's poll across the arrival of the CQE. */
		dead->recv.handler_delay_us = 2 * round;
		EXPECT(&dead->recv, post_recvs(dead, 1), IB_WC_WR_FLUSH_ERR);
		EXPECT(&live->send, write, IB_WC_SUCCESS);
	}
}

/* Leaves a held CQE for the SQ, and unread ones for the MMQ and the RQ. */
static void leave_cqes(struct endpoint *e)
{
	EXPECT(&e->send, complete_together(e, 4), IB_WC_SUCCESS);
	post(e, IB_WR_REG_MR, 0, IB_SEND_SIGNALED);
	send_to(e, 2);
	wait_for_cqes(&e->send, 3);
}

/* The new WRs have the old ones' positions, PSNs and FSN, and cannot complete yet. */
static void check_old_cqes_are_void(struct endpoint *e)
{
	u32 recv, send;

	pair_reconnect(e);
	recv = post_recvs(e, 1);
	send = post(e, IB_WR_SEND, 8, IB_SEND_SIGNALED);
	post(e, IB_WR_LOCAL_INV, 0, IB_SEND_SIGNALED | IB_SEND_FENCE);
	CHECK(log_is_idle(&e->send) && log_is_idle(&e->recv));

	post_recvs(e->peer, 1);
	EXPECT_RUN(&e->send, send, 2, IB_WC_SUCCESS);
	post_and_wait(e->peer, IB_WR_SEND, 77);
	CHECK_EQ(EXPECT(&e->recv, recv, IB_WC_SUCCESS)->byte_len, 77);
}

static void trap13_reset_voids_old_cqes(void)
{
	struct endpoint *e = PAIR();

	leave_cqes(e);
	check_old_cqes_are_void(e);
}

static void trap13_destroy_voids_old_cqes(void)
{
	struct ib_qp_init_attr init;
	struct endpoint *e;
	u32 qpn;

	test_fault(0, "reuse-ids");
	e = PAIR();
	leave_cqes(e);

	qpn = e->qp->qp_num;
	init = endpoint_qp_attr(e);
	endpoint_destroy_qp(e);
	e->qp = CHECK_PTR(ib_create_qp(e->pd, &init));
	CHECK_EQ(e->qp->qp_num, qpn);
	check_old_cqes_are_void(e);
}

static void trap13_reset_spares_other_qps(void)
{
	struct endpoint *other = PAIR();
	struct endpoint *e = PAIR(.share_cqs = other);

	send_to(e, 1);
	send_to(other, 1);
	send_to(e, 1);
	wait_for_cqes(&e->recv, 3);
	CHECK_EQ(qp_move(e->qp, IB_QPS_RESET), 0);
	EXPECT(&other->recv, 0, IB_WC_SUCCESS);
	CHECK(log_is_idle(&e->recv));
}

static int poll_slowly(void *cq)
{
	while (!kthread_should_stop()) {
		ib_process_cq_direct(cq, 1);
		usleep_range(20, 20 + get_random_u32_below(300));
	}
	return 0;
}

static void trap14_reset_races_with_polling(void)
{
	struct endpoint *e = PAIR();

	for (int round = 0; round < 20; round++) {
		u32 next = e->recv.posted;
		struct task_struct *poller;
		int err;

		send_to(e, e->attr.depth);
		poller = CHECK_PTR(kthread_run(poll_slowly, e->recv.cq, "mana_ib_poller"));
		err = qp_move(e->qp, IB_QPS_ERR) ?: qp_move(e->qp, IB_QPS_RESET);
		kthread_stop(poller);
		CHECK_EQ(err, 0);

		/* All had arrived, so each is either reported as such or dropped by the reset. */
		while (!log_is_idle(&e->recv))
			EXPECT(&e->recv, next++, IB_WC_SUCCESS);
		pair_reconnect(e);
	}
	check_send_works(e->peer);
}

const struct test_case polling_cases[] = {
	CASE(arming_without_polling_gives_each_event, POLL_MANUAL),
	CASE(arming_works_after_eight_passes_of_polling, POLL_MANUAL),
	CASE(trap08_full_array_still_rearms, POLL_DIRECT),
	CASE(trap10_arming_reports_a_half_consumed_cqe, POLL_MANUAL),
	CASE(trap13_reset_voids_old_cqes, POLL_DIRECT),
	CASE(trap13_destroy_voids_old_cqes, POLL_DIRECT),
	CASE(trap13_reset_spares_other_qps, POLL_DIRECT),
	CASE(trap14_reset_races_with_polling, POLL_DIRECT),
	CASE(trap22_arming_reports_a_cqe_whose_event_is_spent, POLL_MANUAL),
	CASE(trap22_flush_beside_a_completion_loses_neither, POLL_SOFTIRQ),
	{},
};
