// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Timers, which the context's thread runs. They are under the control lock. */
#ifndef MANA_CORE_TIMER_H
#define MANA_CORE_TIMER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct mana_context;

struct mana_timer {
	void (*expire)(struct mana_timer *timer);
	TAILQ_ENTRY(mana_timer) link;
	uint64_t due_ms;
	bool running;
};

uint64_t mana_now_ms(struct mana_context *ctx);

/* Makes @timer expire once, in @delay_ms. One that is running and due sooner stays as it is. */
void mana_timer_start(struct mana_context *ctx, struct mana_timer *timer, uint32_t delay_ms);
void mana_timer_stop(struct mana_context *ctx, struct mana_timer *timer);

/* Runs the timers that are due. Returns the milliseconds until the next, or -1 if there is none. */
int mana_timers_run(struct mana_context *ctx);

/*
 * A model with a manual clock runs the timers in place of the thread. These two need no lock: one
 * comes before the thread starts, and the other after it has ended.
 */
void mana_timers_offer_to_model(struct mana_context *ctx);
void mana_timers_take_back(struct mana_context *ctx);

#endif
