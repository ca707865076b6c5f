// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Splits a long WR into messages, each with a WQE of its own. They share one record, which spans
 * all of their PSNs, so the poller completes, fails or flushes the WR like any other.
 */
#include "qp/data/data.h"

#include "qp/data/stage.h"
#include "qp/data/wqe.h"

/* What is left of a long WR. */
struct long_wr {
	uint64_t wr_id;
	enum ibv_wr_opcode opcode;
	uint32_t flags;
	struct mana_operands operands;
	const struct ibv_sge *sge;
	uint32_t sge_offset;
	uint32_t length;
};

enum mana_refusal mana_split_check(struct mana_rc_qp *qp, struct mana_draft draft, uint64_t length)
{
	enum gdma_wqe_type type = draft.wqe->op & GDMA_OP_TYPE;

	if (type != GDMA_WQE_WRITE && type != GDMA_WQE_WRITE_IMM && type != GDMA_WQE_READ)
		return MANA_REFUSE_LONG_SEND;
	if (length > MANA_MAX_LONG_BYTES)
		return MANA_REFUSE_LONG_RDMA;
	if (type != GDMA_WQE_WRITE_IMM)
		return MANA_ACCEPTED;
	/* On UC the immediate could arrive though an earlier message was lost. */
	if (qp->base.ibv.qp_type != IBV_QPT_RC)
		return MANA_REFUSE_LONG_UC_IMMEDIATE;
	return length > qp->base.ctx->config.max_message_bytes ? MANA_REFUSE_LONG_IMMEDIATE :
								 MANA_ACCEPTED;
}

/*
 * Recovers the WR from its draft. We learn that a WR is long only from its data, and by then the
 * ibv_wr_*() builder has left its arguments nowhere else.
 */
static struct long_wr read_draft(const struct mana_sq *sq, struct mana_draft draft)
{
	const struct gdma_send_tail *tail =
		mana_ring_at(&sq->ring, sq->next.position + GDMA_UNIT_BYTES);
	enum gdma_wqe_type type = draft.wqe->op & GDMA_OP_TYPE;
	uint32_t flags = (draft.record->op & ~SEQ_MASK) >> MANA_SEND_FLAGS_SHIFT;

	if (sq->extended && (draft.wqe->op & GDMA_OP_FENCE))
		flags |= MANA_SEND_AFTER_MMQ;
	return (struct long_wr){
		.wr_id = draft.record->wr_id,
		.opcode = type == GDMA_WQE_READ	 ? IBV_WR_RDMA_READ :
			  type == GDMA_WQE_WRITE ? IBV_WR_RDMA_WRITE :
						   IBV_WR_RDMA_WRITE_WITH_IMM,
		.flags = flags,
		.operands.remote_addr = swap_halves(draft.wqe->operand),
		.operands.rkey = draft.wqe->rkey,
		.operands.imm_data = __builtin_bswap32(tail->operands),
	};
}

/* Moves the next @length bytes of the WR's data to @sges, and returns how many that takes. */
static uint32_t take_sges(struct long_wr *wr, struct ibv_sge *sges, uint32_t length)
{
	uint32_t count = 0;

	while (length) {
		uint32_t part = MIN(length, wr->sge->length - wr->sge_offset);

		sges[count++] =
			(struct ibv_sge){ wr->sge->addr + wr->sge_offset, part, wr->sge->lkey };
		length -= part;
		wr->sge_offset += part;
		if (wr->sge_offset == wr->sge->length) {
			wr->sge++;
			wr->sge_offset = 0;
		}
	}
	return count;
}

/* The first message waits for the fences. The last has the immediate and the other flags. */
static void append_message(struct mana_sq *sq, struct long_wr *wr)
{
	uint32_t length = MIN(wr->length, GDMA_MAX_MESSAGE_BYTES);
	bool is_last = length == wr->length;
	enum ibv_wr_opcode opcode =
		is_last || wr->opcode == IBV_WR_RDMA_READ ? wr->opcode : IBV_WR_RDMA_WRITE;
	struct ibv_sge sges[GDMA_MAX_SEND_SGE];
	uint32_t count = take_sges(wr, sges, length);
	struct mana_draft draft = mana_wqe_open(sq, opcode, is_last ? wr->flags & MANA_OP_FLAGS : 0,
						&wr->wr_id, wr->operands);

	mana_wqe_fence(sq, draft, wr->flags);
	mana_wqe_add_psns(sq, draft, mana_more_psns(sq, length));
	mana_wqe_close_list(sq, draft, mana_wqe_put_list(sq, draft, sges, count));
	wr->flags = wr->flags & MANA_OP_FLAGS;
	wr->operands.remote_addr += length;
	wr->length -= length;
	if (is_last)
		return;
	/* The next message takes a new SSN, but writes the same record again. */
	sq->next.head--;
	sq->next.ssn_offset++;
}

enum mana_refusal mana_split(struct mana_rc_qp *qp, struct mana_draft draft,
			     const struct ibv_sge *sges, uint32_t length)
{
	struct mana_sq *sq = &qp->sq;
	struct long_wr wr = read_draft(sq, draft);
	uint32_t index = sq->next.head;

	if (!mana_stage_begin(qp))
		return MANA_REFUSE_NO_MEMORY;
	wr.sge = sges;
	wr.length = length;
	while (wr.length)
		append_message(sq, &wr);
	if (wr.opcode == IBV_WR_RDMA_READ)
		*mana_read_length(sq, index) = length;
	return MANA_ACCEPTED;
}
