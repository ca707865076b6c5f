// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shortcut for a poll's first CQE, if that gives just one completion: a receive, or the ACK of
 * the only send that is outstanding. That is what a program sees while it waits for an answer.
 * The shortcut has no loop and calls nothing, so it saves no registers.
 */
#ifndef MANA_QP_DATA_SHORTCUT_H
#define MANA_QP_DATA_SHORTCUT_H

#include "qp/data/arm.h"
#include "qp/data/retire.h"

static inline_always bool take_lone_ack(struct mana_rc_qp *qp, const struct gdma_cqe *cqe,
					struct ibv_wc *wc)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_sq_progress *progress = sq->progress;
	uint64_t published = load_acquire(&sq->published);
	uint32_t posted = published >> 32, psn;
	const struct mana_send_record *record;

	if (unlikely(posted - 1 != progress->scanned || load_relaxed(&qp->base.slow_path) ||
		     (cqe->aeth & GDMA_CQE_AETH_NAK)))
		return false;
	record = mana_send_record(sq, posted - 1);
	psn = seq_from_number(cqe->sequence);
	if (unlikely(((record->op ^ psn) & (SEQ_MASK | MANA_RECORD_NEEDS_COMPLETION)) !=
		     GDMA_OP_SIGNALED))
		return false;
	/* Nothing is left to arm for, unless a post comes in between. */
	store_release(&progress->acked_psn, psn);
	if (unlikely(!atomic_compare_exchange_strong(&sq->published, &published,
						     published | MANA_UNARMED)))
		return false;

	progress->scanned = posted;
	mana_wc_send(wc, qp, record, record->op);
	mana_sq_free_wqes(progress, record->end_position);
	store_release(&progress->retired, posted);
	return true;
}

/* Takes @cqe, the next of @ring, unless it is not for the shortcut. Needs the CQ's lock. */
static inline_always bool mana_shortcut_take(struct mana_cq *cq, struct mana_cq_ring *ring,
					     struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	uint32_t info = load_acquire(&cqe->info);
	struct mana_rc_qp *qp;

	if (unlikely(cqe == ring->last || cqe == ring->base || !mana_cq_ring_is_new(ring, info) ||
		     !mana_cqe_is_consumed(cqe - 1)))
		return false;
	qp = mana_cq_find_qp(cq, info);
	if (unlikely(!qp))
		return false;
	if (likely(cqe->type == GDMA_CQE_ACK)) {
		if (unlikely(mana_send_cq(&qp->base) != cq || !take_lone_ack(qp, cqe, wc)))
			return false;
	} else if (unlikely(!gdma_cqe_is_receive(cqe) || mana_recv_cq(&qp->base) != cq ||
			    !mana_take_receive(qp, cqe, wc))) {
		return false;
	}
	mana_cqe_consume(cqe);
	store_release(&ring->next, cqe + 1);
	return true;
}

#endif
