// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The caller-owned handle on the verbs double. */
#include <sched.h>

#include "double.h"

#define BOTH (IBV_DRAIN_SQ | IBV_DRAIN_RQ)

/* One turn of a program's event loop. */
static int poll_and_feed(struct ibv_drain *drain, struct ibv_cq *cq)
{
	struct ibv_wc wc[8];
	int count = ibv_poll_cq(cq, 8, wc);

	for (int i = 0; i < count; i++)
		if (!ibv_drain_is_marker(&wc[i]))
			attr.on_wc(&wc[i], attr.context);
	return ibv_drain_feed_cq(drain, cq, wc, count);
}

static void *poll_until_finished(void *drain)
{
	while (poll_and_feed(drain, fake.qp.send_cq) == EINPROGRESS &&
	       poll_and_feed(drain, fake.qp.recv_cq) == EINPROGRESS)
		sched_yield();
	return NULL;
}

static void feeding_retries_a_marker_that_met_a_full_queue(void **state)
{
	struct ibv_drain *drain;

	fake_load(DEPTH, DEPTH);
	drain = ibv_drain_begin(&fake.qp, BOTH, NULL);
	assert_int_equal(fake.state, IBV_QPS_ERR);
	assert_int_equal(ibv_drain_status(drain), EINPROGRESS);
	assert_int_equal(fake.polls + fake.sq.markers + fake.rq.markers, 0);
	poll_until_finished(drain);
	assert_int_equal(ibv_drain_status(drain), 0);
	expect_delivered(DEPTH, DEPTH);
	ibv_drain_end(drain);
}

static void one_thread_waits_while_another_feeds(void **state)
{
	struct ibv_drain *drain;
	pthread_t poller;

	fake_load(DEPTH, 9);
	drain = ibv_drain_begin(&fake.qp, BOTH, NULL);
	assert_int_equal(ibv_drain_wait(drain, 1), ETIMEDOUT);
	assert_int_equal(pthread_create(&poller, NULL, poll_until_finished, drain), 0);
	assert_int_equal(ibv_drain_wait(drain, -1), 0);
	expect_delivered(DEPTH, 9);
	pthread_join(poller, NULL);
	ibv_drain_end(drain);
}

static void a_marker_counts_only_for_its_own_qp(void **state)
{
	struct ibv_drain *drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_SQ, NULL);
	struct ibv_wc wc = { .wr_id = fake.last_send.wr_id, .qp_num = OTHER_QP_NUM };

	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.send_cq, &wc, 1), EINPROGRESS);
	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.send_cq, &wc, -1), EINVAL);
	wc.qp_num = OUR_QP_NUM;
	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.send_cq, &wc, 1), 0);
	ibv_drain_end(drain);
}

static void a_marker_is_recognised_after_its_drain_has_ended(void **state)
{
	struct ibv_wc wc;

	ibv_drain_end(ibv_drain_begin(&fake.qp, IBV_DRAIN_RQ, NULL));
	while (!ibv_poll_cq(fake.qp.recv_cq, 1, &wc))
		;
	assert_true(ibv_drain_is_marker(&wc));
	assert_false(ibv_drain_is_marker(&(struct ibv_wc){ .wr_id = 0 }));
	assert_false(ibv_drain_is_marker(&(struct ibv_wc){ .wr_id = UINT64_MAX }));
}

static void only_the_receive_cq_found_empty_after_the_event_counts(void **state)
{
	struct ibv_async_event event = { .event_type = IBV_EVENT_QP_LAST_WQE_REACHED,
					 .element.qp = &fake.qp };
	struct ibv_drain *drain;

	fake.qp.srq = &fake.srq;
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_RQ, NULL);
	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.recv_cq, NULL, 0), EINPROGRESS);
	assert_int_equal(ibv_drain_feed_event(drain, &event), EINPROGRESS);
	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.send_cq, NULL, 0), EINPROGRESS);
	assert_int_equal(ibv_drain_feed_cq(drain, fake.qp.recv_cq, NULL, 0), 0);
	ibv_drain_end(drain);
}

static void a_refusal_on_retry_is_final(void **state)
{
	struct ibv_drain *drain;

	fake_load(DEPTH, 0);
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_SQ, NULL);
	fake.late_post = LATE_REFUSED;
	assert_int_equal(ibv_drain_wait(drain, 0), EINVAL);
	fake.late_post = LATE_FLUSHED;
	assert_int_equal(poll_and_feed(drain, fake.qp.send_cq), EINVAL);
	ibv_drain_end(drain);
}

static void a_failed_begin_sets_errno(void **state)
{
	assert_null(ibv_drain_begin(&fake.qp, 0, NULL));
	assert_int_equal(errno, EINVAL);
	assert_null(ibv_drain_begin(&fake.qp, 1 << 2, NULL));
	assert_int_equal(fake.state, IBV_QPS_RTS);
	fake.qp.qp_type = IBV_QPT_UD;
	fake.late_post = LATE_REFUSED;
	errno = 0;
	assert_null(ibv_drain_begin(&fake.qp, BOTH, NULL));
	assert_int_equal(errno, EINVAL);
	ibv_drain_end(NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(feeding_retries_a_marker_that_met_a_full_queue),
		FAKE_TEST(one_thread_waits_while_another_feeds),
		FAKE_TEST(a_marker_counts_only_for_its_own_qp),
		FAKE_TEST(a_marker_is_recognised_after_its_drain_has_ended),
		FAKE_TEST(only_the_receive_cq_found_empty_after_the_event_counts),
		FAKE_TEST(a_refusal_on_retry_is_final),
		FAKE_TEST(a_failed_begin_sets_errno),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
