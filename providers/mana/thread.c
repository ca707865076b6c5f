// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's thread, which passes on the kernel's async events and runs the timers. */
#include "thread.h"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/last_thread.h"
#include "core/control.h"
#include "qp/control/kernel_events.h"

/* The thread wakes at least this often, to see whether the program has ended. */
#define LONGEST_SLEEP_MS 1000

struct thread_start {
	struct mana_context *ctx;
	sem_t running;
};

static void sleep_unlocked(struct mana_context *ctx, int timeout_ms)
{
	struct pollfd fds[] = {
		{ ctx->thread_kick_fd, POLLIN, 0 },
		{ ctx->device_gone ? -1 : ctx->kernel_events_fd, POLLIN, 0 },
		{ ctx->events.count ? ctx->events.writer : -1, POLLOUT, 0 },
	};
	eventfd_t kicks;

	mana_control_unlock_and_run_deferred(ctx);
	poll(fds, ARRAY_SIZE(fds),
	     timeout_ms < 0 ? LONGEST_SLEEP_MS : MIN(timeout_ms, LONGEST_SLEEP_MS));
	mana_control_lock(ctx);
	if (fds[0].revents)
		eventfd_read(ctx->thread_kick_fd, &kicks);
}

/* Looks at most once a second, however often the thread wakes. */
static bool program_has_ended(time_t *last_look)
{
	time_t now = time(NULL);

	if (now == *last_look)
		return false;
	*last_look = now;
	return mana_only_own_threads_remain();
}

static void *run_thread(void *arg)
{
	struct thread_start *start = arg;
	struct mana_context *ctx = start->ctx;
	time_t last_look = time(NULL);

	mana_own_thread_began();
	sem_post(&start->running);
	mana_control_lock(ctx);
	while (!ctx->closing && !program_has_ended(&last_look)) {
		sleep_unlocked(ctx, mana_timers_run(ctx));
		mana_kernel_events_read(ctx);
		event_stream_push(&ctx->events);
		if (ctx->device_gone && !ctx->events.count)
			event_stream_close(&ctx->events);
	}
	mana_control_unlock_and_run_deferred(ctx);
	mana_own_thread_ended();
	return NULL;
}

static int start_thread(struct mana_context *ctx)
{
	struct thread_start start = { .ctx = ctx };
	sigset_t all, old;
	int err;

	sem_init(&start.running, 0, 0);
	/* The application's signals are not for our thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&ctx->thread, NULL, run_thread, &start);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return err;
	pthread_setname_np(ctx->thread, "mana-events");
	/*
	 * A thread that is still starting can hold locks of the runtime, AddressSanitizer's among
	 * them, which a fork just after the open would leave locked in the child.
	 */
	while (sem_wait(&start.running))
		;
	return 0;
}

/* Comes before any object: the kernel ties each to the context's first event file. */
int mana_thread_start(struct mana_context *ctx)
{
	struct ib_uverbs_attr attrs[] = { uverbs_object(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
							0) };
	int err;

	err = uverbs_method(&ctx->kernel, UVERBS_OBJECT_ASYNC_EVENT,
			    UVERBS_METHOD_ASYNC_EVENT_ALLOC, attrs);
	if (err)
		return err;
	ctx->kernel_events_fd = attrs[0].data_s64;
	fcntl(ctx->kernel_events_fd, F_SETFL, O_NONBLOCK);

	ctx->thread_kick_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (ctx->thread_kick_fd < 0) {
		err = errno;
		goto close_kernel_events;
	}
	err = event_stream_open(&ctx->events);
	if (err)
		goto close_kick;
	ctx->verbs.context.async_fd = ctx->events.reader;
	err = start_thread(ctx);
	if (!err)
		return 0;

	event_stream_close(&ctx->events);
close_kick:
	close(ctx->thread_kick_fd);
close_kernel_events:
	close(ctx->kernel_events_fd);
	return err;
}

void mana_thread_stop(struct mana_context *ctx)
{
	mana_control_lock(ctx);
	ctx->closing = true;
	mana_control_unlock_and_run_deferred(ctx);
	eventfd_write(ctx->thread_kick_fd, 1);
	/* If ours was the last thread of the process, it is the one that runs the exit handlers. */
	if (!pthread_equal(pthread_self(), ctx->thread))
		pthread_join(ctx->thread, NULL);
	event_stream_close(&ctx->events);
	close(ctx->thread_kick_fd);
	close(ctx->kernel_events_fd);
}

void mana_thread_close_inherited(struct mana_context *ctx)
{
	if (ctx->events.writer >= 0)
		close(ctx->events.writer);
	close(ctx->thread_kick_fd);
	close(ctx->kernel_events_fd);
}
