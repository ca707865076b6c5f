// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completes sends: by PSN on RC, by FSN on the MMQ, and by position on UC. */
#include "qp/data/retire.h"

#include "qp/data/stage.h"

/*
 * The MMQ writes CQEs only for signalled WQEs. An unsignalled one is known to be done once the next
 * SQ WQE is acknowledged, as that is fenced behind it.
 */
static bool mmq_wr_is_done(const struct mana_sq *sq, uint32_t op)
{
	return is_before(sq->retired_fsn, sq->done_fsn) || is_before(op, sq->progress->acked_psn);
}

/*
 * Skips, four at a time, the records after @record that need no completion. Returns the last one
 * skipped, or @record.
 */
static inline const struct mana_send_record *skip_unsignalled(const struct mana_send_record *record,
							      const struct mana_send_record *end)
{
	while (record + 4 < end && !((record[1].op | record[2].op | record[3].op | record[4].op) &
				     MANA_RECORD_NEEDS_COMPLETION))
		record += 4;
	return record;
}

/*
 * Completes a record that acked_psn covers. Returns false if it has to wait, and clears @finished
 * if that is for want of room.
 */
static inline_always bool complete_any(struct mana_rc_qp *qp, const struct mana_send_record *record,
				       struct mana_wcs *wcs, bool *finished)
{
	uint32_t op = record->op;

	if ((op & MANA_RECORD_MMQ) && !mmq_wr_is_done(&qp->sq, op))
		return false;
	if (op & GDMA_OP_SIGNALED) {
		*finished = wcs->next != wcs->end;
		if (!*finished)
			return false;
		mana_wc_send(wcs->next++, qp, record, op);
	}
	if (op & MANA_RECORD_MMQ)
		qp->sq.retired_fsn += SEQ_ONE;
	return true;
}

/* Completes records that lie one after the other. Returns the first that has to wait, or @end. */
static inline_always const struct mana_send_record *
complete_stretch(struct mana_rc_qp *qp, const struct mana_send_record *record,
		 const struct mana_send_record *end, struct mana_wcs *wcs, bool *finished)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t acked = sq->progress->acked_psn;

	for (; record != end; record++) {
		uint32_t op = record->op;

		if (!(op & MANA_RECORD_NEEDS_COMPLETION)) {
			record = skip_unsignalled(record, end);
			continue;
		}
		if (!mana_psn_covers(acked, op))
			break;
		/* SENDs and WRITEs need nothing more. */
		if (likely((op & GDMA_OP_TYPE) < IBV_WC_RDMA_READ && wcs->next != wcs->end))
			mana_wc_start(wcs->next++, qp, record->wr_id, op & GDMA_OP_TYPE);
		else if (!complete_any(qp, record, wcs, finished))
			break;
	}
	return record;
}

/* Releases the records before sq->progress->scanned that acked_psn covers. */
static inline_always void release_covered(struct mana_sq *sq)
{
	uint32_t retired = load_relaxed(&sq->progress->retired), index = sq->progress->scanned;

	if (index == retired)
		return;
	/*
	 * The scan may have passed unsignalled WRs that are not yet acknowledged. Searching from
	 * the oldest record visits each only once.
	 */
	if (!mana_psn_covers(sq->progress->acked_psn, mana_send_record(sq, index - 1)->op)) {
		for (index = retired;
		     mana_psn_covers(sq->progress->acked_psn, mana_send_record(sq, index)->op);)
			index++;
		if (index == retired)
			return;
	}
	mana_sq_release(sq->progress, index, mana_send_record(sq, index - 1));
}

static inline_always bool retire(struct mana_rc_qp *qp, struct mana_wcs *wcs, uint32_t posted)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_wcs room = *wcs; /* A copy can stay in registers. */
	bool finished = true;

	while (sq->progress->scanned != posted) {
		const struct mana_send_record *first = mana_send_record(sq, sq->progress->scanned),
					      *stop;
		const struct mana_send_record *end =
			first + MIN(posted - sq->progress->scanned,
				    (~sq->progress->scanned & sq->record_mask) + 1);

		stop = complete_stretch(qp, first, end, &room, &finished);
		sq->progress->scanned += stop - first;
		if (stop != end)
			break;
	}
	wcs->next = room.next;
	release_covered(sq);
	return finished;
}

/* Completes, in posting order, the sends that acked_psn and done_fsn cover. */
bool mana_sq_retire(struct mana_rc_qp *qp, struct mana_wcs *wcs)
{
	return retire(qp, wcs, load_acquire(&qp->sq.posted));
}

void mana_sq_ring_psn(struct mana_rc_qp *qp)
{
	qp->sq.psn_unrung = !mana_qp_may_ring(qp);
	if (!qp->sq.psn_unrung)
		mana_doorbell(qp->sq.doorbells, GDMA_DB_PSN,
			      mana_psn_doorbell_word(qp->sq.progress, qp->sq.progress->armed_psn));
}

/* Whether @psn belongs to a WR that has been posted. */
static inline_always bool is_assigned(struct mana_sq *sq, uint32_t psn, uint32_t posted)
{
	if (unlikely(posted == load_relaxed(&sq->progress->retired)))
		return !is_before(sq->progress->acked_psn, psn);
	return mana_psn_covers(mana_send_record(sq, posted - 1)->op, psn);
}

/*
 * Some ACK CQEs cannot be taken as they are. One that carries a NAK may name the packet that was
 * refused, and one with a PSN that we have not assigned tells us nothing. This rewrites such a CQE
 * as an ACK of what is known to have arrived. It does so in the ring, as the CQE may be read again.
 * It also notes that the CQE has used up the arm, so that the caller arms again.
 */
static void correct_ack_cqe(struct mana_sq *sq, struct gdma_cqe *cqe, uint32_t posted)
{
	bool nak = cqe->aeth & GDMA_CQE_AETH_NAK;
	uint32_t psn = seq_from_number(cqe->sequence) - (nak ? SEQ_ONE : 0);

	/* A NAK may repeat the PSN of an earlier ACK CQE, and must not take that ACK back. */
	if (!is_assigned(sq, psn, posted) || (nak && is_before(psn, sq->progress->acked_psn)))
		psn = sq->progress->acked_psn;
	else if (!nak)
		return;
	cqe->aeth = 0;
	cqe->sequence = seq_to_number(psn);
	sq->progress->armed_psn = psn;
}

/*
 * The device writes one ACK CQE for each arm. Returns the PSN to arm after a CQE for @acked: the
 * last PSN of the oldest signalled WR beyond it. If there is none, it returns the very next PSN,
 * because posting never arms and the next WR must still get its CQE.
 */
static inline uint32_t next_arm(struct mana_sq *sq, uint32_t acked, uint32_t posted)
{
	for (uint32_t index = sq->progress->scanned; index != posted; index++) {
		uint32_t op = mana_send_record(sq, index)->op;

		if ((op & MANA_RECORD_NEEDS_COMPLETION) && !mana_psn_covers(acked, op))
			return op & SEQ_MASK;
	}
	return acked + SEQ_ONE;
}

static inline_always void rearm_past(struct mana_rc_qp *qp, uint32_t psn, uint32_t posted)
{
	struct mana_sq *sq = &qp->sq;

	if (is_before(psn, sq->progress->armed_psn))
		return;
	sq->progress->armed_psn = next_arm(sq, psn, posted);
	if (likely(!load_relaxed(&qp->base.slow_path))) {
		mana_doorbell(sq->doorbells, GDMA_DB_PSN,
			      mana_psn_doorbell_word(sq->progress, sq->progress->armed_psn));
		return;
	}
	if (mana_qp_is_staged(qp))
		sq->progress->armed_psn = mana_stage_limit_arm(qp, psn, sq->progress->armed_psn);
	mana_sq_ring_psn(qp);
}

/*
 * The PSN is armed again when an ACK CQE is first seen, and not when it is consumed: a program may
 * take some of its completions, or none, and then sleep. The armed PSN then lies beyond the CQE's,
 * so seeing that CQE a second time rings no second doorbell.
 */
void mana_sq_rearm_psn(struct mana_rc_qp *qp, struct gdma_cqe *cqe)
{
	uint32_t posted = load_acquire(&qp->sq.posted);

	correct_ack_cqe(&qp->sq, cqe, posted);
	rearm_past(qp, seq_from_number(cqe->sequence), posted);
}

/* Takes an ACK CQE of an RC QP. */
bool mana_take_ack(struct mana_rc_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted);
	bool finished;

	if (unlikely((cqe->aeth & GDMA_CQE_AETH_NAK) ||
		     !is_assigned(sq, seq_from_number(cqe->sequence), posted)))
		correct_ack_cqe(sq, cqe, posted);
	sq->progress->acked_psn = seq_from_number(cqe->sequence);
	finished = retire(qp, wcs, posted);
	if (unlikely(mana_qp_is_staged(qp)) && finished)
		mana_stage_refill(qp);
	rearm_past(qp, sq->progress->acked_psn, posted);
	return finished;
}

/* Finds the last PSN of the WR whose WQE is at @position. */
static bool find_psn(struct mana_sq *sq, uint32_t position, uint32_t *psn)
{
	uint32_t posted = load_acquire(&sq->posted);
	uint32_t start = sq->progress->rollback.left_units * GDMA_UNIT_BYTES;

	for (uint32_t index = load_relaxed(&sq->progress->retired); index != posted; index++) {
		const struct mana_send_record *record = mana_send_record(sq, index);

		if (gdma_same_position(position, start)) {
			*psn = record->op & SEQ_MASK;
			return true;
		}
		start = record->end_position;
	}
	return false;
}

/* A UC CQE names a signalled WQE by its position, and stands for those before it too. */
static bool take_uc_send(struct mana_rc_qp *qp, const struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	bool staged = mana_qp_is_staged(qp);

	if (!(staged && mana_stage_find_psn(qp, cqe->uc_position, &sq->progress->acked_psn)) &&
	    !find_psn(sq, cqe->uc_position, &sq->progress->acked_psn))
		return true;
	if (!mana_sq_retire(qp, wcs))
		return false;
	if (staged)
		mana_stage_refill(qp);
	return true;
}

/* Takes a CQE of the QP's send CQ that is no error. One of an unknown type is skipped. */
bool mana_take_send_cqe(struct mana_rc_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	if (qp->base.ibv.qp_type == IBV_QPT_UC)
		return !gdma_cqe_is_uc_send(cqe) || take_uc_send(qp, cqe, wcs);
	if (cqe->type == GDMA_CQE_ACK)
		return mana_take_ack(qp, cqe, wcs);
	if (cqe->type != GDMA_CQE_MMQ || !qp->sq.extended)
		return true;
	qp->sq.done_fsn = seq_from_number(cqe->sequence);
	return mana_sq_retire(qp, wcs);
}
