// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets the send side up, and ends the posts that cannot just store one doorbell. */
#include "qp/data/sq.h"

#include "qp/data/append.h"
#include "qp/data/flush.h"
#include "qp/data/stage.h"

void mana_sq_set_format(struct mana_sq *sq, uint32_t wqe_bytes)
{
	sq->extended = wqe_bytes;
	sq->min_wqe_bytes = sq->extended ? wqe_bytes : gdma_send_wqe_bytes(1, true);
	sq->growth_mask = sq->extended ? 0 : ~UINT64_C(1);
	sq->min_tail_bytes = sq->extended ? sizeof(struct gdma_send_tail) : 0;
}

static uint64_t header_checks(enum ibv_wr_opcode opcode, bool extended)
{
	if (opcode == IBV_WR_RDMA_READ)
		return extended ? GDMA_HDR_CHECK_RSN : 0;
	return extended || opcode != IBV_WR_RDMA_WRITE ? GDMA_HDR_CHECK_SN : 0;
}

static uint64_t header_for_one_sge(const struct mana_sq *sq, enum ibv_wr_opcode opcode)
{
	bool long_oob = mana_tail_bytes(sq, opcode);
	uint32_t slots =
		(sq->min_wqe_bytes - sizeof(struct gdma_send_head)) / sizeof(struct gdma_sge) -
		long_oob;

	return (sq->extended ? GDMA_HDR_EXTENDED : 0) | header_checks(opcode, sq->extended) |
	       field_put(GDMA_HDR_OOB, long_oob ? GDMA_OOB_LONG : GDMA_OOB_SHORT) |
	       field_put(GDMA_HDR_MTU, sq->mtu_bytes) | field_put(GDMA_HDR_SLOTS, slots) |
	       field_put(GDMA_HDR_PADDING, slots - 1);
}

void mana_sq_start(struct mana_rc_qp *qp, enum ibv_mtu mtu, uint32_t psn)
{
	struct mana_sq *sq = &qp->sq;

	sq->mtu_shift = mtu - IBV_MTU_256 + 8;
	sq->mtu_bytes = BIT(sq->mtu_shift);
	sq->send_header = header_for_one_sge(sq, IBV_WR_SEND);
	sq->write_header = header_for_one_sge(sq, IBV_WR_RDMA_WRITE);
	sq->write_imm_header = header_for_one_sge(sq, IBV_WR_RDMA_WRITE_WITH_IMM);
	sq->read_header = header_for_one_sge(sq, IBV_WR_RDMA_READ);
	sq->next.psn = psn;
	mana_sq_set_limits(qp, sq->next.head, psn - SEQ_ONE);
}

void mana_sq_rewind(struct mana_rc_qp *qp, uint32_t index)
{
	struct mana_sq *sq = &qp->sq;

	sq->next = (struct mana_sq_cursor){
		.head = index,
		.position = MANA_FIRST_POSITION,
		.newest_position = MANA_FIRST_POSITION,
		.read_position = MANA_FIRST_POSITION,
		.mmq_position = MANA_FIRST_POSITION,
		.ssn_offset = MANA_FIRST_SSN - index,
		.newest_read = index - 1,
		.reads = MANA_FIRST_RSN,
		.flags = qp->base.forced_flags,
	};
	sq->rung_position = sq->rung_read_position = sq->rung_mmq_position = MANA_FIRST_POSITION;
	sq->rung_reads = MANA_FIRST_RSN;
	*sq->right_units = MANA_FIRST_POSITION / GDMA_UNIT_BYTES;
	store_relaxed(&sq->published, mana_published(index, 0));
	/* A QP that fails before it has an MTU still takes WRs. */
	mana_sq_start(qp, IBV_MTU_4096, 0);
}

void mana_sq_resume(struct mana_rc_qp *qp)
{
	if (mana_qp_is_staged(qp)) {
		mana_stage_post(qp);
	} else if (mana_qp_may_ring(qp)) {
		mana_sq_ring_late(&qp->sq, &qp->sq.next);
		mana_sq_arm(qp, MANA_UNARMED);
	}
}

/* Without this, no poll would make room on an SQ whose WRs are all unsignalled. */
static void arm_for_oldest_wr(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t oldest = load_acquire(&sq->progress->retired);

	if (oldest != sq->next.head && !mana_stage_backlog(qp))
		mana_sq_arm(qp, mana_send_record(sq, oldest)->op & SEQ_MASK);
}

inline_never int mana_sq_finish_slowly(struct mana_rc_qp *qp, enum mana_refusal refusal)
{
	struct mana_sq *sq = &qp->sq;

	sq->needs_more_than_sq = false;
	if (unlikely(sq->next.flags & MANA_SEND_HOLD)) {
		mana_stage_post(qp);
	} else if (likely(mana_qp_may_ring(qp))) {
		mana_sq_ring_reads(sq, &sq->next);
		mana_sq_mark_newest(sq, &sq->next);
		mana_sq_ring_queues(sq, &sq->next, mana_sq_publish(sq));
	} else {
		mana_sq_publish_only(sq);
	}
	if (unlikely(atomic_load(&qp->base.slow_path) & MANA_QP_STOPPED))
		mana_sq_flush_later(qp);
	else if (unlikely(refusal == MANA_REFUSE_FULL || refusal == MANA_REFUSE_PACKETS))
		arm_for_oldest_wr(qp);
	mana_unlock(&sq->lock);
	mana_run_deferred(qp->base.ctx);
	return refusal ? mana_refuse_send(&qp->base.ibv, refusal) : 0;
}

int mana_sq_finish_reads(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;

	if (unlikely((sq->next.flags & MANA_SEND_HOLD) ||
		     sq->rung_mmq_position != sq->next.mmq_position))
		return mana_sq_finish_slowly(qp, MANA_ACCEPTED);
	sq->needs_more_than_sq = false;
	mana_sq_ring_reads(sq, &sq->next);
	return mana_sq_finish_sq(qp);
}
