// SPDX-License-Identifier: GPL-2.0
/* CQs that get more CQEs than they hold. The adapter overwrites the oldest, and tells nobody. */
#include "test.h"

/* The smallest ring, one page */
#define ENTRIES 64

static struct endpoint *pair_with_small_cqs(void)
{
	struct endpoint *e = PAIR(.depth = 8 * ENTRIES, .cq_entries = ENTRIES, .split_cqs = true);

	CHECK_EQ(e->recv.cq->cqe, ENTRIES);
	return e;
}

/* Returns once the adapter has written a CQE for each of @count new receives. */
static void fill_recv_cq(struct endpoint *e, u32 count)
{
	struct gdma_queue *ring = driver_cq(&e->recv)->queue.kmem;
	u32 last = ring->head + count - 1;

	send_to(e, count);
	WAIT_FOR(mana_gd_peek_cqe(ring, last));
}

static int poll_one(struct wr_log *log)
{
	struct ib_wc wc;

	return ib_poll_cq(log->cq, 1, &wc);
}

static void overflow_is_not_a_full_cq(void)
{
	struct endpoint *e = pair_with_small_cqs();

	for (int pass = 0; pass < 2; pass++) {
		fill_recv_cq(e, ENTRIES);
		EXPECT_RUN(&e->recv, pass * ENTRIES, ENTRIES, IB_WC_SUCCESS);
		CHECK_EQ(poll_one(&e->recv), 0);
	}
	CHECK_EQ(atomic_read(&e->cq_errors), 0);
}

static void check_overflow_is_reported(u32 count)
{
	struct endpoint *e = pair_with_small_cqs();

	fill_recv_cq(e, count);
	CHECK_EQ(poll_one(&e->recv), -EOVERFLOW);
	EXPECT_RUN(&e->recv, 0, count, IB_WC_WR_FLUSH_ERR);
	CHECK_EQ(poll_one(&e->recv), -EOVERFLOW);
	flush_workqueue(driver_dev(0)->error_wq);
	CHECK_EQ(atomic_read(&e->cq_errors), 1);
}

static void overflow_by_one_is_an_error_and_an_event(void)
{
	check_overflow_is_reported(ENTRIES + 1);
}

/* The oldest slot then has the owner bits that it had when it was empty. */
static void overflow_by_seven_passes_is_no_empty_cq(void)
{
	check_overflow_is_reported(7 * ENTRIES + 1);
}

static void overflow_is_a_missed_event(void)
{
	int flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;
	struct endpoint *e = pair_with_small_cqs();

	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 0);
	fill_recv_cq(e, ENTRIES + 1);
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 1);
	EXPECT_RUN(&e->recv, 0, ENTRIES + 1, IB_WC_WR_FLUSH_ERR);
	/* The core polls for as long as this says that there is more. */
	CHECK_EQ(ib_req_notify_cq(e->recv.cq, flags), 0);
}

/* Consumers of ib_alloc_cq() see neither the event nor what a poll returns: only WCs. */
static void overflow_fails_the_qps_of_that_cq_alone(void)
{
	struct endpoint *e = pair_with_small_cqs(), *neighbour = PAIR(.share_cqs = e);
	struct endpoint *stranger = PAIR();
	u32 held = post(neighbour, IB_WR_SEND, 8, 0);

	fill_recv_cq(e, ENTRIES + 1);
	EXPECT_RUN(&e->recv, 0, ENTRIES + 1, IB_WC_WR_FLUSH_ERR);
	EXPECT(&neighbour->send, held, IB_WC_WR_FLUSH_ERR);
	check_send_works(stranger);

	/* Nothing that it went on to do could complete. */
	CHECK_EQ(qp_move(e->qp, IB_QPS_RESET), 0);
	CHECK_EQ(qp_move(e->qp, IB_QPS_INIT), -EOVERFLOW);
}

static void overflow_wakes_the_poller_and_can_be_drained(void)
{
	struct endpoint *e = pair_with_small_cqs();
	u32 count = 2 * ENTRIES;

	/* Hold back the event, so that the poller starts too late. */
	WRITE_ONCE(driver_cq(&e->recv)->queue.kmem->cq.callback, NULL);
	fill_recv_cq(e, count);
	e->recv.cq->comp_handler(e->recv.cq, e->recv.cq->cq_context);

	EXPECT_RUN(&e->recv, 0, count, IB_WC_WR_FLUSH_ERR);
	post_recvs(e, 1);
	ib_drain_qp(e->qp);
	CHECK_EQ(READ_ONCE(e->recv.completed), count + 1);
}

const struct test_case overflow_cases[] = {
	CASE(overflow_is_not_a_full_cq, POLL_MANUAL),
	CASE(overflow_by_seven_passes_is_no_empty_cq, POLL_MANUAL),
	CASE(overflow_by_one_is_an_error_and_an_event, POLL_MANUAL),
	CASE(overflow_is_a_missed_event, POLL_MANUAL),
	CASE(overflow_fails_the_qps_of_that_cq_alone, POLL_DIRECT),
	CASE(overflow_wakes_the_poller_and_can_be_drained, POLL_ASYNC),
	{},
};
