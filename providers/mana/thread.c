// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's thread, which passes on the kernel's async events and runs the timers. */
#include "thread.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/last_thread.h"
#include "base/thread.h"
#include "core/control.h"
#include "qp/control/kernel_events.h"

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
	     timeout_ms < 0 ? MANA_LONGEST_SLEEP_MS : MIN(timeout_ms, MANA_LONGEST_SLEEP_MS));
	mana_control_lock(ctx);
	if (fds[0].revents)
		eventfd_read(ctx->thread_kick_fd, &kicks);
}

static void pass_events_on(struct mana_context *ctx)
{
	mana_kernel_events_read(ctx);
	event_stream_push(&ctx->events);
	if (ctx->device_gone && !ctx->events_to_come)
		event_stream_finish(&ctx->events, ctx->kernel_events_fd);
}

void mana_async_event_was_read(struct ibv_context *ibv, struct ibv_async_event *event)
{
	struct mana_context *ctx = to_context(ibv);

	if (event->event_type != IBV_EVENT_DEVICE_FATAL)
		return;
	/* That was usually the last event, so the program's next read must already give EIO. */
	mana_control_lock(ctx);
	pass_events_on(ctx);
	mana_control_unlock_and_run_deferred(ctx);
}

static void run_thread(void *arg)
{
	struct mana_context *ctx = arg;
	time_t last_look = time(NULL);

	mana_control_lock(ctx);
	while (!ctx->closing && !mana_program_has_ended(&last_look)) {
		sleep_unlocked(ctx, mana_timers_run(ctx));
		pass_events_on(ctx);
	}
	mana_control_unlock_and_run_deferred(ctx);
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
	mana_timers_offer_to_model(ctx);
	err = mana_thread_create(&ctx->thread, "mana-events", run_thread, ctx);
	if (!err)
		return 0;

	mana_timers_take_back(ctx);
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
	mana_timers_take_back(ctx);
	event_stream_close(&ctx->events);
	close(ctx->thread_kick_fd);
	close(ctx->kernel_events_fd);
}

void mana_thread_close_inherited(struct mana_context *ctx)
{
	mana_timers_take_back(ctx);
	if (ctx->events.writer >= 0)
		close(ctx->events.writer);
	close(ctx->thread_kick_fd);
	close(ctx->kernel_events_fd);
}
