// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A datagram cannot be taken back, so a batch only collects WRs. ibv_wr_complete() checks them all,
 * and then sends them as ibv_post_send() would.
 */
#include "soft/ud/ud.h"

#include <stdlib.h>

static struct mana_ud_qp *from_ex(struct ibv_qp_ex *ex)
{
	return to_ud(to_qp(&ex->qp_base));
}

/* ibv_wr_complete() reports the batch's first error. */
static void fail(struct mana_ud_qp *ud, enum mana_refusal why)
{
	struct mana_ud_batch *batch = &ud->sq.batch;

	if (batch->refusal)
		return;
	batch->refusal = why;
}

static void build(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, __be32 imm_data)
{
	struct mana_ud_qp *ud = from_ex(ex);
	struct mana_ud_batch *batch = &ud->sq.batch;

	if (batch->count >= mana_ud_completions_room(&ud->sq.completions))
		fail(ud, MANA_REFUSE_FULL);
	if (batch->refusal)
		return;
	batch->wrs[batch->count] = (struct ibv_send_wr){
		.wr_id = ex->wr_id,
		.sg_list = &batch->sges[(size_t)batch->count * ud->base.cap.max_send_sge],
		.opcode = opcode,
		/* Here the setter says whether data is inline. */
		.send_flags = ex->wr_flags & ~IBV_SEND_INLINE,
		.imm_data = imm_data,
	};
	batch->count++;
}

/* Returns the WR that a setter applies to, or NULL if the batch has failed. */
static struct ibv_send_wr *newest_wr(struct mana_ud_qp *ud)
{
	struct mana_ud_batch *batch = &ud->sq.batch;

	if (!batch->count)
		fail(ud, MANA_REFUSE_NO_BUILDER);
	return batch->refusal ? NULL : &batch->wrs[batch->count - 1];
}

static void wr_send(struct ibv_qp_ex *ex)
{
	build(ex, IBV_WR_SEND, 0);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 imm_data)
{
	build(ex, IBV_WR_SEND_WITH_IMM, imm_data);
}

static void set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct ibv_send_wr *wr = newest_wr(from_ex(ex));

	if (!wr)
		return;
	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = qkey;
}

static void set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sges)
{
	struct mana_ud_qp *ud = from_ex(ex);
	struct ibv_send_wr *wr;

	if (count > ud->base.cap.max_send_sge)
		fail(ud, MANA_REFUSE_SGES);
	wr = newest_wr(ud);
	if (!wr)
		return;
	for (size_t i = 0; i < count; i++)
		wr->sg_list[i] = sges[i];
	wr->num_sge = count;
	wr->send_flags &= ~IBV_SEND_INLINE;
}

static void set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t addr, uint32_t length)
{
	set_sge_list(ex, 1, &(struct ibv_sge){ addr, length, lkey });
}

static void set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				 const struct ibv_data_buf *pieces)
{
	struct mana_ud_qp *ud = from_ex(ex);
	size_t limit = ud->base.cap.max_inline_data, bytes = 0;
	struct ibv_send_wr *wr = newest_wr(ud);
	char *copy;

	if (!wr)
		return;
	copy = ud->sq.batch.inline_data + (wr - ud->sq.batch.wrs) * limit;
	for (size_t i = 0; i < count; i++) {
		if (pieces[i].length > limit - bytes) {
			fail(ud, MANA_REFUSE_INLINE_LENGTH);
			return;
		}
		if (pieces[i].length)
			memcpy(copy + bytes, pieces[i].addr, pieces[i].length);
		bytes += pieces[i].length;
	}
	set_sge(ex, 0, (uintptr_t)copy, bytes);
	wr->send_flags |= IBV_SEND_INLINE;
}

static void set_inline_data(struct ibv_qp_ex *ex, void *addr, size_t length)
{
	set_inline_data_list(ex, 1, &(struct ibv_data_buf){ addr, length });
}

static void wr_start(struct ibv_qp_ex *ex)
{
	struct mana_ud_sq *sq = &from_ex(ex)->sq;

	pthread_mutex_lock(&sq->lock);
	sq->batch.count = 0;
	sq->batch.refusal = MANA_ACCEPTED;
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	struct mana_ud_qp *ud = from_ex(ex);
	struct mana_ud_batch *batch = &ud->sq.batch;

	for (uint32_t i = 0; i < batch->count && !batch->refusal; i++)
		batch->refusal = mana_ud_send_check(ud, &batch->wrs[i]);
	for (uint32_t i = 0; i < batch->count && !batch->refusal; i++)
		mana_ud_send(ud, &batch->wrs[i]);
	return mana_ud_send_finish(ud, batch->refusal);
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	pthread_mutex_unlock(&from_ex(ex)->sq.lock);
}

/* After a failure, the caller frees what was allocated. */
int mana_ud_offer_ex(struct mana_ud_qp *ud)
{
	const struct ibv_qp_cap *cap = &ud->base.cap;
	struct mana_ud_batch *batch = &ud->sq.batch;
	struct ibv_qp_ex *ex = &ud->base.verbs.ex;

	batch->wrs = calloc(cap->max_send_wr, sizeof(*batch->wrs));
	batch->sges = calloc(cap->max_send_wr, cap->max_send_sge * sizeof(*batch->sges));
	batch->inline_data = calloc(cap->max_send_wr, MAX(cap->max_inline_data, 1));
	if (!batch->wrs || !batch->sges || !batch->inline_data)
		return ENOMEM;

	ud->base.verbs.mask = VERBS_QP_HAS_EX;
	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_set_ud_addr = set_ud_addr;
	ex->wr_set_sge = set_sge;
	ex->wr_set_sge_list = set_sge_list;
	ex->wr_set_inline_data = set_inline_data;
	ex->wr_set_inline_data_list = set_inline_data_list;
	return 0;
}
