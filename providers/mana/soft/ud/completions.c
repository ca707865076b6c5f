// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD's completions take no room in a CQ's rings, so they cannot overflow it. */
#include "soft/ud/completions.h"

#include <stdlib.h>

static bool poll_queue(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_ud_completions *queue =
		container_of(source, struct mana_ud_completions, source);
	uint32_t polled = load_relaxed(&queue->polled);
	uint32_t waiting = load_acquire(&queue->added) - polled;
	uint32_t count = MIN(waiting, wcs->end - wcs->next);

	for (uint32_t i = 0; i < count; i++)
		*wcs->next++ = queue->ring[(polled + i) & queue->mask];
	store_relaxed(&source->completions, waiting - count);
	store_release(&queue->polled, polled + count);
	return count == waiting;
}

int mana_ud_completions_init(struct mana_ud_completions *queue, struct mana_cq *cq, uint32_t depth)
{
	queue->cq = cq;
	queue->depth = depth;
	queue->mask = roundup_pow2(depth) - 1;
	queue->source.poll = poll_queue;
	queue->ring = calloc(queue->mask + 1, sizeof(*queue->ring));
	return queue->ring ? 0 : ENOMEM;
}

void mana_ud_completions_free(struct mana_ud_completions *queue)
{
	free(queue->ring);
}

/* Adds the completion that was filled in. The caller runs the deferred work, which may wake. */
void mana_ud_completions_add(struct mana_ud_completions *queue, bool solicited)
{
	bool failed = mana_ud_completions_next(queue)->status != IBV_WC_SUCCESS;

	store_release(&queue->added, load_relaxed(&queue->added) + 1);
	/* This count only guards a resize, so it may be off while a poll races with us. */
	store_relaxed(&queue->source.completions, mana_ud_completions_waiting(queue));
	if (solicited || failed)
		mana_cq_add_source(queue->cq, &queue->source);
	else
		mana_cq_add_unsolicited_source(queue->cq, &queue->source);
}

/* Needs the producer's lock. */
void mana_ud_completions_discard(struct mana_ud_completions *queue)
{
	mana_lock(&queue->cq->lock);
	mana_cq_remove_source(queue->cq, &queue->source);
	queue->source.completions = 0;
	store_release(&queue->polled, load_relaxed(&queue->added));
	mana_unlock(&queue->cq->lock);
}
