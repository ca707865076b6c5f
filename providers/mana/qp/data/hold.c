// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The poster's side of the stage: keeps a WR as it was written, and gives it a record. */
#include "qp/data/stage.h"

struct mana_draft mana_hold_open(struct mana_sq *sq, enum ibv_wr_opcode opcode, uint32_t flags,
				 uint64_t wr_id, struct mana_operands operands)
{
	struct mana_send_record *record = mana_send_record(sq, sq->next.head);

	*mana_held_wr(sq, sq->next.head) = (struct mana_held_wr){
		.operands = operands,
		.opcode = opcode,
		.flags = flags,
		.read_psn = mana_fence_must_wait(sq, flags) ?
				    mana_send_record(sq, sq->next.newest_read)->op & SEQ_MASK :
				    MANA_UNARMED,
	};
	*record = (struct mana_send_record){
		.wr_id = wr_id,
		.op = sq->next.psn | mana_wc_opcode(opcode) |
		      (flags & (MANA_OP_FLAGS | IBV_SEND_FENCE)) << MANA_SEND_FLAGS_SHIFT,
		.end_position = sq->next.position, /* Until it is fed. */
	};
	return (struct mana_draft){ .record = record, .kind = MANA_DRAFT_HELD };
}

static enum ibv_wr_opcode opcode_of(const struct gdma_send_head *wqe)
{
	enum ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;

	while (mana_wqe_type(opcode) != (wqe->op & GDMA_OP_TYPE))
		opcode++;
	return opcode;
}

/*
 * Recovers the WR from its WQE. We learn that a WR is long only from its data, and by then the
 * ibv_wr_*() builder has left its arguments nowhere else.
 */
static struct mana_draft hold_instead(struct mana_sq *sq, struct mana_draft draft)
{
	const struct gdma_send_tail *tail =
		mana_ring_at(&sq->ring, sq->next.position + GDMA_UNIT_BYTES);
	uint32_t flags = (draft.record->op & ~SEQ_MASK) >> MANA_SEND_FLAGS_SHIFT;
	struct mana_operands operands = { .remote_addr = swap_halves(draft.wqe->operand),
					  .rkey = draft.wqe->rkey,
					  .imm_data = __builtin_bswap32(tail->operands) };

	if (sq->extended && (draft.wqe->op & GDMA_OP_FENCE))
		flags |= MANA_SEND_AFTER_MMQ;
	return mana_hold_open(sq, opcode_of(draft.wqe), flags, draft.record->wr_id, operands);
}

enum mana_refusal mana_hold_long(struct mana_rc_qp *qp, struct mana_draft *draft, uint64_t length)
{
	enum ibv_wr_opcode opcode;

	if (draft->kind != MANA_DRAFT_HELD)
		*draft = hold_instead(&qp->sq, *draft);
	opcode = mana_held_wr(&qp->sq, qp->sq.next.head)->opcode;
	if (mana_wc_opcode(opcode) == IBV_WC_SEND)
		return MANA_REFUSE_LONG_SEND;
	if (length > MANA_MAX_LONG_BYTES)
		return MANA_REFUSE_LONG_RDMA;
	if (opcode != IBV_WR_RDMA_WRITE_WITH_IMM)
		return MANA_ACCEPTED;
	/* On UC the immediate could arrive though an earlier message was lost. */
	if (qp->base.ibv.qp_type != IBV_QPT_RC)
		return MANA_REFUSE_LONG_UC_IMMEDIATE;
	return length > qp->base.ctx->config.max_message_bytes ? MANA_REFUSE_LONG_IMMEDIATE :
								 MANA_ACCEPTED;
}

/*
 * The feeder will go on from where the encoder has stopped. Nobody else looks at the stage until
 * the post ends, and ibv_wr_abort() undoes this by putting the cursor back.
 */
static void begin_holding(struct mana_sq *sq)
{
	sq->stage->encoder.next = sq->next;
	sq->stage->fed = sq->next.head;
	sq->stage->long_end = load_acquire(&sq->progress->retired);
	sq->next.flags |= MANA_SEND_HOLD;
	sq->needs_more_than_sq = true;
}

void mana_hold_close(struct mana_sq *sq, struct mana_draft draft, const struct ibv_sge *sges,
		     size_t count, uint32_t length)
{
	struct mana_held_wr *wr = mana_held_wr(sq, sq->next.head);

	if (!(sq->next.flags & MANA_SEND_HOLD))
		begin_holding(sq);
	wr->length = length;
	for (size_t i = 0; i < count; i++)
		wr->sges[i] = sges[i];
	if (wr->opcode == IBV_WR_RDMA_READ) {
		*mana_read_length(sq, sq->next.head) = length;
		sq->next.newest_read = sq->next.head;
	}
	mana_wqe_add_psns(sq, draft, mana_more_psns(sq, MAX(length, 1)));
	sq->next.psn += SEQ_ONE;
	sq->next.head++;
	if (length > GDMA_MAX_MESSAGE_BYTES)
		sq->stage->long_end = sq->next.head;
}
