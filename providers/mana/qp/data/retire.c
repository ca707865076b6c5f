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
	return is_before(sq->retired_fsn, sq->done_fsn) || is_before(op, mana_sq_acked_psn(sq));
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
	uint32_t acked = mana_sq_acked_psn(sq);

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
	uint32_t end_position;

	if (index == retired)
		return;
	/*
	 * The scan may have passed unsignalled WRs that are not yet acknowledged. Searching from
	 * the oldest record visits each only once.
	 */
	if (!mana_psn_covers(mana_sq_acked_psn(sq), mana_send_record(sq, index - 1)->op)) {
		for (index = retired;
		     mana_psn_covers(mana_sq_acked_psn(sq), mana_send_record(sq, index)->op);)
			index++;
		if (index == retired)
			return;
	}
	/* The stage may have freed later WQEs already. */
	end_position = mana_send_record(sq, index - 1)->end_position;
	if (likely(is_before(sq->progress->rollback.left_units * GDMA_UNIT_BYTES, end_position)))
		mana_sq_free_wqes(sq->progress, end_position);
	store_release(&sq->progress->retired, index);
}

/* Completes, in posting order, the sends that acked_psn and done_fsn cover. */
bool mana_sq_retire(struct mana_rc_qp *qp, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = mana_sq_posted(sq);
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

static inline void note_acked(struct mana_sq *sq, uint32_t psn)
{
	if (is_before(mana_sq_acked_psn(sq), psn))
		store_release(&sq->progress->acked_psn, psn);
}

/* Returns the CQE's PSN, or MANA_UNARMED if that is not one that has simply been acknowledged. */
static inline uint32_t note_ack(struct mana_sq *sq, const struct gdma_cqe *cqe)
{
	uint32_t psn = seq_from_number(cqe->sequence), posted = mana_sq_posted(sq);
	bool is_nak = cqe->aeth & GDMA_CQE_AETH_NAK;
	uint32_t last_assigned = posted == load_relaxed(&sq->progress->retired) ?
					 mana_sq_acked_psn(sq) :
					 mana_send_record(sq, posted - 1)->op;

	/* A NAK may name the packet that was refused, so only those before it count. */
	if (unlikely(is_nak))
		psn -= SEQ_ONE;
	if (unlikely(!mana_psn_covers(last_assigned, psn)))
		return MANA_UNARMED;
	note_acked(sq, psn);
	return is_nak ? MANA_UNARMED : psn;
}

/* A UC CQE names a signalled WQE by its position, and stands for those before it too. */
static uint32_t psn_of_uc_send(struct mana_rc_qp *qp, const struct gdma_cqe *cqe)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t start = sq->progress->rollback.left_units * GDMA_UNIT_BYTES;
	uint32_t posted = mana_sq_posted(sq), psn = mana_sq_acked_psn(sq);

	if (mana_qp_is_staged(qp) && mana_stage_find_psn(qp, cqe->uc_position, &psn))
		return psn;
	for (uint32_t index = load_relaxed(&sq->progress->retired); index != posted; index++) {
		const struct mana_send_record *record = mana_send_record(sq, index);

		if (!is_before(start, record->end_position))
			continue;
		if (gdma_same_position(cqe->uc_position, start))
			return record->op & SEQ_MASK;
		start = record->end_position;
	}
	return psn;
}

/* Returns what note_ack() does. */
static inline_always uint32_t note_progress(struct mana_rc_qp *qp, struct gdma_cqe *cqe)
{
	uint32_t cqe_psn = MANA_UNARMED;

	if (likely(cqe->type == GDMA_CQE_ACK))
		cqe_psn = note_ack(&qp->sq, cqe);
	else
		note_acked(&qp->sq, psn_of_uc_send(qp, cqe));
	mana_cqe_set_type(cqe, MANA_CQE_NOTED);
	return cqe_psn;
}

/*
 * This is done when a CQE is first seen, and not when it is consumed: a program may take some of
 * its completions, or none, and then sleep.
 */
static inline void feed_and_rearm(struct mana_rc_qp *qp, uint32_t cqe_psn)
{
	for (;;) {
		/* Load this before the flag. If a post stages the QP after that, the swap fails. */
		uint64_t published = load_acquire(&qp->sq.published);

		if (unlikely(mana_qp_is_staged(qp))) {
			if (mana_stage_refill(qp, cqe_psn))
				return;
		} else if (qp->base.ibv.qp_type != IBV_QPT_RC ||
			   mana_sq_try_rearm(qp, published, cqe_psn, MANA_UNARMED)) {
			return;
		}
	}
}

void mana_sq_note_cqe(struct mana_rc_qp *qp, struct gdma_cqe *cqe)
{
	feed_and_rearm(qp, note_progress(qp, cqe));
}

/* Takes a CQE of the QP's send CQ that is no error. One of an unknown type is skipped. */
bool mana_take_send_cqe(struct mana_rc_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	if (likely(mana_cqe_reports_sends(qp, cqe))) {
		uint32_t cqe_psn = note_progress(qp, cqe);
		bool finished = mana_sq_retire(qp, wcs);

		feed_and_rearm(qp, cqe_psn);
		return finished;
	}
	if (cqe->type == GDMA_CQE_MMQ && qp->sq.extended)
		qp->sq.done_fsn = seq_from_number(cqe->sequence);
	else if (cqe->type != MANA_CQE_NOTED)
		return true;
	return mana_sq_retire(qp, wcs);
}
