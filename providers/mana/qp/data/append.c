// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The general path of posting a send: it takes any WR, and can say what is wrong with one. */
#include "qp/data/append.h"

#include "libibverbs/newer_flags.h"

#define KNOWN_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE)

/* PSNs compare rightly only within half their range. */
#define PSN_WINDOW (UINT32_C(1) << 23)

/* WRs of one packet go unchecked, so the limit on PSNs leaves room for a queue of them. */
static void set_limits(struct mana_qp *qp, uint32_t retired, uint32_t last_retired_psn)
{
	qp->sq.head_limit = retired + qp->cap.max_send_wr;
	qp->sq.psn_limit = last_retired_psn + seq_from_number(PSN_WINDOW - 1 - qp->cap.max_send_wr);
}

void mana_sq_reset_limits(struct mana_qp *qp)
{
	set_limits(qp, qp->sq.next.head, qp->sq.next.psn - SEQ_ONE);
}

/* Sees how far the poller has come. A record that was retired since we last looked is intact. */
static void refresh_limits(struct mana_qp *qp)
{
	uint32_t retired = load_acquire(&qp->sq.retired);

	if (retired + qp->cap.max_send_wr != qp->sq.head_limit)
		set_limits(qp, retired, mana_send_record(&qp->sq, retired - 1)->op & SEQ_MASK);
}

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
static enum mana_refusal admit(struct mana_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	struct mana_sq *sq = &qp->sq;

	if ((unsigned int)opcode >= MANA_SQ_OPCODES || !(sq->opcodes & BIT(opcode)))
		return refuse_opcode(opcode);
	if (flags & ~KNOWN_FLAGS)
		return MANA_REFUSE_FLAGS;
	if (sq->next.head == sq->head_limit)
		refresh_limits(qp);
	return sq->next.head == sq->head_limit ? MANA_REFUSE_FULL : MANA_ACCEPTED;
}

enum mana_refusal mana_sq_open(struct mana_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags,
			       uint64_t wr_id, struct mana_operands operands,
			       struct mana_draft *draft)
{
	enum mana_refusal refusal = admit(qp, opcode, flags);
	struct mana_sq *sq = &qp->sq;

	if (refusal)
		return refusal;
	flags |= sq->next.flags;
	*draft = mana_wqe_open(sq, opcode, mana_op_flags(flags), wr_id, operands);
	mana_wqe_fence(sq, *draft, flags);
	sq->next.flags &= ~MANA_SEND_AFTER_MMQ;
	return MANA_ACCEPTED;
}

enum mana_refusal mana_sq_append_local_inv(struct mana_qp *qp, uint32_t flags, uint64_t wr_id,
					   uint32_t key)
{
	enum mana_refusal refusal = admit(qp, IBV_WR_LOCAL_INV, flags);

	if (!refusal)
		mana_put_local_inv(&qp->sq, flags | qp->sq.next.flags, wr_id, key);
	return refusal;
}

static bool has_psns(struct mana_qp *qp, uint32_t more_psns)
{
	struct mana_sq *sq = &qp->sq;

	if (more_psns && is_before(sq->psn_limit, sq->next.psn + more_psns))
		refresh_limits(qp);
	return !more_psns || !is_before(sq->psn_limit, sq->next.psn + more_psns);
}

enum mana_refusal mana_sq_close(struct mana_qp *qp, struct mana_draft draft,
				const struct ibv_sge *sges, size_t count)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_payload payload;
	uint32_t more_psns;

	if (count > qp->cap.max_send_sge)
		return MANA_REFUSE_SGES;
	if (draft.kind == MANA_DRAFT_READ && count > GDMA_MAX_RECV_SGE)
		return MANA_REFUSE_READ_SGES;
	payload = mana_wqe_put_list(sq, draft, sges, count);
	if (payload.length > GDMA_MAX_MESSAGE_BYTES)
		return MANA_REFUSE_LENGTH;
	more_psns = mana_more_psns(sq, MAX(payload.length, 1));
	if (!has_psns(qp, more_psns))
		return MANA_REFUSE_PACKETS;
	mana_wqe_add_psns(sq, draft, more_psns);
	mana_wqe_close_list(sq, draft, payload);
	return MANA_ACCEPTED;
}

enum mana_refusal mana_sq_close_inline(struct mana_qp *qp, struct mana_draft draft,
				       struct mana_inline_slot slot)
{
	if (draft.kind == MANA_DRAFT_READ)
		return MANA_REFUSE_INLINE_READ;
	if (mana_sq_try_inline(&qp->sq, draft, slot))
		return MANA_ACCEPTED;
	return mana_sq_close(qp, draft, NULL, 0);
}
