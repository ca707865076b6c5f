// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The general path of posting a send: it takes any WR, and can say what is wrong with one. */
#include "qp/data/append.h"

#include "libibverbs/newer_flags.h"

#include "qp/data/stage.h"

#define KNOWN_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

static enum mana_refusal refuse_opcode(int opcode)
{
	switch (opcode) {
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return MANA_REFUSE_ATOMIC;
	case IBV_WR_LOCAL_INV:
	case IBV_WR_SEND_WITH_INV:
		return MANA_REFUSE_INVALIDATE;
	case IBV_WR_BIND_MW:
		return MANA_REFUSE_BIND;
	case VERBS_WR_FLUSH:
		return MANA_REFUSE_FLUSH;
	default:
		return MANA_REFUSE_OPCODE;
	}
}

/* Checks all but the data, and finds a free record. */
static enum mana_refusal admit(struct mana_rc_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	struct mana_sq *sq = &qp->sq;

	if ((unsigned int)opcode >= MANA_SQ_OPCODES || !(sq->opcodes & BIT(opcode)))
		return refuse_opcode(opcode);
	if (flags & ~KNOWN_FLAGS)
		return MANA_REFUSE_FLAGS;
	return mana_sq_is_full(qp) ? MANA_REFUSE_FULL : MANA_ACCEPTED;
}

enum mana_refusal mana_sq_open(struct mana_rc_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags,
			       uint64_t wr_id, struct mana_operands operands,
			       struct mana_draft *draft)
{
	enum mana_refusal refusal = admit(qp, opcode, flags);
	struct mana_sq *sq = &qp->sq;

	if (refusal)
		return refusal;
	flags |= sq->next.flags;
	if ((flags & MANA_SEND_HOLD) || mana_fence_must_wait(sq, flags)) {
		*draft = mana_hold_open(sq, opcode, flags, wr_id, operands);
	} else {
		*draft = mana_wqe_open(sq, opcode, flags & MANA_OP_FLAGS, &wr_id, operands);
		mana_wqe_fence(sq, *draft, flags);
	}
	sq->next.flags &= ~MANA_SEND_AFTER_MMQ;
	return MANA_ACCEPTED;
}

enum mana_refusal mana_sq_append_local_inv(struct mana_rc_qp *qp, uint32_t flags, uint64_t wr_id,
					   uint32_t key)
{
	enum mana_refusal refusal = admit(qp, IBV_WR_LOCAL_INV, flags);
	struct mana_sq *sq = &qp->sq;

	if (refusal)
		return refusal;
	flags |= sq->next.flags;
	if (flags & MANA_SEND_HOLD)
		mana_hold_open(sq, IBV_WR_LOCAL_INV, flags, wr_id,
			       (struct mana_operands){ .invalidate_rkey = key });
	else
		mana_put_local_inv_wqe(sq, flags, key);
	mana_put_local_inv_record(sq, flags, wr_id);
	return MANA_ACCEPTED;
}

static bool is_read(struct mana_draft draft)
{
	return (draft.record->op & GDMA_OP_TYPE) == IBV_WC_RDMA_READ;
}

static bool has_psns(struct mana_rc_qp *qp, uint32_t more_psns)
{
	struct mana_sq *sq = &qp->sq;

	if (more_psns && is_before(sq->psn_limit, sq->next.psn + more_psns))
		mana_sq_refresh_limits(qp);
	return !more_psns || !is_before(sq->psn_limit, sq->next.psn + more_psns);
}

enum mana_refusal mana_sq_close(struct mana_rc_qp *qp, struct mana_draft draft,
				const struct ibv_sge *sges, size_t count)
{
	struct mana_sq *sq = &qp->sq;
	enum mana_refusal refusal;
	uint64_t length = 0;
	uint32_t more_psns;

	if (count > qp->base.cap.max_send_sge)
		return MANA_REFUSE_SGES;
	if (is_read(draft) && count > GDMA_MAX_RECV_SGE)
		return MANA_REFUSE_READ_SGES;
	for (size_t i = 0; i < count; i++)
		length += sges[i].length;
	if (length > GDMA_MAX_MESSAGE_BYTES && (refusal = mana_hold_long(qp, &draft, length)))
		return refusal;
	/* Every MTU divides the largest message, so splitting takes no more PSNs. */
	more_psns = mana_more_psns(sq, MAX(length, 1));
	if (!has_psns(qp, more_psns))
		return MANA_REFUSE_PACKETS;
	if (draft.kind == MANA_DRAFT_HELD) {
		mana_hold_close(sq, draft, sges, count, length);
	} else {
		mana_wqe_add_psns(sq, draft, more_psns);
		mana_wqe_close_list(sq, draft, mana_wqe_put_list(sq, draft, sges, count));
	}
	return MANA_ACCEPTED;
}

enum mana_refusal mana_sq_close_inline(struct mana_rc_qp *qp, struct mana_draft draft,
				       struct mana_inline_slot slot)
{
	struct ibv_sge sge = { (uintptr_t)slot.data, slot.next - slot.data, qp->sq.inline_lkey };

	return is_read(draft) ? MANA_REFUSE_INLINE_READ : mana_sq_close(qp, draft, &sge, 1);
}
