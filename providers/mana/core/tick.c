// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The clock of the tick, and the timer that wakes the context's thread for it. */
#include "core/control.h"

#include <sys/timerfd.h>
#include <time.h>

#define MS_PER_SECOND 1000
#define NS_PER_MS 1000000

uint64_t mana_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return (uint64_t)now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

void mana_tick_set_timer(struct mana_context *ctx)
{
	uint64_t due_ms = ctx->tick.due_ms, now_ms = mana_now_ms();
	struct itimerspec timer = { 0 };

	/* A time of 0 stops the timer, so "now" is a nanosecond. */
	if (due_ms <= now_ms) {
		timer.it_value.tv_nsec = 1;
	} else if (due_ms != MANA_NEVER) {
		timer.it_value.tv_sec = (due_ms - now_ms) / MS_PER_SECOND;
		timer.it_value.tv_nsec = (due_ms - now_ms) % MS_PER_SECOND * NS_PER_MS;
	}
	timerfd_settime(ctx->tick.timer_fd, 0, &timer, NULL);
}

void mana_tick_at(struct mana_context *ctx, uint64_t due_ms)
{
	if (due_ms >= ctx->tick.due_ms)
		return;
	ctx->tick.due_ms = due_ms;
	/* A tick sets the timer once, as it ends. */
	if (!ctx->tick.running)
		mana_tick_set_timer(ctx);
}
