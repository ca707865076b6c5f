// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_post_send(), for both WQE formats.
 *
 * The fast loop has the encoder inlined and calls nothing. It is compiled twice, since gathers and
 * inline data need registers that a WR of one SGE should not have to save. The first WR that a loop
 * cannot take hands the rest of its list on: to the loop for gathers, and then to the general path.
 */
#include "qp/data/data.h"

#include "qp/data/append.h"
#include "qp/data/sq.h"

static inline_always struct mana_operands operands_of(const struct ibv_send_wr *wr)
{
	return (struct mana_operands){ wr->wr.rdma.remote_addr,
				       wr->wr.rdma.rkey,
				       { wr->imm_data } };
}

/* Copies a WR's data to @slot. Returns false if it is too long. */
static inline_always bool copy_inline(struct mana_rc_qp *qp, struct mana_inline_slot *slot,
				      const struct ibv_send_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;

	*slot = mana_inline_slot(qp);
	for (uint32_t left = wr->num_sge; left; left--, sge++)
		if (!mana_inline_add(slot, address_to_pointer(sge->addr), sge->length))
			return false;
	return true;
}

static enum mana_refusal close_any(struct mana_rc_qp *qp, struct mana_draft draft,
				   const struct ibv_send_wr *wr)
{
	struct mana_inline_slot slot;

	if (!(wr->send_flags & IBV_SEND_INLINE))
		return mana_sq_close(qp, draft, wr->sg_list, (uint32_t)wr->num_sge);
	if ((uint32_t)wr->num_sge > qp->base.cap.max_send_sge)
		return MANA_REFUSE_SGES;
	if (!copy_inline(qp, &slot, wr))
		return MANA_REFUSE_INLINE_LENGTH;
	return mana_sq_close_inline(qp, draft, slot);
}

static enum mana_refusal append_any(struct mana_rc_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_sq_cursor start = qp->sq.next;
	enum mana_refusal refusal;
	struct mana_draft draft;

	if (wr->opcode == IBV_WR_LOCAL_INV)
		return mana_sq_append_local_inv(qp, wr->send_flags, wr->wr_id, wr->invalidate_rkey);
	refusal = mana_sq_open(qp, wr->opcode, wr->send_flags, wr->wr_id, operands_of(wr), &draft);
	if (!refusal)
		refusal = close_any(qp, draft, wr);
	if (refusal)
		qp->sq.next = start;
	return refusal;
}

static inline_always bool try_opcode(struct mana_rc_qp *qp, const struct ibv_send_wr *wr,
				     enum ibv_wr_opcode opcode, uint32_t flags, bool gathers)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_inline_slot slot;
	const struct ibv_sge *sge;
	struct mana_draft draft;
	uint32_t length;

	if (gathers && (flags & IBV_SEND_INLINE)) {
		if (unlikely((uint32_t)wr->num_sge > sq->max_sges || !copy_inline(qp, &slot, wr)))
			return false;
		draft = mana_wqe_open(sq, opcode, flags & MANA_OP_FLAGS, &wr->wr_id,
				      operands_of(wr));
		return mana_sq_try_inline(sq, draft, slot);
	}
	draft = mana_wqe_open(sq, opcode, flags, &wr->wr_id, operands_of(wr));
	sge = wr->sg_list;
	if (gathers && opcode != IBV_WR_RDMA_READ)
		return mana_sq_try_list(sq, draft, sge, (uint32_t)wr->num_sge);
	if (gathers && wr->num_sge != 1)
		return false;
	length = sge->length;
	if (unlikely(!mana_sq_fit(sq, draft, length)))
		return false;
	mana_put_sge(draft.slot, sge);
	mana_wqe_close(sq, draft, length);
	return true;
}

/* Returns false, having appended nothing, if the WR is not for this loop. */
static inline_always bool try_append(struct mana_rc_qp *qp, const struct ibv_send_wr *wr,
				     bool gathers)
{
	uint32_t flags = wr->send_flags | qp->sq.next.flags;

	if (unlikely(gathers ? !mana_flags_are_routine(flags) :
			       wr->num_sge != 1 || (flags & ~MANA_OP_FLAGS)))
		return false;
	if (unlikely(mana_sq_is_full(qp)))
		return false;
	if (wr->opcode == IBV_WR_RDMA_WRITE)
		return try_opcode(qp, wr, IBV_WR_RDMA_WRITE, flags, gathers);
	if (wr->opcode == IBV_WR_SEND)
		return try_opcode(qp, wr, IBV_WR_SEND, flags, gathers);
	if (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		return try_opcode(qp, wr, IBV_WR_RDMA_WRITE_WITH_IMM, flags, gathers);
	if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		return try_opcode(qp, wr, IBV_WR_SEND_WITH_IMM, flags, gathers);
	if (wr->opcode == IBV_WR_RDMA_READ && (qp->sq.opcodes & BIT(IBV_WR_RDMA_READ)))
		return try_opcode(qp, wr, IBV_WR_RDMA_READ, flags, gathers);
	return false;
}

static inline_never int post_any(struct mana_rc_qp *qp, struct ibv_send_wr *wr,
				 struct ibv_send_wr **bad_wr)
{
	enum mana_refusal refusal = mana_sq_takes_wrs(qp) ? MANA_ACCEPTED : MANA_REFUSE_STATE;

	while (!refusal && wr && !(refusal = append_any(qp, wr)))
		wr = wr->next;
	if (refusal)
		*bad_wr = wr;
	return mana_sq_finish(qp, refusal);
}

static inline_never int post_contended(struct mana_rc_qp *qp, struct ibv_send_wr *wr,
				       struct ibv_send_wr **bad_wr)
{
	mana_lock_contended(&qp->sq.lock);
	return post_any(qp, wr, bad_wr);
}

static inline_never int post_gathers(struct mana_rc_qp *qp, struct ibv_send_wr *wr,
				     struct ibv_send_wr **bad_wr)
{
	do {
		if (unlikely(!try_append(qp, wr, true)))
			return post_any(qp, wr, bad_wr);
	} while ((wr = wr->next));
	return mana_sq_finish(qp, MANA_ACCEPTED);
}

int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct mana_rc_qp *qp = to_rc_qp(ibv);

	if (unlikely(!wr))
		return 0;
	if (unlikely(load_relaxed(&to_qp(ibv)->slow_path) & MANA_QP_OWN_POSTS))
		return to_qp(ibv)->ops->post_send(to_qp(ibv), wr, bad_wr);
	if (unlikely(!mana_trylock(&qp->sq.lock)))
		return post_contended(qp, wr, bad_wr);
	if (unlikely(load_relaxed(&qp->base.state) != IBV_QPS_RTS))
		return post_any(qp, wr, bad_wr);
	do {
		if (!try_append(qp, wr, false))
			return post_gathers(qp, wr, bad_wr);
	} while ((wr = wr->next));
	return mana_sq_finish(qp, MANA_ACCEPTED);
}
