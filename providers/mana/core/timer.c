// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the timers in order. A context has only a few. */
#include "core/timer.h"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <time.h>

#include "core/context.h"
#include "core/control.h"

#define NS_PER_MS 1000000

uint64_t mana_now_ms(struct mana_context *ctx)
{
	struct timespec now;

	if (ctx->model_clock.take_timers)
		return ctx->model_clock.now_ms;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / NS_PER_MS;
}

void mana_timer_stop(struct mana_context *ctx, struct mana_timer *timer)
{
	if (timer->running)
		TAILQ_REMOVE(&ctx->timers, timer, link);
	timer->running = false;
}

void mana_timer_start(struct mana_context *ctx, struct mana_timer *timer, uint32_t delay_ms)
{
	uint64_t due_ms = mana_now_ms(ctx) + delay_ms;
	struct mana_timer *later;

	if (timer->running && timer->due_ms <= due_ms)
		return;
	mana_timer_stop(ctx, timer);
	timer->due_ms = due_ms;
	timer->running = true;
	TAILQ_FOREACH(later, &ctx->timers, link)
		if (later->due_ms > due_ms)
			break;
	if (later)
		TAILQ_INSERT_BEFORE(later, timer, link);
	else
		TAILQ_INSERT_TAIL(&ctx->timers, timer, link);

	/* The thread may be asleep until a later time. */
	if (timer == TAILQ_FIRST(&ctx->timers) && !ctx->model_clock.take_timers &&
	    !ctx->timers_running)
		eventfd_write(ctx->thread_kick_fd, 1);
}

static int run_due_timers(struct mana_context *ctx)
{
	uint64_t now_ms = mana_now_ms(ctx);
	struct mana_timer *timer;

	ctx->timers_running = true;
	while ((timer = TAILQ_FIRST(&ctx->timers)) && timer->due_ms <= now_ms) {
		mana_timer_stop(ctx, timer);
		timer->expire(timer);
	}
	ctx->timers_running = false;
	return timer ? (int)(timer->due_ms - now_ms) : -1;
}

int mana_timers_run(struct mana_context *ctx)
{
	return ctx->model_clock.take_timers ? -1 : run_due_timers(ctx);
}

static uint64_t run_for_model(void *context, uint64_t now_ns)
{
	struct mana_context *ctx = context;
	uint64_t due_ns = UINT64_MAX;

	mana_control_lock(ctx);
	ctx->model_clock.now_ms = now_ns / NS_PER_MS;
	run_due_timers(ctx);
	mana_control_unlock_and_run_deferred(ctx);

	/* The deferred work may have started a timer. */
	mana_control_lock(ctx);
	if (!TAILQ_EMPTY(&ctx->timers))
		due_ns = TAILQ_FIRST(&ctx->timers)->due_ms * NS_PER_MS;
	mana_control_unlock_and_run_deferred(ctx);
	return due_ns;
}

void mana_timers_offer_to_model(struct mana_context *ctx)
{
	mana_seam_take_timers_fn *take_timers = dlsym(RTLD_DEFAULT, MANA_SEAM_TAKE_TIMERS_SYMBOL);

	if (take_timers && take_timers(ctx, run_for_model))
		ctx->model_clock.take_timers = take_timers;
}

void mana_timers_take_back(struct mana_context *ctx)
{
	if (ctx->model_clock.take_timers)
		ctx->model_clock.take_timers(ctx, NULL);
}
