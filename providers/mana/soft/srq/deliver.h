// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The part of an SRQ's delivery that the poll loop inlines. Needs the receive CQ's lock. */
#ifndef MANA_SRQ_DELIVER_H
#define MANA_SRQ_DELIVER_H

#include "qp/data/retire.h"
#include "soft/srq/srq.h"

/* Whether the CQE is for the oldest private receive. */
static inline bool mana_srq_is_next(const struct mana_srq_member *member,
				    const struct gdma_cqe *cqe)
{
	return member->arrived != member->rung &&
	       gdma_same_position(cqe->position_bytes,
				  MANA_FIRST_POSITION + member->arrived * GDMA_UNIT_BYTES);
}

/* Returns the doorbell for the private receives that the device has not heard of. */
static inline uint64_t mana_srq_doorbell_word(struct mana_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);
	uint32_t count = member->posted - member->rung;

	member->rung = member->posted;
	return gdma_doorbell_word(qp->rq.ring.id, count,
				  MANA_FIRST_POSITION + member->posted * GDMA_UNIT_BYTES);
}

/*
 * Delivers a SEND that fits the first piece of a waiting WR, and raises no event. For anything else
 * it returns false, having changed nothing.
 */
static inline bool mana_srq_take_plain(struct mana_qp *qp, const struct gdma_cqe *cqe,
				       struct ibv_wc *wc)
{
	struct mana_srq_member *member = mana_srq_member(qp);
	struct mana_srq *srq = member->srq;
	uint32_t index = member->arrived, length = cqe->length;
	const struct mana_srq_wr *wr;

	if (unlikely(cqe->type == GDMA_CQE_RECV_WRITE_IMM || index != member->delivered ||
		     !mana_srq_is_next(member, cqe) || !mana_grab(&srq->lock)))
		return false;
	wr = mana_srq_wr(srq, srq->tail);
	if (unlikely(srq->head - srq->tail <= srq->limit || wr->count != 1 ||
		     length > wr->length)) {
		mana_unlock(&srq->lock);
		return false;
	}
	srq->tail++;
	member->arrived = member->delivered = index + 1;
	member->posted++;
	mana_wc_receive(wc, qp, wr->wr_id, cqe->type, length, cqe->operand);
	memcpy(wr->pieces[0].data, mana_srq_buffer(member, index), length);
	mana_unlock(&srq->lock);

	/* We must have read the buffer before the device may write to it again. */
	dma_read_barrier();
	mana_doorbell_store(qp->doorbells, GDMA_DB_RECV, mana_srq_doorbell_word(qp));
	return true;
}

#endif
