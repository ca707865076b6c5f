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

/* Rings and arms what was held back while the QP was muted. Needs the send CQ's lock too. */
void mana_sq_resume(struct mana_rc_qp *qp);

static inline bool mana_sq_takes_wrs(struct mana_rc_qp *qp)
{
	return likely(load_relaxed(&qp->base.state) == IBV_QPS_RTS) || mana_qp_is_stopped(qp);
}

int mana_sq_finish_slowly(struct mana_rc_qp *qp, enum mana_refusal refusal);

/* Ends a post: sends what was appended, drops the SQ's lock, and returns the errno of @refusal. */
static inline_always int mana_sq_finish(struct mana_rc_qp *qp, enum mana_refusal refusal)
{
	struct mana_sq *sq = &qp->sq;

	if (unlikely(load_relaxed(&qp->base.slow_path) || refusal || sq->needs_more_than_sq))
		return mana_sq_finish_slowly(qp, refusal);
	mana_sq_mark_newest(sq, &sq->next);
	mana_sq_ring_sq(sq, &sq->next, mana_sq_publish(sq));
	/*
	 * If another thread is stopping the QP, either it sees the new records or this load sees
	 * its flag. Publishing was the full barrier between the two.
	 */
	if (unlikely(atomic_load(&qp->base.slow_path)))
		return mana_sq_finish_slowly(qp, refusal);
	mana_unlock(&sq->lock);
	return 0;
}

#endif
