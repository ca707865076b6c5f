// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A thread that is cancelled in a drain leaves no lock held, and loses nothing. */
#include <unistd.h>

#include "double.h"

/* A lock that stays held would hang the test. */
#define PATIENCE_SECONDS 60

static struct ibv_drain *drain;
static void (*body)(void);
static struct ibv_drain_attr plain;

static void *run_body_until_cancelled(void *unused)
{
	pthread_cancel(pthread_self());
	body();
	pthread_testcancel();
	return NULL;
}

/* Runs @function in a thread for which a cancellation is pending. */
static void cancel_in(void (*function)(void))
{
	pthread_t thread;
	void *result;

	alarm(PATIENCE_SECONDS);
	body = function;
	assert_int_equal(pthread_create(&thread, NULL, run_body_until_cancelled, NULL), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, PTHREAD_CANCELED);
}

static void finish_by_feeding(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(cq, 1, &wc);
	while (ibv_drain_feed_cq(drain, cq, &wc, count) == EINPROGRESS);
	assert_int_equal(ibv_drain_status(drain), 0);
	ibv_drain_end(drain);
}

static void wait_for_ever(void)
{
	ibv_drain_wait(drain, -1);
}

static void the_handle_outlives_a_cancelled_wait(void **state)
{
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_SQ, NULL);
	cancel_in(wait_for_ever);
	finish_by_feeding(fake.qp.send_cq);
}

static void ask_for_status(void)
{
	ibv_drain_status(drain);
}

static void a_verb_under_the_handles_lock_is_not_cancelled(void **state)
{
	struct ibv_wc wc;

	fake.late_post = LATE_FLUSHED_BY_MODIFY;
	fake_load(0, DEPTH);
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_RQ, NULL);
	/* This makes room for the marker, which is followed by a modify. */
	assert_int_equal(ibv_poll_cq(fake.qp.recv_cq, 1, &wc), 0);
	cancel_in(ask_for_status);
	assert_int_equal(fake.rq.markers, 1);
	finish_by_feeding(fake.qp.recv_cq);
}

static void begin(void)
{
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_SQ, NULL);
}

static void beginning_is_not_cancelled(void **state)
{
	drain = NULL;
	cancel_in(begin);
	assert_non_null(drain);
	finish_by_feeding(fake.qp.send_cq);
}

static void on_wc_with_cancellation_point(const struct ibv_wc *wc, void *context)
{
	pthread_testcancel();
	plain.on_wc(wc, context);
}

static void on_event_with_cancellation_point(const struct ibv_async_event *event, void *context)
{
	pthread_testcancel();
	plain.on_async_event(event, context);
}

static void drain_for_ever(void)
{
	attr.timeout_ms = -1;
	ibv_drain_qp(&fake.qp, &attr);
}

/* The teardown checks that no event is left unacknowledged. */
static void a_cancelled_call_has_handed_over_all_that_it_read(void **state)
{
	fake.qp.srq = &fake.srq;
	fake_load(5, 0);
	for (int i = 0; i < 3; i++)
		fake_complete(&fake.sq);
	fake_raise(IBV_EVENT_PORT_ERR, NULL);
	fake.stalled = true;
	plain = attr;
	attr.on_wc = on_wc_with_cancellation_point;
	attr.on_async_event = on_event_with_cancellation_point;
	cancel_in(drain_for_ever);
	expect_delivered(3, 0);
	assert_int_equal(delivered.event_count, 1);

	fake.stalled = false;
	assert_int_equal(ibv_drain_qp(&fake.qp, &plain), 0);
	expect_delivered(5, 0);
}

static void a_cancelled_call_destroys_its_address_handle(void **state)
{
	fake.qp.qp_type = IBV_QPT_UD;
	fake.stalled = true;
	cancel_in(drain_for_ever);
	assert_int_equal(fake.sq.markers, 1);
	assert_int_equal(fake.address_handles, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(a_cancelled_call_has_handed_over_all_that_it_read),
		FAKE_TEST(a_cancelled_call_destroys_its_address_handle),
		FAKE_TEST(beginning_is_not_cancelled),
		FAKE_TEST(the_handle_outlives_a_cancelled_wait),
		FAKE_TEST(a_verb_under_the_handles_lock_is_not_cancelled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
