// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polls CQs.
 *
 * poll_any() is the poll loop. Ahead of it runs a shortcut for the first CQE, if that is *plain*: a
 * receive, or an ACK CQE that ends exactly at the oldest signalled send. The shortcut has no loop
 * and calls nothing, so it saves no registers, and it does not run while the CQ has a slow-path
 * flag.
 */
#include "qp/data/poll.h"

#include "cq/ring.h"
#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/retire.h"

/*
 * Returns false, having changed nothing, unless the ACK CQE is plain. @index is that of the oldest
 * record not yet scanned, and @alone says that none follows it.
 */
static inline_always bool take_plain_ack(struct mana_qp *qp, const struct gdma_cqe *cqe,
					 struct ibv_wc *wc, uint32_t index, bool alone)
{
	struct mana_sq *sq = &qp->sq;
	const struct mana_send_record *record = mana_send_record(sq, index);
	uint32_t psn = seq_from_number(cqe->sequence);

	if (unlikely(((record->op ^ psn) & (SEQ_MASK | MANA_RECORD_NEEDS_COMPLETION)) !=
			     GDMA_OP_SIGNALED ||
		     (cqe->aeth & GDMA_CQE_AETH_NAK) || is_before(psn, sq->armed_psn)))
		return false;
	/* A LOCAL_INV that overtook this send may have been waiting for it. */
	if (!alone && unlikely(sq->retired_fsn != sq->done_fsn))
		return false;

	sq->acked_psn = psn;
	sq->scanned = index + 1;
	sq->armed_psn = alone ? psn + SEQ_ONE : mana_sq_next_arm(sq, psn);
	/* Should the QP have stopped, the device ignores this. */
	mana_doorbell_store(qp->doorbells, GDMA_DB_PSN, mana_psn_doorbell_word(sq, sq->armed_psn));
	mana_wc_send(wc, qp, record, record->op);
	mana_sq_release(sq, sq->scanned, record);
	return true;
}

/* Returns false if the CQE has more completions than fit; it then stays in the ring. */
static bool take_any(struct mana_cq *cq, struct mana_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs)
{
	if (gdma_cqe_is_error(cqe))
		return mana_take_error(cq, qp, cqe, wcs);
	if (!gdma_cqe_is_receive(cqe))
		return mana_send_cq(qp) != cq || mana_take_send_cqe(qp, cqe, wcs);
	if (mana_recv_cq(qp) == cq)
		wcs->next += qp->recv_ops ? qp->recv_ops->take(qp, cqe, wcs->next) :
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
	return !(load_relaxed(&cq->slow_path) & (MANA_CQ_OVERFLOWED | MANA_CQ_ETHERNET));
}

static void collect(struct mana_cq *cq, struct mana_wcs *wcs)
{
	if (unlikely(load_acquire(&cq->slow_path) & MANA_CQ_SOURCES) && is_usable(cq))
		mana_cq_poll_sources(cq, wcs);
}

/* Goes on with a poll that holds the lock and has @taken completions so far. */
static inline_never int poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken)
{
	struct mana_wcs wcs = { wc + taken, wc + count };

	/* Sources go first, lest a busy ring starve them, and last, as CQEs may delay them. */
	collect(cq, &wcs);
	if (likely(is_usable(cq)))
		take_cqes(cq, &wcs);
	collect(cq, &wcs);
	mana_unlock(&cq->lock);
	mana_run_deferred(cq->ctx);

	taken = wcs.next - wc;
	if (likely(taken) || is_usable(cq))
		return taken;
	if (mana_cq_is_ethernet(cq))
		return -verbs_refuse(cq->ibv.context, EOPNOTSUPP,
				     "poll CQ: raw packet queues are driven through manadv");
	return -EOVERFLOW;
}

/* Ends the shortcut, which has taken @cqe if @took. */
static inline_always int poll_on(struct mana_cq *cq, int count, struct ibv_wc *wc,
				 struct gdma_cqe *cqe, bool took)
{
	if (unlikely(!took))
		return poll_any(cq, count, wc, 0);
	store_relaxed(&cq->next, ++cqe);
	if (count > 1 && mana_cq_is_new(cq, load_relaxed(&cqe->info)))
		return poll_any(cq, count, wc, 1);
	mana_unlock(&cq->lock);
	return 1;
}

static inline_never int poll_ack_among_many(struct mana_cq *cq, int count, struct ibv_wc *wc,
					    struct gdma_cqe *cqe, struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted);

	sq->scanned = mana_sq_find_completion(sq, sq->scanned, posted);
	return poll_on(cq, count, wc, cqe,
		       sq->scanned != posted && take_plain_ack(qp, cqe, wc, sq->scanned, false));
}

static inline_always int poll_ack(struct mana_cq *cq, int count, struct ibv_wc *wc,
				  struct gdma_cqe *cqe, struct mana_qp *qp)
{
	uint32_t newest = load_acquire(&qp->sq.posted) - 1;

	if (newest != qp->sq.scanned)
		return poll_ack_among_many(cq, count, wc, cqe, qp);
	return poll_on(cq, count, wc, cqe, take_plain_ack(qp, cqe, wc, newest, true));
}

static inline_never int poll_soft_receive(struct mana_cq *cq, int count, struct ibv_wc *wc,
					  struct gdma_cqe *cqe, struct mana_qp *qp)
{
	return poll_on(cq, count, wc, cqe, qp->recv_ops->take_plain(qp, cqe, wc));
}

static inline_never int poll_receive(struct mana_cq *cq, int count, struct ibv_wc *wc,
				     struct gdma_cqe *cqe, struct mana_qp *qp)
{
	return poll_on(cq, count, wc, cqe, mana_take_receive(qp, cqe, wc));
}

/* Needs the lock. */
static inline_always int poll_first(struct mana_cq *cq, int count, struct ibv_wc *wc,
				    struct gdma_cqe *cqe, uint32_t info)
{
	struct mana_qp *qp;

	if (unlikely(cqe >= load_relaxed(&cq->shortcut_end) || !mana_cq_is_new(cq, info)))
		return poll_any(cq, count, wc, 0);
	qp = mana_cq_find_qp(cq, info);
	if (likely(qp) && cqe->type == GDMA_CQE_ACK && likely(mana_send_cq(qp) == cq))
		return poll_ack(cq, count, wc, cqe, qp);
	if (likely(qp && gdma_cqe_is_receive(cqe) && mana_recv_cq(qp) == cq))
		return (qp->recv_ops ? poll_soft_receive : poll_receive)(cq, count, wc, cqe, qp);
	return poll_any(cq, count, wc, 0);
}

static inline_never int poll_slowly(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (count <= 0)
		return count ? -EINVAL : 0;
	if ((load_relaxed(&cq->slow_path) & MANA_CQ_SEAM) && mana_cq_ring_is_empty(cq)) {
		cq->ctx->seam.work();
		if (mana_cq_ring_is_empty(cq) && load_relaxed(&cq->slow_path) == MANA_CQ_SEAM)
			return 0;
	}
	mana_lock(&cq->lock);
	return poll_any(cq, count, wc, 0);
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_cq(ibv);
	struct gdma_cqe *cqe;
	uint32_t info;

	if (!mana_cq_glance(cq, &cqe, &info))
		return unlikely(load_relaxed(&cq->slow_path)) ? poll_slowly(cq, count, wc) : 0;
	if (unlikely(count <= 0))
		return poll_slowly(cq, count, wc);
	if (cq->lock.elided)
		return poll_first(cq, count, wc, cqe, info);
	if (unlikely(!mana_grab(&cq->lock)))
		return poll_slowly(cq, count, wc);
	cqe = load_relaxed(&cq->next);
	return poll_first(cq, count, wc, cqe, load_acquire(&cqe->info));
}
