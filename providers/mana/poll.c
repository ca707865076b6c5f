// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls and arms CQs. */
#include "retire.h"
#include "srq.h"

void mana_sq_ring_psn(struct mana_qp *qp)
{
	qp->sq.psn_unrung = !mana_qp_may_ring(qp);
	if (!qp->sq.psn_unrung)
		mana_doorbell(qp->ctx, GDMA_DB_PSN,
			      gdma_psn_doorbell_word(qp->sq.read_ring.id, qp->sq.armed_psn));
}

/*
 * Rewrites a report that cannot be taken at its word as one that can. A NAK may name the packet
 * that it refuses, and a PSN that we have not assigned says nothing. Either way the arm is spent.
 */
static inline_never uint32_t repair_ack(struct mana_sq *sq, struct gdma_cqe *cqe)
{
	uint32_t psn =
		seq_from_number(cqe->sequence) - (cqe->aeth & GDMA_CQE_AETH_NAK ? SEQ_ONE : 0);

	if (!is_before(psn, load_relaxed(&sq->posted_psn)))
		psn = sq->acked_psn;
	cqe->aeth = 0;
	cqe->sequence = seq_to_number(psn);
	sq->armed_psn = psn;
	return psn;
}

static inline_always uint32_t acked_psn_of(struct mana_sq *sq, struct gdma_cqe *cqe)
{
	uint32_t psn = seq_from_number(cqe->sequence);

	if (unlikely((cqe->aeth & GDMA_CQE_AETH_NAK) ||
		     !is_before(psn, load_relaxed(&sq->posted_psn))))
		return repair_ack(sq, cqe);
	return psn;
}

/*
 * Arms again at the first sight of a report, not when it is used up: a program may take some of its
 * completions, or none, and then sleep. Having armed beyond the report, we know it at second sight.
 */
static inline_always void answer_ack(struct mana_qp *qp, uint32_t psn)
{
	if (likely(!is_before(psn, qp->sq.armed_psn)))
		mana_sq_arm_after(qp, psn);
}

/* Each take_*() returns false if the CQE has more completions than fit; it then stays in the ring.
 */
static inline_always bool take_ack(struct mana_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	uint32_t psn = acked_psn_of(&qp->sq, cqe);
	bool finished;

	qp->sq.acked_psn = psn;
	finished = mana_sq_retire(qp, wcs);
	answer_ack(qp, psn);
	return finished;
}

static inline_always void take_receive(struct mana_qp *qp, const struct gdma_cqe *cqe,
				       struct mana_wcs *wcs)
{
	struct mana_rq *rq = &qp->rq;
	uint32_t retired = load_relaxed(&rq->retired);
	const struct mana_recv_record *record = mana_recv_record(rq, retired);

	if (unlikely(retired == load_acquire(&rq->posted) ||
		     !gdma_same_position(cqe->position_bytes, rq->retired_position)))
		return;
	mana_wc_receive(wcs->next++, qp, record->wr_id, cqe->type, cqe->length, cqe->operand);
	rq->retired_position = record->end_position;
	store_release(&rq->retired, retired + 1);
}

inline_never bool mana_sq_retire_any(struct mana_qp *qp, struct mana_wcs *wcs)
{
	return mana_sq_retire(qp, wcs);
}

/* A UC CQE names a signalled WQE by its position, and stands for those before it too. */
static bool take_uc_send(struct mana_qp *qp, const struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted);
	uint32_t start = *sq->left_units * GDMA_UNIT_BYTES;

	for (uint32_t index = load_relaxed(&sq->retired); index != posted; index++) {
		const struct mana_send_record *record = mana_send_record(sq, index);

		if (gdma_same_position(cqe->uc_position, start)) {
			sq->acked_psn = record->op & SEQ_MASK;
			return mana_sq_retire_any(qp, wcs);
		}
		start = record->end_position;
	}
	return true;
}

static inline_never bool take_other(struct mana_cq *cq, struct mana_qp *qp, struct gdma_cqe *cqe,
				    struct mana_wcs *wcs)
{
	bool is_uc_send = cqe->type == GDMA_CQE_UC_SEND && qp->verbs.ibv.qp_type == IBV_QPT_UC &&
			  (load_relaxed(&cqe->info) & GDMA_CQE_IS_SEND);

	if (cqe->type == GDMA_CQE_ERROR || (is_uc_send && gdma_cqe_vendor_err(cqe)))
		return mana_take_error(cq, qp, cqe, wcs);
	if (mana_send_cq(qp) != cq)
		return true;
	if (is_uc_send)
		return take_uc_send(qp, cqe, wcs);
	if (cqe->type == GDMA_CQE_MMQ && qp->sq.wqe_bytes) {
		qp->sq.done_fsn = seq_from_number(cqe->sequence);
		return mana_sq_retire_any(qp, wcs);
	}
	return true;
}

static inline bool is_ack_for(struct mana_cq *cq, struct mana_qp *qp, const struct gdma_cqe *cqe)
{
	return cqe->type == GDMA_CQE_ACK && likely(mana_send_cq(qp) == cq);
}

static inline_always bool take(struct mana_cq *cq, struct mana_qp *qp, struct gdma_cqe *cqe,
			       struct mana_wcs *wcs)
{
	struct mana_wcs copy;
	bool finished;

	if (is_ack_for(cq, qp, cqe))
		return take_ack(qp, cqe, wcs);
	if (likely(cqe->type >= GDMA_CQE_RECV && cqe->type <= GDMA_CQE_RECV_WRITE_IMM &&
		   mana_recv_cq(qp) == cq)) {
		if (qp->member)
			wcs->next += mana_srq_take(qp, cqe, wcs->next);
		else
			take_receive(qp, cqe, wcs);
		return true;
	}
	/* Only the copy escapes, so that the common cases keep theirs in registers. */
	copy = *wcs;
	finished = take_other(cq, qp, cqe, &copy);
	wcs->next = copy.next;
	return finished;
}

static inline_always void take_cqes(struct mana_cq *cq, struct mana_wcs *wcs)
{
	do {
		struct gdma_cqe *cqe = load_relaxed(&cq->next);
		uint32_t info = load_acquire(&cqe->info);
		uint32_t owner = field_get(GDMA_CQE_OWNER, info);
		struct mana_qp *qp;

		if (owner != cq->owner) {
			if (unlikely(owner != load_relaxed(&cq->stale_owner)))
				mana_cq_overflowed(cq);
			return;
		}
		/* The owner comes first, or we could pair it with the body from the previous lap.
		 */
		dma_read_barrier();
		qp = mana_qp_table_find(&cq->ctx->qps, info);
		if (likely(qp) && !take(cq, qp, cqe, wcs))
			return;
		mana_cq_advance(cq, cqe);
	} while (wcs->next != wcs->end);
}

static inline_never struct ibv_wc *collect(struct mana_cq *cq, struct mana_wcs wcs)
{
	if ((load_acquire(&cq->attention) & ~MANA_CQ_SEAM) == MANA_CQ_BACKLOG)
		mana_cq_collect(cq, &wcs);
	return wcs.next;
}

static inline_never int refuse_poll(struct mana_cq *cq)
{
	if (mana_cq_is_ethernet(cq))
		return -verbs_refuse(cq->ibv.context, EOPNOTSUPP,
				     "poll CQ: raw packet queues are driven through manadv");
	return -EOVERFLOW;
}

static inline_never int poll_fully(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	const unsigned int unusable = MANA_CQ_OVERFLOWED | MANA_CQ_ETHERNET;
	struct mana_wcs wcs = { wc, wc + count };
	int taken;

	mana_lock(&cq->lock);
	/* The backlog goes first, lest a busy ring starve it, and last, as the ring may hold it up.
	 */
	if (unlikely(load_relaxed(&cq->attention))) {
		wcs.next = collect(cq, wcs);
		if (wcs.next == wcs.end || (load_relaxed(&cq->attention) & unusable))
			goto unlock;
	}
	take_cqes(cq, &wcs);
	if (wcs.next != wcs.end && unlikely(load_relaxed(&cq->attention)))
		wcs.next = collect(cq, wcs);
unlock:
	mana_unlock(&cq->lock);
	mana_epilogue(cq->ctx);

	taken = wcs.next - wc;
	if (unlikely(!taken) && (load_relaxed(&cq->attention) & unusable))
		return refuse_poll(cq);
	return taken;
}

static inline_never int poll_idle(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (load_relaxed(&cq->attention) & MANA_CQ_SEAM)
		cq->ctx->seam.work();
	if (count <= 0 ||
	    (mana_cq_ring_is_empty(cq) && load_relaxed(&cq->attention) == MANA_CQ_SEAM))
		return count < 0 ? -EINVAL : 0;
	return poll_fully(cq, count, wc);
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_cq(ibv);

	if (unlikely(count <= 0))
		return poll_idle(cq, count, wc);
	if (!mana_cq_ring_is_empty(cq))
		return poll_fully(cq, count, wc);
	return unlikely(load_relaxed(&cq->attention)) ? poll_idle(cq, count, wc) : 0;
}

/* An unread report has spent its QP's arm, so no later send could wake the sleeper. */
static void answer_unread_acks(struct mana_cq *cq)
{
	struct gdma_cqe *cqe;

	if (is_before(cq->answered, mana_cq_head(cq)))
		cq->answered = mana_cq_head(cq);
	for (; (cqe = mana_cq_peek(cq, cq->answered)); cq->answered++) {
		struct mana_qp *qp = mana_qp_table_find(&cq->ctx->qps, load_relaxed(&cqe->info));

		if (qp && is_ack_for(cq, qp, cqe))
			answer_ack(qp, acked_psn_of(&qp->sq, cqe));
	}
}

/* No CQE says whether its message was solicited, so every completion counts as such. */
int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct mana_cq *cq = to_cq(ibv);

	(void)solicited_only;
	if (mana_cq_is_ethernet(cq))
		return verbs_refuse(ibv->context, EOPNOTSUPP,
				    "arm CQ: raw packet queues are driven through manadv");

	mana_lock(&cq->lock);
	/*
	 * The device ignores a repeated index and rejects one beyond its own. If neither branch
	 * applies, the last arm has not fired and still stands.
	 */
	if (is_before(cq->rung, mana_cq_head(cq)))
		mana_cq_doorbell(cq, mana_cq_head(cq), true);
	else if (mana_cq_is_written(cq, cq->rung))
		mana_cq_doorbell(cq, cq->rung + 1, true);
	answer_unread_acks(cq);
	if (ibv->channel)
		mana_cq_note_armed(cq, cq->rung);
	mana_unlock(&cq->lock);
	mana_epilogue(cq->ctx);
	return 0;
}
