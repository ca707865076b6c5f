// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps staged WRs moving when nobody polls. The tick reads the new CQEs of each waiting QP just as
 * ibv_req_notify_cq() does: that feeds the device and arms again, but takes no completion.
 */
#include "qp/control/control.h"

#include "qp/data/data.h"
#include "qp/data/stage.h"

#define PERIOD_MS 1

void mana_stage_watch(struct mana_deferred *work)
{
	struct mana_stage *stage = container_of(work, struct mana_stage, watch);
	struct mana_context *ctx = stage->qp->base.ctx;

	LIST_INSERT_HEAD(&ctx->waiting_stages, stage, link);
	mana_tick_at(ctx, mana_now_ms() + PERIOD_MS);
}

static void unlist(struct mana_stage *stage)
{
	if (stage->link.le_prev)
		LIST_REMOVE(stage, link);
	stage->link.le_prev = NULL;
}

void mana_stage_unwatch(struct mana_stage *stage)
{
	mana_deferred_cancel(stage->qp->base.ctx, &stage->watch);
	unlist(stage);
	stage->watched = false;
}

/* If the lock is taken, a poller is at work, and will see the CQEs itself. */
static void read_new_cqes(struct mana_cq_ring *ring)
{
	uint64_t indexed = load_relaxed(&ring->indexed), head = mana_cq_ring_head(ring);

	if (!mana_cq_ring_peek(ring, MAX(indexed, head)) || !mana_trylock_as_guest(&ring->cq->lock))
		return;
	mana_unread_index(ring);
	mana_unlock_as_guest(&ring->cq->lock);
}

uint64_t mana_stages_tick(struct mana_context *ctx, uint64_t now_ms)
{
	for (struct mana_stage *stage = LIST_FIRST(&ctx->waiting_stages), *next; stage;
	     stage = next) {
		next = LIST_NEXT(stage, link);
		read_new_cqes(stage->qp->send_cq_ring);
		if (!mana_stage_keep_watching(stage))
			unlist(stage);
	}
	return LIST_EMPTY(&ctx->waiting_stages) ? MANA_NEVER : now_ms + PERIOD_MS;
}
