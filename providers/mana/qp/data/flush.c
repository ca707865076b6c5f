// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The poller's side of a failure: reads error CQEs, and flushes.
 *
 * The device flushes nothing. Once it has stopped a QP, each side that still has records becomes a
 * completion source of its CQ, and gives every WR a completion: the error to the one that failed,
 * if we know which, and WR_FLUSH_ERR to the rest.
 */
#include "qp/data/flush.h"

#include "cq/source.h"
#include "qp/data/retire.h"

void mana_sq_flush_later(struct mana_rc_qp *qp)
{
	if (mana_sq_posted(&qp->sq) != load_relaxed(&qp->sq.progress->retired))
		mana_cq_add_flush(mana_send_cq(&qp->base), &qp->sq.source, qp->send_cq_ring);
}

void mana_rq_flush_later(struct mana_rc_qp *qp)
{
	if (load_acquire(&qp->rq.posted) != load_relaxed(&qp->rq.retired))
		mana_cq_add_flush(mana_recv_cq(&qp->base), &qp->rq.source, qp->recv_cq_ring);
}

/* Call only when the device is known to have ended all DMA for the QP. */
void mana_qp_stop(struct mana_rc_qp *qp)
{
	atomic_fetch_or(&qp->base.slow_path, MANA_QP_STOPPED);
	mana_sq_flush_later(qp);
	mana_rq_flush_later(qp);
}

/* @reported says that a completion carries the error; if not, an event will. */
void mana_qp_fail_later(struct mana_rc_qp *qp, uint32_t vendor_err, bool reported)
{
	unsigned int none = 0;

	if (atomic_compare_exchange_strong(&qp->failure, &none,
					   vendor_err | (reported ? 0 : MANA_FAILURE_UNREPORTED)))
		mana_defer(qp->base.ctx, &qp->fail);
}

bool mana_sq_flush(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_rc_qp *qp = container_of(source, struct mana_rc_qp, sq.source);
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = mana_sq_posted(sq), index = load_relaxed(&sq->progress->retired);

	sq->error_assigned = true;
	for (; index != posted && wcs->next != wcs->end; index++, wcs->next++) {
		const struct mana_send_record *record = mana_send_record(sq, index);
		bool failed = sq->vendor_err && index == sq->failed_wr;

		mana_wc_start(wcs->next, qp, record->wr_id, record->op & GDMA_OP_TYPE);
		mana_wc_fail(wcs->next, failed ? sq->vendor_err : MANA_ERR_SW_FLUSHED);
	}
	sq->progress->scanned = index;
	store_release(&sq->progress->retired, index);
	return index == posted;
}

bool mana_rq_flush(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_rc_qp *qp = container_of(source, struct mana_rc_qp, rq.source);
	struct mana_rq *rq = &qp->rq;
	uint32_t posted = load_acquire(&rq->posted), index = load_relaxed(&rq->retired);

	rq->error_assigned = true;
	for (; index != posted && wcs->next != wcs->end; index++, wcs->next++) {
		mana_wc_start(wcs->next, qp, mana_recv_record(rq, index)->wr_id, IBV_WC_RECV);
		mana_wc_fail(wcs->next, rq->vendor_err ? rq->vendor_err : MANA_ERR_SW_FLUSHED);
		rq->vendor_err = 0;
	}
	store_release(&rq->retired, index);
	return index == posted;
}

/*
 * Finds the failed WR from the sequence number in an error CQE, which is an FSN if @on_mmq and a
 * PSN otherwise. Earlier WRs on the same queue have succeeded. If the failed WR was fenced, so have
 * the WRs that it waited for on the other queue.
 */
static bool find_failed_wr(struct mana_sq *sq, uint32_t sequence, bool on_mmq)
{
	uint32_t posted = mana_sq_posted(sq), fsn = sq->retired_fsn;

	for (uint32_t index = load_relaxed(&sq->progress->retired); index != posted; index++) {
		uint32_t op = mana_send_record(sq, index)->op;
		bool is_mmq = op & MANA_RECORD_MMQ;
		uint32_t last = is_mmq ? fsn + SEQ_ONE : op & SEQ_MASK;

		if (is_mmq == on_mmq && !is_before(last, sequence)) {
			sq->failed_wr = index;
			sq->done_fsn = fsn;
			if (!on_mmq)
				store_release(&sq->progress->acked_psn, sequence - SEQ_ONE);
			else if (op & GDMA_OP_FENCE)
				store_release(&sq->progress->acked_psn, op & SEQ_MASK);
			return true;
		}
		if (is_mmq)
			fsn = last;
	}
	return false;
}

/* Returns whether a completion will carry the error. */
static bool assign_send_error(struct mana_rc_qp *qp, const struct gdma_cqe *cqe, bool on_mmq,
			      uint32_t vendor_err)
{
	struct mana_sq *sq = &qp->sq;

	if (sq->error_assigned)
		return true;
	sq->error_assigned = true;
	/*
	 * The error goes to the oldest WR on UC, whose CQEs may have no valid PSN, and if the PSN
	 * fits no WR.
	 */
	if (qp->base.ibv.qp_type != IBV_QPT_RC ||
	    !find_failed_wr(sq, seq_from_number(cqe->sequence), on_mmq))
		sq->failed_wr = load_relaxed(&sq->progress->retired);
	if (sq->failed_wr != mana_sq_posted(sq))
		sq->vendor_err = vendor_err;
	return sq->vendor_err;
}

static bool assign_receive_error(struct mana_rc_qp *qp, uint32_t vendor_err)
{
	struct mana_rq *rq = &qp->rq;

	if (rq->error_assigned)
		return true;
	rq->error_assigned = true;
	if (mana_is_peers_fault(vendor_err))
		return false;
	if (load_relaxed(&rq->retired) != load_acquire(&rq->posted))
		rq->vendor_err = vendor_err;
	return rq->vendor_err;
}

/* One fault may give an error CQE on each of a QP's queues. The first on each side counts. */
bool mana_take_error(struct mana_cq_ring *ring, struct mana_rc_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs)
{
	uint32_t queue = load_relaxed(&cqe->info) & GDMA_CQE_QUEUE;
	uint32_t vendor_err = mana_cqe_error(cqe);
	bool on_mmq = queue == (GDMA_CQE_IS_SEND | qp->sq.mmq.id);
	bool send_side = mana_qp_is_send_side(qp, queue);
	bool is_flush, reported = false;

	if (ring != qp->send_cq_ring && ring != qp->recv_cq_ring)
		return true;
	/* The device's own flush code says nothing of how far the WRs had come. */
	is_flush = mana_vendor_err_status(vendor_err) == IBV_WC_WR_FLUSH_ERR;
	send_side = send_side && ring == qp->send_cq_ring;
	if (is_flush)
		reported = true;
	else if (send_side)
		reported = assign_send_error(qp, cqe, on_mmq, vendor_err);
	else if (queue == qp->rq.ring.id && ring == qp->recv_cq_ring)
		reported = assign_receive_error(qp, vendor_err);

	mana_qp_stop(qp);
	mana_qp_fail_later(qp, is_flush ? 0 : vendor_err, reported);
	return !send_side || mana_sq_retire(qp, wcs);
}
