// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program whose main thread ends with pthread_exit(), while it has devices open. */
#include "tests/support/support.h"
#include "tests/verbs/forked.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* Longer than the provider takes to notice that the main thread has gone. */
#define OUTLIVE_MAIN_US 1500000

static struct ibv_context *contexts[2];
static atomic_bool work_done;

static void close_contexts_at_exit(void)
{
	FOR_EACH(context, contexts)
		assert_ok(ibv_close_device(*context));
	_exit(!work_done);
}

/* Only the context's thread can pass this event on, so that thread must still be there. */
static void *outlive_main(void *unused)
{
	struct ibv_async_event event;

	usleep(OUTLIVE_MAIN_US);
	mana_sim_remove_device();
	assert_ok(ibv_get_async_event(contexts[0], &event));
	work_done = event.event_type == IBV_EVENT_DEVICE_FATAL;
	return NULL;
}

/* A UD QP brings a second thread of the provider's. */
static void make_ud_qp(struct ibv_context *context)
{
	struct ibv_cq *cq = own(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };

	own(ibv_create_qp(own(ibv_alloc_pd(context)), &init));
}

static void end_main_thread_first(void)
{
	pthread_t thread;

	FOR_EACH(context, contexts) {
		*context = open_context();
		require(*context);
	}
	make_ud_qp(contexts[1]);
	assert_ok(atexit(close_contexts_at_exit));
	assert_ok(pthread_create(&thread, NULL, outlive_main, NULL));
	pthread_exit(NULL);
}

TEST(the_process_exits_when_the_programs_last_thread_does_and_no_sooner, MODEL)
{
	run_forked(end_main_thread_first);
}
