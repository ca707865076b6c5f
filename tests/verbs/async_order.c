// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destroying an object withdraws its unread async events, and leaves the others as they were. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <pthread.h>

/* More events than a socket holds. */
#define QPS 400

static struct end *ends[2 * QPS];

/* Each has an unread Last WQE Reached. */
static void fail_members(void)
{
	struct end_attr attr = { .srq = make_srq(4, 1), .send_wr = 1, .buffer_bytes = SLOT_BYTES };

	attr.send_cq = attr.recv_cq = make_cq(64, NULL);
	FOR_EACH(end, ends) {
		*end = make_end(&attr);
		move(*end, IBV_QPS_INIT);
		move(*end, IBV_QPS_ERR);
	}
}

TEST(the_events_of_destroyed_qps_are_withdrawn_and_the_rest_keep_their_order, MODEL)
{
	fail_members();
	for (int i = 0; i < 2 * QPS; i += 2)
		destroy(ends[i]->qp);
	for (int i = 1; i < 2 * QPS - 1; i += 2)
		expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, ends[i]->qp);
	destroy(ends[2 * QPS - 1]->qp);
	assert_false(readable(dut.context->async_fd));
}

static void *destroy_first_half(void *unused)
{
	for (int i = 0; i < QPS; i++)
		destroy(ends[i]->qp);
	return NULL;
}

TEST(a_reader_sees_nothing_of_another_threads_destroys, MODEL)
{
	pthread_t thread;

	fail_members();
	for (int i = 0; i < QPS; i++)
		expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, ends[i]->qp);
	assert_ok(fcntl(dut.context->async_fd, F_SETFL, O_NONBLOCK));
	assert_ok(pthread_create(&thread, NULL, destroy_first_half, NULL));
	for (int i = QPS; i < 2 * QPS; i++) {
		struct ibv_async_event event;

		assert_ok(ibv_get_async_event(dut.context, &event));
		assert_ptr_equal(event.element.qp, ends[i]->qp);
		ibv_ack_async_event(&event);
	}
	pthread_join(thread, NULL);
}
