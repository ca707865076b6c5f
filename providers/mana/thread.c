// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The context's thread, which passes on the kernel's async events and runs the tick. */
#include "mana.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "qp/control/control.h"
#include "soft/srq/srq.h"
#include "soft/waker.h"

static void tick(struct mana_context *ctx)
{
	uint64_t now_ms = mana_now_ms();

	ctx->tick.running = true;
	ctx->tick.due_ms = MANA_NEVER;
	mana_tick_at(ctx, mana_error_scan_tick(ctx, now_ms));
	mana_tick_at(ctx, mana_stages_tick(ctx, now_ms));
	mana_tick_at(ctx, mana_srqs_tick(ctx, now_ms));
	mana_tick_at(ctx, mana_wakers_tick(ctx, now_ms));

	/* What the chores have deferred belongs to this tick too. */
	mana_control_unlock_and_run_deferred(ctx);
	mana_control_lock(ctx);
	ctx->tick.running = false;
	if (!ctx->closing)
		mana_tick_set_timer(ctx);
}

/* Returns whether the tick is due. */
static bool sleep_unlocked(struct mana_context *ctx)
{
	struct pollfd fds[] = {
		{ ctx->tick.timer_fd, POLLIN, 0 },
		{ ctx->device_gone ? -1 : ctx->kernel_events_fd, POLLIN, 0 },
	};

	mana_control_unlock_and_run_deferred(ctx);
	poll(fds, ARRAY_SIZE(fds), MANA_LONGEST_SLEEP_MS);
	mana_control_lock(ctx);
	return fds[0].revents;
}

/* After a removal, the read that follows the last event must already give EIO. */
static void end_events_if_due(struct mana_context *ctx)
{
	if (ctx->device_gone && !ctx->events_to_come)
		event_stream_finish(&ctx->events, ctx->kernel_events_fd);
}

void mana_take_async_event(struct ibv_context *ibv, struct ibv_async_event *event)
{
	struct mana_context *ctx = to_context(ibv);

	mana_control_lock(ctx);
	/* Once the stream has ended, what libibverbs reads comes from the kernel's own file. */
	if (ctx->events.tickets)
		event_stream_take(&ctx->events, event);
	if (event->event_type == IBV_EVENT_DEVICE_FATAL)
		mana_kernel_events_read(ctx);
	end_events_if_due(ctx);
	mana_control_unlock_and_run_deferred(ctx);
}

static void run_thread(void *arg)
{
	struct mana_context *ctx = arg;
	time_t last_look = time(NULL);

	mana_control_lock(ctx);
	while (!ctx->closing && !mana_program_has_ended(&last_look)) {
		bool tick_is_due;

		/* This asks for no wake-up of its own, and follows no clock but the real one. */
		mana_status_refresh(ctx);
		tick_is_due = sleep_unlocked(ctx);
		mana_kernel_events_read(ctx);
		if (tick_is_due)
			tick(ctx);
		end_events_if_due(ctx);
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

	ctx->tick.due_ms = MANA_NEVER;
	ctx->tick.timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
	if (ctx->tick.timer_fd < 0) {
		err = errno;
		goto close_kernel_events;
	}
	err = event_stream_open(&ctx->events);
	if (err)
		goto close_timer;
	ctx->verbs.context.async_fd = ctx->events.reader;
	err = mana_thread_create(&ctx->thread, "mana-events", run_thread, ctx);
	if (!err)
		return 0;

	event_stream_close(&ctx->events);
close_timer:
	close(ctx->tick.timer_fd);
close_kernel_events:
	close(ctx->kernel_events_fd);
	return err;
}

void mana_thread_stop(struct mana_context *ctx)
{
	mana_control_lock(ctx);
	ctx->closing = true;
	mana_tick_at(ctx, 0);
	mana_control_unlock_and_run_deferred(ctx);
	/* If ours was the last thread of the process, it is the one that runs the exit handlers. */
	if (!pthread_equal(pthread_self(), ctx->thread))
		pthread_join(ctx->thread, NULL);
	event_stream_close(&ctx->events);
	close(ctx->tick.timer_fd);
	close(ctx->kernel_events_fd);
}

void mana_thread_close_inherited(struct mana_context *ctx)
{
	if (ctx->events.writer >= 0)
		close(ctx->events.writer);
	close(ctx->tick.timer_fd);
	close(ctx->kernel_events_fd);
}
