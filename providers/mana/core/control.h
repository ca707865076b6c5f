// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control lock, the work that the datapath defers to it, and the tick that runs under it. */
#ifndef MANA_CORE_CONTROL_H
#define MANA_CORE_CONTROL_H

#include "core/context.h"

/*
 * Work that a post or poll may not do under its spinlocks, because it needs a system call. It runs
 * under the control lock, as soon as the thread that deferred it has dropped its locks. If another
 * thread holds the control lock then, that thread runs it.
 */
struct mana_deferred {
	void (*run)(struct mana_deferred *work);
	TAILQ_ENTRY(mana_deferred) link;
	bool queued;
};

void mana_control_init(struct mana_context *ctx);

/* A thread cannot be cancelled while it holds this lock. */
void mana_control_lock(struct mana_context *ctx);

/* The outermost unlock first runs the deferred work, which may issue firmware commands. */
void mana_control_unlock_and_run_deferred(struct mana_context *ctx);

/* Any thread may defer work, under any lock. Cancelling needs the control lock. */
void mana_defer(struct mana_context *ctx, struct mana_deferred *work);
void mana_deferred_cancel(struct mana_context *ctx, struct mana_deferred *work);

/*
 * How many locks of ibv_start_poll() this thread holds. Other pollers spin on those, so until the
 * last is dropped the datapath runs no deferred work on this thread.
 */
extern _Thread_local unsigned int mana_polls_open __attribute__((tls_model("initial-exec")));

void mana_run_deferred_slowly(struct mana_context *ctx);

/* Call with no spinlock held, after anything that may have deferred work. */
static inline void mana_run_deferred(struct mana_context *ctx)
{
	if (unlikely(load_relaxed(&ctx->has_deferred)))
		mana_run_deferred_slowly(ctx);
}

/*
 * The tick is when the context's thread looks after what nobody polls; thread.c lists the chores.
 * Each chore is given the time and returns when it wants its next look, but may be called sooner.
 */
#define MANA_NEVER UINT64_MAX

uint64_t mana_now_ms(void);

/* Brings the next tick forward to @due_ms, unless it comes sooner. Needs the control lock. */
void mana_tick_at(struct mana_context *ctx, uint64_t due_ms);
void mana_tick_set_timer(struct mana_context *ctx);

#endif
