// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The control lock, and the chores that the datapath leaves for it.
 *
 * A poller never waits for that lock. If it is taken, its holder runs the chores as it leaves.
 */
#include "context.h"

void mana_control_init(struct mana_context *ctx)
{
	ctx->control = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	TAILQ_INIT(&ctx->chores);
}

static void note_chores(struct mana_context *ctx)
{
	unsigned int others = load_relaxed(&ctx->epilogue) & ~MANA_EPILOGUE_CHORES;

	store_relaxed(&ctx->epilogue,
		      others | (TAILQ_EMPTY(&ctx->chores) ? 0 : MANA_EPILOGUE_CHORES));
}

void mana_chore_add(struct mana_context *ctx, struct mana_chore *chore)
{
	mana_lock(&ctx->chore_lock);
	if (!chore->queued)
		TAILQ_INSERT_TAIL(&ctx->chores, chore, link);
	chore->queued = true;
	note_chores(ctx);
	mana_unlock(&ctx->chore_lock);
}

/* The caller holds the control lock, so the chore is not running either. */
void mana_chore_cancel(struct mana_context *ctx, struct mana_chore *chore)
{
	mana_lock(&ctx->chore_lock);
	if (chore->queued)
		TAILQ_REMOVE(&ctx->chores, chore, link);
	chore->queued = false;
	note_chores(ctx);
	mana_unlock(&ctx->chore_lock);
}

static struct mana_chore *first_chore(struct mana_context *ctx)
{
	struct mana_chore *chore;

	mana_lock(&ctx->chore_lock);
	chore = TAILQ_FIRST(&ctx->chores);
	mana_unlock(&ctx->chore_lock);
	return chore;
}

void mana_control_lock(struct mana_context *ctx)
{
	pthread_mutex_lock(&ctx->control);
	ctx->control_depth++;
}

static bool control_trylock(struct mana_context *ctx)
{
	if (pthread_mutex_trylock(&ctx->control))
		return false;
	ctx->control_depth++;
	return true;
}

void mana_control_unlock(struct mana_context *ctx)
{
	int saved_errno = errno;
	struct mana_chore *chore;
	bool outermost;

	/* A chore may come after our last look, from a thread whose trylock then fails. */
	do {
		outermost = ctx->control_depth == 1;
		while (outermost && (chore = first_chore(ctx))) {
			mana_chore_cancel(ctx, chore);
			chore->run(chore);
		}
		ctx->control_depth--;
		pthread_mutex_unlock(&ctx->control);
	} while (outermost && first_chore(ctx) && control_trylock(ctx));
	errno = saved_errno;
}

void mana_epilogue_run(struct mana_context *ctx)
{
	if ((load_relaxed(&ctx->epilogue) & MANA_EPILOGUE_CHORES) && control_trylock(ctx))
		mana_control_unlock(ctx);
	if (ctx->seam.work)
		ctx->seam.work();
}

void mana_doorbell(struct mana_context *ctx, enum gdma_doorbell which, uint64_t word)
{
	if (ctx->seam.doorbell)
		ctx->seam.doorbell(ctx->doorbells + which, word);
	else
		mana_doorbell_announce(ctx->doorbells, which, word);
}
