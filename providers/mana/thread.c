// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's thread, which passes on the kernel's async events and runs the timers. */
#include "thread.h"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/control.h"
#include "qp/control/kernel_events.h"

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
	poll(fds, ARRAY_SIZE(fds), timeout_ms);
	mana_control_lock(ctx);
	if (fds[0].revents)
		eventfd_read(ctx->thread_kick_fd, &kicks);
}

static void *run_thread(void *arg)
{
	struct thread_start *start = arg;
	struct mana_context *ctx = start->ctx;

	sem_post(&start->running);
	mana_control_lock(ctx);
	while (!ctx->closing) {
		sleep_unlocked(ctx, mana_timers_run(ctx));
		mana_kernel_events_read(ctx);
		event_stream_push(&ctx->events);
		if (ctx->device_gone && !ctx->events.count)
			event_stream_close(&ctx->events);
	}
	mana_control_unlock_and_run_deferred(ctx);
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
	/* A forked child has no thread, and must not disturb its parent's. */
	if (getpid() == ctx->owner) {
		mana_control_lock(ctx);
		ctx->closing = true;
		mana_control_unlock_and_run_deferred(ctx);
		eventfd_write(ctx->thread_kick_fd, 1);
		pthread_join(ctx->thread, NULL);
	}
	event_stream_close(&ctx->events);
	close(ctx->thread_kick_fd);
	close(ctx->kernel_events_fd);
}
