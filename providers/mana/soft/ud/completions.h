// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The completions of one side of a UD QP, which wait here until its CQ is polled. */
#ifndef MANA_SOFT_UD_COMPLETIONS_H
#define MANA_SOFT_UD_COMPLETIONS_H

#include "cq/source.h"

/* The producer holds its side's lock, and the consumer the CQ's. The counters run free. */
struct mana_ud_completions {
	struct mana_cq *cq;
	struct ibv_wc *ring;
	uint32_t mask;
	uint32_t depth;
	atomic_uint added;
	atomic_uint polled;
	struct mana_cq_source source;
};

int mana_ud_completions_init(struct mana_ud_completions *queue, struct mana_cq *cq, uint32_t depth);
void mana_ud_completions_free(struct mana_ud_completions *queue);
void mana_ud_completions_add(struct mana_ud_completions *queue, bool solicited);
void mana_ud_completions_discard(struct mana_ud_completions *queue);

/* Where the producer fills in the next completion. There must be room. */
static inline struct ibv_wc *mana_ud_completions_next(struct mana_ud_completions *queue)
{
	return &queue->ring[load_relaxed(&queue->added) & queue->mask];
}

static inline uint32_t mana_ud_completions_waiting(struct mana_ud_completions *queue)
{
	return load_relaxed(&queue->added) - load_acquire(&queue->polled);
}

static inline uint32_t mana_ud_completions_room(struct mana_ud_completions *queue)
{
	return queue->depth - mana_ud_completions_waiting(queue);
}

#endif
