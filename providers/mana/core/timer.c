// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the timers in order. A context has only a few. */
#include "core/timer.h"

#include <sys/eventfd.h>
#include <time.h>

#include "core/context.h"

uint64_t mana_now_ms(struct mana_context *ctx)
{
	struct timespec now;

	(void)ctx;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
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
	if (timer == TAILQ_FIRST(&ctx->timers) && !pthread_equal(pthread_self(), ctx->thread))
		eventfd_write(ctx->thread_kick_fd, 1);
}

int mana_timers_run(struct mana_context *ctx)
{
	uint64_t now_ms = mana_now_ms(ctx);
	struct mana_timer *timer;

	while ((timer = TAILQ_FIRST(&ctx->timers)) && timer->due_ms <= now_ms) {
		mana_timer_stop(ctx, timer);
		timer->expire(timer);
	}
	return timer ? (int)(timer->due_ms - now_ms) : -1;
}
