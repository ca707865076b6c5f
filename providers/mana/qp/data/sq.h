// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets the send side up, and hands what has been appended to it to the poller and the device. */
#ifndef MANA_QP_DATA_SQ_H
#define MANA_QP_DATA_SQ_H

#include "qp/data/sq_doorbell.h"

/* For a new QP. @wqe_bytes is the size of an extended WQE, or 0 for the legacy format. */
void mana_sq_set_format(struct mana_sq *sq, uint32_t wqe_bytes);

/* These need the SQ's lock. Rewinding empties the poster's side, with @index its next record. */
void mana_sq_rewind(struct mana_rc_qp *qp, uint32_t index);
void mana_sq_start(struct mana_rc_qp *qp, enum ibv_mtu mtu, uint32_t psn);
void mana_sq_ring(struct mana_rc_qp *qp);

static inline bool mana_sq_takes_wrs(struct mana_rc_qp *qp)
{
	return likely(load_relaxed(&qp->base.state) == IBV_QPS_RTS) || mana_qp_is_stopped(qp);
}

int mana_sq_finish_all_queues(struct mana_rc_qp *qp);
int mana_sq_finish_slowly(struct mana_rc_qp *qp, enum mana_refusal refusal);

/* Ends a post: sends what was appended, drops the SQ's lock, and returns the errno of @refusal. */
static inline_always int mana_sq_finish(struct mana_rc_qp *qp, enum mana_refusal refusal)
{
	struct mana_sq *sq = &qp->sq;

	store_release(&sq->posted, sq->next.head);
	if (unlikely(!mana_qp_is_direct(qp) || refusal))
		return mana_sq_finish_slowly(qp, refusal);
	if (unlikely(sq->other_queues_unrung))
		return mana_sq_finish_all_queues(qp);
	mana_doorbell(sq->doorbells, GDMA_DB_SEND, mana_sq_release_wqes(sq, &sq->next));
	mana_unlock(&sq->lock);
	return 0;
}

#endif
