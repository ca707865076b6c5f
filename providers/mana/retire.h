// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns the device's progress into completions. Everything here needs the CQ's lock. */
#ifndef MANA_RETIRE_H
#define MANA_RETIRE_H

#include "vendor_err.h"
#include "wqe.h"

static inline enum ibv_wc_opcode mana_send_wc_opcode(uint32_t op)
{
	static const uint8_t opcodes[GDMA_OP_TYPE + 1] = {
		[GDMA_WQE_SEND] = IBV_WC_SEND,
		[GDMA_WQE_SEND_IMM] = IBV_WC_SEND,
		[GDMA_WQE_SEND_INV] = IBV_WC_SEND,
		[GDMA_WQE_WRITE] = IBV_WC_RDMA_WRITE,
		[GDMA_WQE_WRITE_IMM] = IBV_WC_RDMA_WRITE,
		[GDMA_WQE_READ] = IBV_WC_RDMA_READ,
		[GDMA_WQE_LOCAL_INV] = IBV_WC_LOCAL_INV,
	};

	return opcodes[op & GDMA_OP_TYPE];
}

static inline_always void mana_wc_start(struct ibv_wc *wc, const struct mana_qp *qp, uint64_t wr_id,
					enum ibv_wc_opcode opcode)
{
	memset(wc, 0, sizeof(*wc));
	wc->wr_id = wr_id;
	wc->opcode = opcode;
	wc->qp_num = qp->verbs.ibv.qp_num;
}

static inline void mana_wc_fail(struct ibv_wc *wc, uint32_t vendor_err)
{
	wc->status = mana_vendor_err_status(vendor_err);
	wc->vendor_err = vendor_err;
}

/* Fills in a receive's completion from the fields of its CQE. */
static inline_always void mana_wc_receive(struct ibv_wc *wc, const struct mana_qp *qp,
					  uint64_t wr_id, uint32_t type, uint32_t length,
					  uint32_t operand)
{
	mana_wc_start(wc, qp, wr_id, IBV_WC_RECV);
	wc->byte_len = length;
	if (likely(type == GDMA_CQE_RECV))
		return;
	if (type == GDMA_CQE_RECV_INV) {
		wc->wc_flags = IBV_WC_WITH_INV;
		wc->invalidated_rkey = operand;
		return;
	}
	wc->wc_flags = IBV_WC_WITH_IMM;
	wc->imm_data = __builtin_bswap32(operand);
	if (type == GDMA_CQE_RECV_WRITE_IMM)
		wc->opcode = IBV_WC_RECV_RDMA_WITH_IMM;
}

/* Whether @psn has reached the last packet of the WR whose record has @op. */
static inline bool mana_psn_covers(uint32_t psn, uint32_t op)
{
	return !is_before(psn | ~SEQ_MASK, op);
}

/* No CQE gives a READ's length, but its WQE is still in the ring. */
static inline uint32_t read_length(const struct mana_sq *sq, const struct mana_send_record *record)
{
	uint32_t bytes = mana_send_wqe_bytes(sq, IBV_WR_RDMA_READ, 1, sq->wqe_bytes);
	const struct gdma_send_head *wqe = mana_ring_at(&sq->ring, record->end_position - bytes);

	return wqe->length;
}

/* The MMQ reports only signalled WQEs. For the rest, the next SQ WQE is fenced behind them. */
static inline bool mmq_wr_is_done(const struct mana_sq *sq, uint32_t op)
{
	return is_before(sq->retired_fsn, sq->done_fsn) || is_before(op, sq->acked_psn);
}

/*
 * Completes, in posting order, the sends that acked_psn and done_fsn cover. Returns false if there
 * are more than @wcs has room for.
 */
static inline_always bool mana_sq_retire(struct mana_qp *qp, struct mana_wcs *wcs)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted), acked = sq->acked_psn;
	uint32_t retired = load_relaxed(&sq->retired), index = sq->scanned;
	const struct mana_send_record *last = NULL;
	bool finished = true;

	for (; index != posted; index++) {
		const struct mana_send_record *record = mana_send_record(sq, index);
		uint32_t op = record->op;

		if (!(op & MANA_RECORD_NOTABLE))
			continue;
		if (!mana_psn_covers(acked, op) ||
		    (unlikely(op & MANA_RECORD_MMQ) && !mmq_wr_is_done(sq, op)))
			break;
		if (likely(op & GDMA_OP_SIGNALED)) {
			if (unlikely(wcs->next == wcs->end)) {
				finished = false;
				break;
			}
			mana_wc_start(wcs->next, qp, record->wr_id, mana_send_wc_opcode(op));
			if ((op & GDMA_OP_TYPE) == GDMA_WQE_READ)
				wcs->next->byte_len = read_length(sq, record);
			wcs->next++;
		}
		if (unlikely(op & MANA_RECORD_MMQ))
			sq->retired_fsn += SEQ_ONE;
		last = record;
		retired = index + 1;
	}
	sq->scanned = index;

	/* Unsignalled WRs that no completion has swept along. */
	for (; retired != index && mana_psn_covers(acked, mana_send_record(sq, retired)->op);
	     retired++)
		last = mana_send_record(sq, retired);

	if (likely(last)) {
		__atomic_store_n(sq->left_units, last->end_position / GDMA_UNIT_BYTES,
				 __ATOMIC_RELAXED);
		/* The device must see that it cannot roll back to these before they are reused. */
		dma_write_barrier();
		store_release(&sq->retired, retired);
	}
	return finished;
}

/* poll.c: the same out of line, and the doorbell for armed_psn. */
bool mana_sq_retire_any(struct mana_qp *qp, struct mana_wcs *wcs);
void mana_sq_ring_psn(struct mana_qp *qp);

/*
 * The device reports acknowledgements once per arm. Asks for the next report, after one of @acked:
 * when the oldest signalled WR beyond it is done or, as posting never arms, at the next packet.
 */
static inline_always void mana_sq_arm_after(struct mana_qp *qp, uint32_t acked)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted), psn = acked + SEQ_ONE;

	for (uint32_t index = sq->scanned; index != posted; index++) {
		uint32_t op = mana_send_record(sq, index)->op;

		if ((op & MANA_RECORD_NOTABLE) && !mana_psn_covers(acked, op)) {
			psn = op & SEQ_MASK;
			break;
		}
	}
	sq->armed_psn = psn;
	if (unlikely(load_relaxed(&qp->detour)))
		mana_sq_ring_psn(qp);
	else
		mana_doorbell_store(qp->doorbells, GDMA_DB_PSN,
				    gdma_psn_doorbell_word(sq->read_ring.id, psn));
}

#endif
