// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The blocking calls on the verbs double, for a QP on an SRQ. */
#include <sys/socket.h>
#include <unistd.h>

#include "double.h"

static void load_srq(unsigned int taken)
{
	fake.qp.srq = &fake.srq;
	fake_load(2, taken);
}

/* Reads the next event as the program would. */
static enum ibv_event_type take_event(void)
{
	struct ibv_async_event event;

	assert_int_equal(ibv_get_async_event(&fake.context, &event), 0);
	ibv_ack_async_event(&event);
	return event.event_type;
}

static void the_cq_is_emptied_after_the_event(void **state)
{
	load_srq(DEPTH);
	assert_int_equal(ibv_drain_rq(&fake.qp, &attr), 0);
	expect_delivered(0, DEPTH);
	assert_int_equal(delivered.event_count, 1);
	assert_int_equal(delivered.events[0].event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void other_events_are_handed_on_and_end_nothing(void **state)
{
	load_srq(3);
	fake_raise(IBV_EVENT_PORT_ERR, NULL);
	fake_raise(IBV_EVENT_QP_LAST_WQE_REACHED, &fake.other_qp);
	fake_raise(IBV_EVENT_QP_FATAL, &fake.qp);
	fake.stalled = true;
	attr.timeout_ms = 20;
	while (delivered.event_count < 3)
		assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ETIMEDOUT);
	/* The QP is now in ERR with an event acknowledged, as it would be after a whole drain. */
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ETIMEDOUT);
	assert_int_equal(delivered.events[0].event_type, IBV_EVENT_PORT_ERR);
	assert_ptr_equal(delivered.events[1].element.qp, &fake.other_qp);
	assert_int_equal(delivered.events[2].event_type, IBV_EVENT_QP_FATAL);

	fake.stalled = false;
	attr.timeout_ms = 0;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, 3);
	assert_int_equal(delivered.event_count, 4);
}

static void events_behind_ours_stay_in_the_stream(void **state)
{
	load_srq(0);
	fake.last_wqe_raised = true;
	fake_raise(IBV_EVENT_QP_LAST_WQE_REACHED, &fake.qp);
	fake_raise(IBV_EVENT_PORT_ERR, NULL);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	assert_int_equal(take_event(), IBV_EVENT_PORT_ERR);
}

static void the_send_queue_needs_no_event(void **state)
{
	load_srq(0);
	assert_int_equal(ibv_drain_sq(&fake.qp, &attr), 0);
	assert_int_equal(take_event(), IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void an_event_read_before_the_call_can_be_declared(void **state)
{
	struct ibv_wc none;

	load_srq(5);
	fake_set_state(IBV_QPS_ERR);
	assert_int_equal(ibv_poll_cq(fake.qp.recv_cq, 1, &none), 0);
	assert_int_equal(take_event(), IBV_EVENT_QP_LAST_WQE_REACHED);
	fake_raise(IBV_EVENT_PORT_ERR, NULL);
	attr.flags = IBV_DRAIN_LAST_WQE_SEEN;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, 5);
	assert_int_equal(delivered.event_count, 0);
}

static void a_second_call_needs_no_flag(void **state)
{
	load_srq(5);
	attr.on_async_event = NULL;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, 5);
	/* With no send marker to vouch for the device, the call says that it cannot tell. */
	assert_int_equal(ibv_drain_rq(&fake.qp, &attr), EALREADY);
}

static void an_event_that_never_came_is_not_assumed(void **state)
{
	load_srq(5);
	fake_set_state(IBV_QPS_ERR);
	fake.stalled = true;
	attr.timeout_ms = 20;
	assert_int_equal(ibv_drain_rq(&fake.qp, &attr), ETIMEDOUT);
}

static void a_cq_that_never_empties_is_polled_to_its_capacity(void **state)
{
	load_srq(DEPTH);
	fake.other_qp_floods = true;
	assert_int_equal(ibv_drain_rq(&fake.qp, &attr), 0);
	expect_delivered(0, DEPTH);
	assert_int_equal(delivered.others + DEPTH, fake.recv_cq.taken);
}

static void the_end_of_the_event_stream_is_an_error(void **state)
{
	load_srq(1);
	fake.stalled = true;
	shutdown(fake.event_writer, SHUT_WR);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EIO);
}

static void the_end_of_the_stream_is_no_error_if_the_event_was_read(void **state)
{
	struct ibv_wc none;

	load_srq(5);
	fake_set_state(IBV_QPS_ERR);
	assert_int_equal(ibv_poll_cq(fake.qp.recv_cq, 1, &none), 0);
	assert_int_equal(take_event(), IBV_EVENT_QP_LAST_WQE_REACHED);
	shutdown(fake.event_writer, SHUT_WR);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, 5);
}

static int feed_one(struct ibv_drain *drain, uint32_t qp_num)
{
	return ibv_drain_feed_cq(drain, fake.qp.recv_cq, &(struct ibv_wc){ .qp_num = qp_num }, 1);
}

static void a_cq_may_yield_more_than_its_size_when_the_srq_is_larger(void **state)
{
	struct ibv_drain *drain;

	fake.qp.srq = &fake.srq;
	fake.srq_wrs = 1000;
	attr.flags = IBV_DRAIN_LAST_WQE_SEEN;
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_RQ, &attr);
	for (int run = 0; run < 3; run++) {
		assert_int_equal(feed_one(drain, OUR_QP_NUM), EINPROGRESS);
		for (uint32_t i = 1; i < CQ_DEPTH + fake.srq_wrs; i++)
			assert_int_equal(feed_one(drain, OTHER_QP_NUM), EINPROGRESS);
	}
	assert_int_equal(feed_one(drain, OTHER_QP_NUM), 0);
	ibv_drain_end(drain);
}

#define SLOW_REFILLS 6

/* Each refill lets one waiting message through. The last is ours, and the event follows it. */
static void refill_slowly(const struct ibv_wc *wc, void *context)
{
	if (wc->qp_num == OUR_QP_NUM) {
		delivered.recvs++;
		return;
	}
	usleep(400000);
	if (++delivered.others < SLOW_REFILLS) {
		fake_complete_other(fake.qp.recv_cq, 1);
		return;
	}
	fake.rq.flushable = fake.rq.posted;
	fake.last_wqe_raised = false;
}

static void a_slow_callback_is_not_taken_for_silence(void **state)
{
	fake.qp.srq = &fake.srq;
	fake_load(0, 1);
	fake.rq.flushable = 0;
	fake.last_wqe_raised = true;
	fake_set_state(IBV_QPS_ERR);
	fake_raise(IBV_EVENT_QP_FATAL, &fake.qp);
	assert_int_equal(take_event(), IBV_EVENT_QP_FATAL);

	/* A CQ of one makes each completion a round of the drain. */
	fake.recv_cq.cq.cqe = 1;
	fake_complete_other(fake.qp.recv_cq, 1);
	attr.on_wc = refill_slowly;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(0, 1);
	assert_int_equal(delivered.event_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(the_cq_is_emptied_after_the_event),
		FAKE_TEST(other_events_are_handed_on_and_end_nothing),
		FAKE_TEST(events_behind_ours_stay_in_the_stream),
		FAKE_TEST(the_send_queue_needs_no_event),
		FAKE_TEST(an_event_read_before_the_call_can_be_declared),
		FAKE_TEST(a_second_call_needs_no_flag),
		FAKE_TEST(an_event_that_never_came_is_not_assumed),
		FAKE_TEST(a_cq_that_never_empties_is_polled_to_its_capacity),
		FAKE_TEST(the_end_of_the_event_stream_is_an_error),
		FAKE_TEST(the_end_of_the_stream_is_no_error_if_the_event_was_read),
		FAKE_TEST(a_cq_may_yield_more_than_its_size_when_the_srq_is_larger),
		FAKE_TEST(a_slow_callback_is_not_taken_for_silence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
