// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() calls. A builder fills in a struct ibv_send_wr, and the data setter appends it
 * just as ibv_post_send() would. Nothing is published until the batch completes.
 */
#include "qp/data/send_ex.h"

#include "qp/data/send.h"

static struct mana_qp *from_ex(struct ibv_qp_ex *ex)
{
	return to_qp(&ex->qp_base);
}

/* The first error is the batch's, and nothing is appended after it. */
static void fail(struct mana_qp *qp, const char *why)
{
	if (qp->batch.err)
		return;
	qp->batch.err = EINVAL;
	qp->sq.refusal = why;
}

static bool take_wr(struct mana_qp *qp)
{
	if (unlikely(!qp->batch.awaits_data))
		fail(qp, "a data setter follows no builder");
	qp->batch.awaits_data = false;
	return !qp->batch.err;
}

static void set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct mana_qp *qp = from_ex(ex);

	if (!take_wr(qp))
		return;
	qp->batch.wr.sg_list = (struct ibv_sge *)sges;
	qp->batch.wr.num_sge = MIN(count, INT_MAX);
	qp->batch.err = mana_sq_append(qp, &qp->batch.wr);
}

static void set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	struct ibv_sge *sge = &from_ex(ex)->batch.sge;

	*sge = (struct ibv_sge){ addr, length, lkey };
	set_sge_list(ex, 1, sge);
}

static void set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				 const struct ibv_data_buf *pieces)
{
	struct mana_qp *qp = from_ex(ex);

	if (take_wr(qp))
		qp->batch.err = mana_sq_append_inline(qp, &qp->batch.wr, pieces, count);
}

static void set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	set_inline_data_list(ex, 1, &(struct ibv_data_buf){ addr, length });
}

/* A WR that was given no data has none. */
static inline void close_wr(struct ibv_qp_ex *ex)
{
	if (unlikely(from_ex(ex)->batch.awaits_data))
		set_sge_list(ex, 0, NULL);
}

static inline struct ibv_send_wr *build(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode)
{
	struct mana_wr_batch *batch = &from_ex(ex)->batch;

	close_wr(ex);
	batch->awaits_data = true;
	batch->wr.wr_id = ex->wr_id;
	batch->wr.opcode = opcode;
	/* Here the setter says whether data is inline. */
	batch->wr.send_flags = ex->wr_flags & ~IBV_SEND_INLINE;
	return &batch->wr;
}

static inline struct ibv_send_wr *build_rdma(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode,
					     uint32_t rkey, uint64_t remote_addr)
{
	struct ibv_send_wr *wr = build(ex, opcode);

	wr->wr.rdma.rkey = rkey;
	wr->wr.rdma.remote_addr = remote_addr;
	return wr;
}

static void wr_send(struct ibv_qp_ex *ex)
{
	build(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	build(ex, IBV_WR_SEND_WITH_IMM)->imm_data = imm_data;
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	build(ex, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	build_rdma(ex, IBV_WR_RDMA_WRITE, rkey, remote_addr);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr,
			      __be32 imm_data)
{
	build_rdma(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, remote_addr)->imm_data = imm_data;
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t remote_addr)
{
	build_rdma(ex, IBV_WR_RDMA_READ, rkey, remote_addr);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	build(ex, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct mana_qp *qp = from_ex(ex);

	mana_lock(&qp->sq.lock);
	qp->batch.start = qp->sq.next;
	qp->batch.awaits_data = false;
	qp->batch.err = 0;
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct mana_qp *qp = from_ex(ex);

	close_wr(ex);
	if (unlikely(qp->batch.err))
		qp->sq.next = qp->batch.start;
	return mana_sq_finish(qp, qp->batch.err);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	struct mana_qp *qp = from_ex(ex);

	qp->sq.next = qp->batch.start;
	mana_unlock(&qp->sq.lock);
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

void mana_qp_offer_ex(struct mana_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->verbs.ex;

	qp->verbs.mask = VERBS_QP_HAS_EX;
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
