// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completes sends: by PSN on RC, by FSN on the MMQ, and by position on UC. */
#include "qp/data/retire.h"

/* The MMQ reports only signalled WQEs. For the rest, the next SQ WQE is fenced behind them. */
static bool mmq_wr_is_done(const struct mana_sq *sq, uint32_t op)
{
	return is_before(sq->retired_fsn, sq->done_fsn) || is_before(op, sq->acked_psn);
}

/* Completes, in posting order, the sends that acked_psn and done_fsn cover. */
bool mana_sq_retire(struct mana_qp *qp, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted), acked = sq->acked_psn;
	uint32_t retired = load_relaxed(&sq->retired), index = sq->scanned;
	bool finished = true;

	for (; index != posted; index++) {
		const struct mana_send_record *record = mana_send_record(sq, index);
		uint32_t op = record->op;

		if (!(op & MANA_RECORD_NEEDS_COMPLETION))
			continue;
		if (!mana_psn_covers(acked, op) ||
		    ((op & MANA_RECORD_MMQ) && !mmq_wr_is_done(sq, op)))
			break;
		if (op & GDMA_OP_SIGNALED) {
			finished = wcs->next != wcs->end;
			if (!finished)
				break;
			mana_wc_send(wcs->next++, qp, record, op);
		}
		if (op & MANA_RECORD_MMQ)
			sq->retired_fsn += SEQ_ONE;
		retired = index + 1;
	}
	sq->scanned = index;

	/* Unsignalled WRs that no completion has swept along. */
	while (retired != index && mana_psn_covers(acked, mana_send_record(sq, retired)->op))
		retired++;
	if (retired != load_relaxed(&sq->retired))
		mana_sq_release(sq, retired, mana_send_record(sq, retired - 1));
	return finished;
}

void mana_sq_ring_psn(struct mana_qp *qp)
{
	qp->sq.psn_unrung = !mana_qp_may_ring(qp);
	if (!qp->sq.psn_unrung)
		mana_doorbell(qp->ctx, GDMA_DB_PSN,
			      mana_psn_doorbell_word(&qp->sq, qp->sq.armed_psn));
}

static bool is_assigned(struct mana_sq *sq, uint32_t psn)
{
	uint32_t posted = load_acquire(&sq->posted);

	if (posted == load_relaxed(&sq->retired))
		return !is_before(sq->acked_psn, psn);
	return mana_psn_covers(mana_send_record(sq, posted - 1)->op, psn);
}

/*
 * An ACK CQE may carry a NAK, whose PSN may be that of the refused packet, and a PSN that we have
 * not assigned says nothing. Rewrites such a CQE in the ring as an ACK of what is known to have
 * arrived, since it may be read again, and notes that it has used up the armed PSN.
 */
static void correct_ack_cqe(struct mana_sq *sq, struct gdma_cqe *cqe)
{
	bool nak = cqe->aeth & GDMA_CQE_AETH_NAK;
	uint32_t psn = seq_from_number(cqe->sequence) - (nak ? SEQ_ONE : 0);

	if (!is_assigned(sq, psn))
		psn = sq->acked_psn;
	else if (!nak)
		return;
	cqe->aeth = 0;
	cqe->sequence = seq_to_number(psn);
	sq->armed_psn = psn;
}

static void rearm_past(struct mana_qp *qp, uint32_t psn)
{
	struct mana_sq *sq = &qp->sq;

	if (is_before(psn, sq->armed_psn))
		return;
	sq->armed_psn = mana_sq_next_arm(sq, psn);
	mana_sq_ring_psn(qp);
}

/*
 * The PSN is armed again when an ACK CQE is first seen, and not when it is consumed: a program may
 * take some of its completions, or none, and then sleep. The armed PSN then lies beyond the CQE's,
 * so seeing that CQE a second time rings no second doorbell.
 */
void mana_sq_rearm_psn(struct mana_qp *qp, struct gdma_cqe *cqe)
{
	correct_ack_cqe(&qp->sq, cqe);
	rearm_past(qp, seq_from_number(cqe->sequence));
}

static bool take_ack(struct mana_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	bool finished;

	correct_ack_cqe(&qp->sq, cqe);
	qp->sq.acked_psn = seq_from_number(cqe->sequence);
	finished = mana_sq_retire(qp, wcs);
	rearm_past(qp, qp->sq.acked_psn);
	return finished;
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
			return mana_sq_retire(qp, wcs);
		}
		start = record->end_position;
	}
	return true;
}

/* Takes a CQE of the QP's send CQ that is no error. One of an unknown type is skipped. */
bool mana_take_send_cqe(struct mana_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	if (qp->verbs.ibv.qp_type == IBV_QPT_UC)
		return !gdma_cqe_is_uc_send(cqe) || take_uc_send(qp, cqe, wcs);
	if (cqe->type == GDMA_CQE_ACK)
		return take_ack(qp, cqe, wcs);
	if (cqe->type != GDMA_CQE_MMQ || !qp->sq.extended)
		return true;
	qp->sq.done_fsn = seq_from_number(cqe->sequence);
	return mana_sq_retire(qp, wcs);
}
