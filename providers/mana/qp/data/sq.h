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
int mana_sq_finish_reads(struct mana_rc_qp *qp);

/* The end of a post whose only doorbell left is the SQ's. */
static inline_always int mana_sq_finish_sq(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t arm;

	mana_sq_mark_newest(sq, &sq->next);
	if (unlikely(!mana_sq_try_publish(sq, &arm)))
		return mana_sq_finish_slowly(qp, MANA_ACCEPTED);
	mana_sq_ring_sq(sq, &sq->next, arm);
	/*
	 * If another thread is stopping the QP, either it sees the new records or this load sees
	 * its flag. Publishing was the full barrier between the two.
	 */
	if (unlikely(atomic_load(&qp->base.slow_path)))
		return mana_sq_finish_slowly(qp, MANA_ACCEPTED);
	mana_unlock(&sq->lock);
	return 0;
}

/* Ends a post: sends what was appended, drops the SQ's lock, and returns the errno of @refusal. */
static inline_always int mana_sq_finish(struct mana_rc_qp *qp, enum mana_refusal refusal)
{
	if (unlikely(load_relaxed(&qp->base.slow_path) || refusal))
		return mana_sq_finish_slowly(qp, refusal);
	if (unlikely(qp->sq.needs_more_than_sq))
		return mana_sq_finish_reads(qp);
	return mana_sq_finish_sq(qp);
}

#endif
