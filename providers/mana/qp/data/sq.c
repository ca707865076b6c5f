// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets the send side up, and rings its three queues. */
#include "qp/data/sq.h"

#include "qp/data/append.h"
#include "qp/data/flush.h"

void mana_sq_set_format(struct mana_sq *sq, uint32_t wqe_bytes)
{
	sq->extended = wqe_bytes;
	sq->min_wqe_bytes = sq->extended ? wqe_bytes : gdma_send_wqe_bytes(1, true);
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

void mana_sq_start(struct mana_qp *qp, enum ibv_mtu mtu, uint32_t psn)
{
	struct mana_sq *sq = &qp->sq;

	sq->mtu_shift = mtu - IBV_MTU_256 + 8;
	sq->mtu_bytes = BIT(sq->mtu_shift);
	for (enum ibv_wr_opcode opcode = 0; opcode < MANA_SQ_OPCODES; opcode++)
		sq->headers[opcode] = header_for_one_sge(sq, opcode);
	sq->next.psn = psn;
	mana_sq_reset_limits(qp);
}

void mana_sq_rewind(struct mana_qp *qp, uint32_t index)
{
	struct mana_sq *sq = &qp->sq;

	sq->next = (struct mana_sq_cursor){
		.head = index,
		.position = MANA_FIRST_POSITION,
		.newest_position = MANA_FIRST_POSITION,
		.read_position = MANA_FIRST_POSITION,
		.mmq_position = MANA_FIRST_POSITION,
		.ssn_offset = MANA_FIRST_SSN - index,
		.rsn = MANA_FIRST_RSN,
		.flags = sq->forced_flags,
	};
	sq->rung_position = sq->rung_read_position = sq->rung_mmq_position = MANA_FIRST_POSITION;
	*sq->right_units = MANA_FIRST_POSITION / GDMA_UNIT_BYTES;
	store_relaxed(&sq->posted, index);
	/* A QP that fails before it has an MTU still takes WRs. */
	mana_sq_start(qp, IBV_MTU_4096, 0);
}

/* Each format rings the requester RQ as its one known driver does: once per READ, or per batch. */
static void ring_reads(struct mana_qp *qp, uint32_t position)
{
	struct mana_sq *sq = &qp->sq;

	while (sq->rung_read_position != position) {
		const struct gdma_recv_head *wqe =
			mana_ring_at(&sq->read_ring, sq->rung_read_position);

		if (sq->extended)
			sq->rung_read_position = position;
		else
			sq->rung_read_position +=
				gdma_recv_wqe_bytes(field_get(GDMA_HDR_SLOTS, wqe->header));
		mana_doorbell(qp->ctx, GDMA_DB_RECV,
			      gdma_doorbell_word(sq->read_ring.id, !sq->extended,
						 sq->rung_read_position));
	}
}

/* Tells the device of every WQE that it has not heard of. The SQ's depend on the others'. */
void mana_sq_ring(struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	const struct mana_sq_cursor *next = &sq->next;

	if (!mana_qp_may_ring(qp))
		return;
	ring_reads(qp, next->read_position);
	if (sq->rung_mmq_position != next->mmq_position) {
		sq->rung_mmq_position = next->mmq_position;
		mana_doorbell(qp->ctx, GDMA_DB_SEND,
			      gdma_doorbell_word(sq->mmq.id, 0, next->mmq_position));
	}
	sq->other_queues_unrung = false;
	if (sq->rung_position != next->position)
		mana_doorbell(qp->ctx, GDMA_DB_SEND,
			      mana_sq_release_wqes(sq, next->newest_position, next->position));
}

int mana_sq_finish_slowly(struct mana_qp *qp, enum mana_refusal refusal)
{
	if (mana_qp_is_stopped(qp))
		mana_sq_flush_later(qp);
	mana_sq_ring(qp);
	mana_unlock(&qp->sq.lock);
	mana_run_deferred(qp->ctx);
	return refusal ? mana_refuse_send(&qp->verbs.ibv, refusal) : 0;
}
