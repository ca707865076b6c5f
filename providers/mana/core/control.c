// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The control lock, and the work that the datapath defers to it.
 *
 * A poller never waits for that lock. If it is taken, its holder runs the work as it leaves.
 */
#include "core/control.h"

_Thread_local unsigned int mana_polls_open;

void mana_control_init(struct mana_context *ctx)
{
	ctx->control = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	TAILQ_INIT(&ctx->deferred);
}

void mana_defer(struct mana_context *ctx, struct mana_deferred *work)
{
	mana_lock(&ctx->deferred_lock);
	if (!work->queued)
		TAILQ_INSERT_TAIL(&ctx->deferred, work, link);
	work->queued = true;
	store_relaxed(&ctx->has_deferred, true);
	mana_unlock(&ctx->deferred_lock);
}

/* The caller holds the control lock, so the work is not running either. */
void mana_deferred_cancel(struct mana_context *ctx, struct mana_deferred *work)
{
	mana_lock(&ctx->deferred_lock);
	if (work->queued)
		TAILQ_REMOVE(&ctx->deferred, work, link);
	work->queued = false;
	store_relaxed(&ctx->has_deferred, !TAILQ_EMPTY(&ctx->deferred));
	mana_unlock(&ctx->deferred_lock);
}

static struct mana_deferred *first_deferred(struct mana_context *ctx)
{
	struct mana_deferred *work;

	mana_lock(&ctx->deferred_lock);
	work = TAILQ_FIRST(&ctx->deferred);
	mana_unlock(&ctx->deferred_lock);
	return work;
}

/* The holder makes system calls that are cancellation points, and must not end in one of them. */
static void enter(struct mana_context *ctx)
{
	if (!ctx->control_depth++)
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &ctx->control_cancel_state);
}

static void leave(struct mana_context *ctx)
{
	int cancel_state = ctx->control_cancel_state;
	bool outermost = !--ctx->control_depth;

	pthread_mutex_unlock(&ctx->control);
	if (outermost)
		pthread_setcancelstate(cancel_state, NULL);
}

void mana_control_lock(struct mana_context *ctx)
{
	pthread_mutex_lock(&ctx->control);
	enter(ctx);
}

static bool control_trylock(struct mana_context *ctx)
{
	if (pthread_mutex_trylock(&ctx->control))
		return false;
	enter(ctx);
	return true;
}

void mana_control_unlock_and_run_deferred(struct mana_context *ctx)
{
	int saved_errno = errno;
	struct mana_deferred *work;
	bool outermost;

	/*
	 * Another thread may defer work after our last look, and then fail to get the lock because
	 * we still hold it. So look once more after unlocking.
	 */
	do {
		outermost = ctx->control_depth == 1;
		while (outermost && (work = first_deferred(ctx))) {
			mana_deferred_cancel(ctx, work);
			work->run(work);
		}
		leave(ctx);
	} while (outermost && first_deferred(ctx) && control_trylock(ctx));
	errno = saved_errno;
}

void mana_run_deferred_slowly(struct mana_context *ctx)
{
	if (!mana_polls_open && control_trylock(ctx))
		mana_control_unlock_and_run_deferred(ctx);
}
