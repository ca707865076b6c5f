// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turns the device's progress into completions. Everything here needs the CQ's lock. */
#ifndef MANA_RETIRE_H
#define MANA_RETIRE_H

#include "hw/vendor_err.h"
#include "qp/data/wqe.h"

static inline_always void mana_wc_start(struct ibv_wc *wc, const struct mana_rc_qp *qp,
					uint64_t wr_id, enum ibv_wc_opcode opcode)
{
	wc->wr_id = wr_id;
	memset(&wc->status, 0, sizeof(*wc) - sizeof(wr_id));
	wc->opcode = opcode;
	wc->qp_num = qp->base.ibv.qp_num;
}

static inline void mana_wc_fail(struct ibv_wc *wc, uint32_t vendor_err)
{
	wc->status = mana_vendor_err_status(vendor_err);
	wc->vendor_err = vendor_err;
}

/* Fills in a receive's completion from the fields of its CQE. */
static inline_always void mana_wc_receive(struct ibv_wc *wc, const struct mana_rc_qp *qp,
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

static inline_always void mana_wc_send(struct ibv_wc *wc, const struct mana_rc_qp *qp,
				       const struct mana_send_record *record, uint32_t op)
{
	enum ibv_wc_opcode opcode = op & GDMA_OP_TYPE;

	mana_wc_start(wc, qp, record->wr_id, opcode);
	if (unlikely(opcode == IBV_WC_RDMA_READ))
		wc->byte_len = *mana_read_length(&qp->sq, record - qp->sq.records);
}

/* Returns false, and takes nothing, if the CQE is not for the oldest receive. */
static inline_always bool mana_take_receive(struct mana_rc_qp *qp, const struct gdma_cqe *cqe,
					    struct ibv_wc *wc)
{
	struct mana_rq *rq = &qp->rq;
	uint32_t retired = load_relaxed(&rq->retired);
	const struct mana_recv_record *record;

	if (unlikely(retired == load_acquire(&rq->posted) ||
		     !gdma_same_position(cqe->position_bytes, rq->retired_position)))
		return false;
	record = mana_recv_record(rq, retired);
	rq->retired_position = record->end_position;
	mana_wc_receive(wc, qp, record->wr_id, cqe->type, cqe->length, cqe->operand);
	store_release(&rq->retired, retired + 1);
	return true;
}

static inline bool mana_cqe_reports_sends(const struct mana_rc_qp *qp, const struct gdma_cqe *cqe)
{
	if (qp->base.ibv.qp_type == IBV_QPT_RC)
		return cqe->type == GDMA_CQE_ACK;
	return gdma_cqe_is_uc_send(cqe) && !gdma_cqe_is_error(cqe);
}

/*
 * retire.c. Those that take @wcs return false if they have more completions than fit; the CQE then
 * stays in the ring.
 */
bool mana_sq_retire(struct mana_rc_qp *qp, struct mana_wcs *wcs);
bool mana_take_send_cqe(struct mana_rc_qp *qp, struct gdma_cqe *cqe, struct mana_wcs *wcs);

/* Takes note of a new CQE that reports on sends, arms and feeds, but completes nothing. */
void mana_sq_note_cqe(struct mana_rc_qp *qp, struct gdma_cqe *cqe);

#endif
