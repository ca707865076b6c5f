// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polls CQs.
 *
 * As in posting, a loop that calls nothing takes the *plain* CQEs: receives, and reports that end
 * exactly at the oldest signalled send. It hands over to the general loop at the first other CQE,
 * and does not start while the CQ wants attention.
 */
#include "srq_deliver.h"

/* Returns false, having changed nothing, unless the report is plain. */
static inline_always bool take_plain_ack(struct mana_qp *qp, const struct gdma_cqe *cqe,
					 struct ibv_wc *wc)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted), index = sq->scanned, psn, op;
	const struct mana_send_record *record;

	do {
		if (unlikely(index == posted))
			return false;
		record = mana_send_record(sq, index++);
		op = record->op;
	} while (!(op & MANA_RECORD_NOTABLE));

	psn = seq_from_number(cqe->sequence);
	if (unlikely(((op ^ psn) & (SEQ_MASK | MANA_RECORD_MMQ)) ||
		     (cqe->aeth & GDMA_CQE_AETH_NAK) || is_before(psn, sq->armed_psn)))
		return false;
	sq->scanned = index;
	sq->acked_psn = psn;
	mana_wc_send(wc, qp, record, op);
	mana_sq_release(sq, index, record);
	sq->armed_psn = psn = mana_sq_next_arm(sq, psn, index, posted);
	/* Should the QP have stopped, the device ignores this. */
	mana_doorbell_store(qp->doorbells, GDMA_DB_PSN,
			    gdma_psn_doorbell_word(sq->read_ring.id, psn));
	return true;
}

/* Returns false if the CQE has more completions than fit; it then stays in the ring. */
static bool take_any(struct mana_cq *cq, struct mana_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs)
{
	if (cqe->type == GDMA_CQE_ERROR || (gdma_cqe_is_uc_send(cqe) && gdma_cqe_vendor_err(cqe)))
		return mana_take_error(cq, qp, cqe, wcs);
	if (!gdma_cqe_is_receive(cqe))
		return mana_send_cq(qp) != cq || mana_take_send_cqe(qp, cqe, wcs);
	if (mana_recv_cq(qp) == cq)
		wcs->next += qp->member ? mana_srq_take(qp, cqe, wcs->next) :
					  mana_take_receive(qp, cqe, wcs->next);
	return true;
}

static void take_cqes(struct mana_cq *cq, struct mana_wcs *wcs)
{
	while (wcs->next != wcs->end) {
		struct gdma_cqe *cqe = load_relaxed(&cq->next);
		uint32_t info = load_acquire(&cqe->info);
		struct mana_qp *qp;

		if (!mana_cq_is_new(cq, info)) {
			if (field_get(GDMA_CQE_OWNER, info) != load_relaxed(&cq->stale_owner))
				mana_cq_overflowed(cq);
			return;
		}
		qp = mana_cq_find_qp(cq, info);
		if (qp && !take_any(cq, qp, cqe, wcs))
			return;
		mana_cq_advance(cq, cqe);
	}
}

static bool is_usable(struct mana_cq *cq)
{
	return !(load_relaxed(&cq->attention) & (MANA_CQ_OVERFLOWED | MANA_CQ_ETHERNET));
}

static void collect(struct mana_cq *cq, struct mana_wcs *wcs)
{
	if (unlikely(load_acquire(&cq->attention) & MANA_CQ_BACKLOG) && is_usable(cq))
		mana_cq_collect(cq, wcs);
}

/* Goes on with a poll that holds the lock and has @taken completions before @wc. */
static inline_never int poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken)
{
	struct mana_wcs wcs = { wc, wc + (count - taken) };

	/* The backlog goes first, lest a busy ring starve it, and last, as the ring may hold it up.
	 */
	collect(cq, &wcs);
	if (likely(is_usable(cq)))
		take_cqes(cq, &wcs);
	collect(cq, &wcs);
	mana_unlock(&cq->lock);
	mana_epilogue(cq->ctx);

	taken += wcs.next - wc;
	if (likely(taken) || is_usable(cq))
		return taken;
	if (mana_cq_is_ethernet(cq))
		return -verbs_refuse(cq->ibv.context, EOPNOTSUPP,
				     "poll CQ: raw packet queues are driven through manadv");
	return -EOVERFLOW;
}

static int poll_srq(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken,
		    struct gdma_cqe *cqe, struct mana_qp *qp);

/*
 * @cqe is the next CQE, and new; @qp is its QP, if any. With @srq the loop takes messages for SRQs
 * too, whose copying would cost the other CQEs a stack frame.
 */
static inline_always int poll_plain(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken,
				    struct gdma_cqe *cqe, struct mana_qp *qp, bool srq)
{
	/* The last slot is left to the general loop, which knows how to wrap. */
	while (likely(qp && cqe != cq->last)) {
		uint32_t info;

		if (!srq && cqe->type == GDMA_CQE_ACK) {
			if (unlikely(mana_send_cq(qp) != cq || !take_plain_ack(qp, cqe, wc)))
				break;
		} else if (unlikely(!gdma_cqe_is_receive(cqe) || mana_recv_cq(qp) != cq)) {
			break;
		} else if (srq) {
			if (unlikely(!qp->member || !mana_srq_take_plain(qp, cqe, wc)))
				break;
		} else if (unlikely(!mana_take_receive(qp, cqe, wc))) {
			if (qp->member)
				return poll_srq(cq, count, wc, taken, cqe, qp);
			break;
		}
		store_relaxed(&cq->next, ++cqe);
		if (++taken == count || !mana_cq_is_new(cq, info = load_acquire(&cqe->info))) {
			mana_unlock(&cq->lock);
			return taken;
		}
		wc++;
		qp = mana_cq_find_qp(cq, info);
	}
	return poll_any(cq, count, wc, taken);
}

static inline_never int poll_srq(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken,
				 struct gdma_cqe *cqe, struct mana_qp *qp)
{
	return poll_plain(cq, count, wc, taken, cqe, qp, true);
}

static inline_never int poll_attentively(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (count <= 0)
		return count ? -EINVAL : 0;
	if ((load_relaxed(&cq->attention) & MANA_CQ_SEAM) && mana_cq_ring_is_empty(cq)) {
		cq->ctx->seam.work();
		if (mana_cq_ring_is_empty(cq) && load_relaxed(&cq->attention) == MANA_CQ_SEAM)
			return 0;
	}
	mana_lock(&cq->lock);
	return poll_any(cq, count, wc, 0);
}

static inline_never int poll_ready(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	struct gdma_cqe *cqe;
	uint32_t info;

	if (unlikely(count <= 0 || !mana_trylock(&cq->lock)))
		return poll_attentively(cq, count, wc);
	cqe = load_relaxed(&cq->next);
	info = load_acquire(&cqe->info);
	if (unlikely(load_relaxed(&cq->attention) || !mana_cq_is_new(cq, info)))
		return poll_any(cq, count, wc, 0);
	return poll_plain(cq, count, wc, 0, cqe, mana_cq_find_qp(cq, info), false);
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_cq(ibv);

	if (!mana_cq_ring_is_empty(cq))
		return poll_ready(cq, count, wc);
	return unlikely(load_relaxed(&cq->attention)) ? poll_attentively(cq, count, wc) : 0;
}
