// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A CQ's ring. */
#ifndef MANA_CQ_RING_H
#define MANA_CQ_RING_H

#include "cq/cq.h"

/* Those that change the CQ need its lock. */
void mana_cq_start_ring(struct mana_cq *cq);
void mana_cq_doorbell(struct mana_cq *cq, uint32_t index, bool arm);
void mana_cq_arm_ring(struct mana_cq *cq);
void mana_cq_wrap(struct mana_cq *cq);
bool mana_cq_is_written(struct mana_cq *cq, uint32_t index);
struct gdma_cqe *mana_cq_peek(struct mana_cq *cq, uint32_t index);
uint32_t mana_cq_tail(struct mana_cq *cq);
void mana_cq_purge(struct mana_cq *cq, const struct mana_qp *qp);

static inline void mana_cq_advance(struct mana_cq *cq, struct gdma_cqe *consumed)
{
	if (unlikely(consumed == cq->last))
		mana_cq_wrap(cq);
	else
		store_relaxed(&cq->next, consumed + 1);
}

#endif
