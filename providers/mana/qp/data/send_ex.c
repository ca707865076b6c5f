// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() calls. A builder opens a draft in the ring, and the data setter closes it. Nothing
 * is published until the batch completes.
 */
#include "qp/data/data.h"

#include "qp/data/append.h"
#include "qp/data/sq.h"

static struct mana_rc_qp *from_ex(struct ibv_qp_ex *ex)
{
	return to_rc_qp(&ex->qp_base);
}

static inline bool awaits_data(const struct mana_rc_qp *qp)
{
	return qp->batch.draft.kind != MANA_DRAFT_NONE;
}

/* ibv_wr_complete() reports the batch's first refusal. */
static void note(struct mana_rc_qp *qp, enum mana_refusal refusal)
{
	if (unlikely(refusal) && !qp->batch.refusal)
		qp->batch.refusal = refusal;
}

/*
 * Takes the open draft, which the caller must then close. If there is none, the batch fails, and
 * this returns false.
 */
static bool take_draft(struct mana_rc_qp *qp, struct mana_draft *draft)
{
	*draft = qp->batch.draft;
	qp->batch.draft.kind = MANA_DRAFT_NONE;
	if (draft->kind == MANA_DRAFT_NONE)
		note(qp, MANA_REFUSE_NO_BUILDER);
	return draft->kind != MANA_DRAFT_NONE;
}

static inline_never void close_any(struct mana_rc_qp *qp, const struct ibv_sge *sges, size_t count)
{
	struct mana_draft draft;

	if (take_draft(qp, &draft))
		note(qp, mana_sq_close(qp, draft, sges, count));
}

static inline_never void set_any_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr,
				     uint32_t length)
{
	struct mana_rc_qp *qp = from_ex(ex);
	struct mana_draft draft = qp->batch.draft;

	if (!awaits_data(qp) || draft.kind == MANA_DRAFT_HELD ||
	    !mana_sq_fit(&qp->sq, draft, length)) {
		close_any(qp, &(struct ibv_sge){ addr, length, lkey }, 1);
		return;
	}
	*draft.slot = (struct gdma_sge){ addr, lkey, length };
	mana_wqe_close(&qp->sq, draft, length);
	qp->batch.draft.kind = MANA_DRAFT_NONE;
}

static inline_always void close_with_sge(struct mana_rc_qp *qp, enum mana_draft_kind kind,
					 struct gdma_sge sge)
{
	struct mana_draft *draft = &qp->batch.draft;

	*draft->slot = sge;
	mana_wqe_close(&qp->sq, (struct mana_draft){ draft->wqe, NULL, draft->record, kind },
		       sge.length);
	draft->kind = MANA_DRAFT_NONE;
}

/* The same, for the one packet that most calls bring. */
static void set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	struct mana_rc_qp *qp = from_ex(ex);
	bool is_one_packet = length - 1 < qp->sq.mtu_bytes;

	if (likely(is_one_packet && qp->batch.draft.kind == MANA_DRAFT_SEND))
		close_with_sge(qp, MANA_DRAFT_SEND, (struct gdma_sge){ addr, lkey, length });
	else if (is_one_packet && qp->batch.draft.kind == MANA_DRAFT_READ)
		close_with_sge(qp, MANA_DRAFT_READ, (struct gdma_sge){ addr, lkey, length });
	else
		set_any_sge(ex, lkey, addr, length);
}

static void set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct mana_rc_qp *qp = from_ex(ex);

	if (likely(mana_sq_try_list(&qp->sq, qp->batch.draft, sges, count)))
		qp->batch.draft.kind = MANA_DRAFT_NONE;
	else
		close_any(qp, sges, count);
}

static void set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				 const struct ibv_data_buf *pieces)
{
	struct mana_rc_qp *qp = from_ex(ex);
	struct mana_inline_slot slot = mana_inline_slot(qp);
	struct mana_draft draft;

	if (!take_draft(qp, &draft))
		return;
	for (size_t i = 0; i < count; i++) {
		if (!mana_inline_add(&slot, pieces[i].addr, pieces[i].length)) {
			note(qp, MANA_REFUSE_INLINE_LENGTH);
			return;
		}
	}
	if (unlikely(!mana_sq_try_inline(&qp->sq, draft, slot)))
		note(qp, mana_sq_close_inline(qp, draft, slot));
}

static void set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	set_inline_data_list(ex, 1, &(struct ibv_data_buf){ addr, length });
}

/* A builder that no data setter has followed makes an empty WR. */
static void close_without_data(struct ibv_qp_ex *ex)
{
	if (awaits_data(from_ex(ex)))
		close_any(from_ex(ex), NULL, 0);
}

static inline_never void build_any(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode,
				   struct mana_operands operands)
{
	struct mana_rc_qp *qp = from_ex(ex);

	close_without_data(ex);
	note(qp, mana_sq_open(qp, opcode, ex->wr_flags, ex->wr_id, operands, &qp->batch.draft));
}

/* For an opcode that the QP is known to have. The setter says whether data is inline. */
static inline_always void build(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode,
				struct mana_operands operands)
{
	struct mana_rc_qp *qp = from_ex(ex);
	uint32_t flags = ex->wr_flags | qp->sq.next.flags;

	if (unlikely(awaits_data(qp) || qp->sq.next.head == qp->sq.head_limit ||
		     !mana_flags_are_routine(flags))) {
		build_any(ex, opcode, operands);
		return;
	}
	qp->batch.draft =
		mana_wqe_open(&qp->sq, opcode, flags & MANA_OP_FLAGS, &ex->wr_id, operands);
}

static void wr_send(struct ibv_qp_ex *ex)
{
	build(ex, IBV_WR_SEND, (struct mana_operands){ 0 });
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	build(ex, IBV_WR_SEND_WITH_IMM, (struct mana_operands){ .imm_data = imm_data });
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	build_any(ex, IBV_WR_SEND_WITH_INV, (struct mana_operands){ .invalidate_rkey = rkey });
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	build(ex, IBV_WR_RDMA_WRITE, (struct mana_operands){ remote_addr, rkey, { 0 } });
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr,
			      __be32 imm_data)
{
	build(ex, IBV_WR_RDMA_WRITE_WITH_IMM,
	      (struct mana_operands){ remote_addr, rkey, { imm_data } });
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	struct mana_operands operands = { remote_addr, rkey, { 0 } };

	if (likely(from_ex(ex)->sq.opcodes & BIT(IBV_WR_RDMA_READ)))
		build(ex, IBV_WR_RDMA_READ, operands);
	else
		build_any(ex, IBV_WR_RDMA_READ, operands);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	close_without_data(ex);
	note(from_ex(ex), mana_sq_append_local_inv(from_ex(ex), ex->wr_flags, ex->wr_id, rkey));
}

static inline_never void start_contended(struct mana_rc_qp *qp)
{
	mana_lock_contended(&qp->sq.lock);
	qp->batch.start = qp->sq.next;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct mana_rc_qp *qp = from_ex(ex);

	if (likely(mana_trylock(&qp->sq.lock)))
		qp->batch.start = qp->sq.next;
	else
		start_contended(qp);
}

static void forget_batch(struct mana_rc_qp *qp)
{
	qp->sq.next = qp->batch.start;
	qp->batch.draft.kind = MANA_DRAFT_NONE;
	qp->batch.refusal = MANA_ACCEPTED;
}

static inline_never int complete_any(struct ibv_qp_ex *ex)
{
	struct mana_rc_qp *qp = from_ex(ex);
	enum mana_refusal refusal;

	close_without_data(ex);
	if (qp->sq.next.head == qp->batch.start.head && !qp->batch.refusal) {
		mana_unlock(&qp->sq.lock);
		return 0;
	}
	refusal = mana_sq_takes_wrs(qp) ? qp->batch.refusal : MANA_REFUSE_STATE;
	if (refusal)
		forget_batch(qp);
	return mana_sq_finish(qp, refusal);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct mana_rc_qp *qp = from_ex(ex);

	/* One test does for an open draft and a refusal. */
	if (unlikely(((int)qp->batch.draft.kind | (int)qp->batch.refusal) ||
		     qp->sq.next.head == qp->batch.start.head || !mana_sq_takes_wrs(qp)))
		return complete_any(ex);
	return mana_sq_finish(qp, MANA_ACCEPTED);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	forget_batch(from_ex(ex));
	mana_unlock(&from_ex(ex)->sq.lock);
}

/* Returns the send_ops_flags that such a QP can have. */
uint64_t mana_send_ops(enum ibv_qp_type type, bool extended)
{
	return IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_WRITE |
	       IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
	       (type == IBV_QPT_RC ? IBV_QP_EX_WITH_RDMA_READ : 0) |
	       (extended ? IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_LOCAL_INV : 0);
}

static_assert(IBV_QP_EX_WITH_RDMA_READ == BIT(IBV_WR_RDMA_READ) &&
		      IBV_QP_EX_WITH_SEND_WITH_INV == BIT(IBV_WR_SEND_WITH_INV),
	      "send_ops_flags has a bit per opcode");

void mana_qp_offer_ex(struct mana_rc_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->base.verbs.ex;

	qp->base.verbs.mask = VERBS_QP_HAS_EX;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_set_sge = set_sge;
	ex->wr_set_sge_list = set_sge_list;
	ex->wr_set_inline_data = set_inline_data;
	ex->wr_set_inline_data_list = set_inline_data_list;
}
