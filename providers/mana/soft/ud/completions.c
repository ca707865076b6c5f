// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD's completions take no room in a CQ's rings, so they cannot overflow it. */
#include "soft/ud/ud.h"

#include <stdlib.h>

static bool poll_queue(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_ud_completions *queue =
		container_of(source, struct mana_ud_completions, source);
	uint32_t polled = load_relaxed(&queue->polled);
	uint32_t waiting = load_acquire(&queue->added) - polled;
	uint32_t count = MIN(waiting, wcs->end - wcs->next);

	mana_lock(&queue->ring_lock);
	for (uint32_t i = 0; i < count; i++)
		*wcs->next++ = queue->ring[(polled + i) & queue->mask];
	mana_unlock(&queue->ring_lock);
	store_relaxed(&source->completions, waiting - count);
	store_release(&queue->polled, polled + count);
	return count == waiting;
}

/* Gives the queue its first ring, or a larger one. */
int mana_ud_completions_resize(struct mana_ud_completions *queue, uint32_t depth)
{
	uint32_t mask = roundup_pow2(depth) - 1, added = load_relaxed(&queue->added);
	struct ibv_wc *old = queue->ring, *ring = calloc(mask + 1, sizeof(*ring));

	if (!ring)
		return ENOMEM;
	if (!old)
		queue->source.poll = poll_queue;
	for (uint32_t i = load_relaxed(&queue->polled); old && i != added; i++)
		ring[i & mask] = old[i & queue->mask];
	mana_lock(&queue->ring_lock);
	queue->ring = ring;
	queue->mask = mask;
	queue->depth = depth;
	mana_unlock(&queue->ring_lock);
	free(old);
	return 0;
}

/* There must be room. The caller runs the deferred work, which may wake a sleeper. */
void mana_ud_completions_add(struct mana_ud_completions *queue, const struct ibv_wc *wc,
			     bool solicited)
{
	queue->ring[load_relaxed(&queue->added) & queue->mask] = *wc;
	store_release(&queue->added, load_relaxed(&queue->added) + 1);
	/* This count only guards a resize, so it may be off while a poll races with us. */
	store_relaxed(&queue->source.completions, mana_ud_completions_waiting(queue));
	if (solicited || wc->status != IBV_WC_SUCCESS)
		mana_cq_add_source(queue->cq, &queue->source);
	else
		mana_cq_add_unsolicited_source(queue->cq, &queue->source);
}

void mana_ud_completions_discard(struct mana_ud_completions *queue)
{
	mana_lock_as_guest(&queue->cq->lock);
	mana_cq_remove_source(queue->cq, &queue->source);
	queue->source.completions = 0;
	store_release(&queue->polled, load_relaxed(&queue->added));
	mana_unlock_as_guest(&queue->cq->lock);
}
