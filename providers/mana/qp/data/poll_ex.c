// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_start_poll() and its kin, as polls for one completion each.
 *
 * The CQ's own lock is not held between the calls, so the application may use any verb there. The
 * session lock is, and other pollers spin on it, so deferred work waits until it is dropped.
 */
#include "qp/data/data.h"

static struct mana_cq *from_ex(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct mana_cq, ex);
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct mana_cq *cq = from_ex(ex);
	int taken = mana_poll_cq(&cq->ibv, 1, &cq->current);

	if (taken <= 0)
		return taken ? -taken : ENOENT;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	struct mana_cq *cq = from_ex(ex);

	mana_unlock(&cq->session);
	mana_polls_open--;
	mana_run_deferred(cq->ctx);
}

static inline_never int open_session(struct mana_cq *cq)
{
	int err;

	mana_lock(&cq->session);
	mana_polls_open++;
	err = next_poll(&cq->ex);
	if (err)
		end_poll(&cq->ex);
	return err;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct mana_cq *cq = from_ex(ex);

	if (likely(attr) && unlikely(attr->comp_mask))
		return EINVAL;
	if (!load_relaxed(&cq->slow_path) && mana_cq_ring_is_empty(&cq->first))
		return ENOENT;
	return open_session(cq);
}

#define READER(type, field)                                                                        \
	static type read_##field(struct ibv_cq_ex *ex)                                             \
	{                                                                                          \
		return from_ex(ex)->current.field;                                                 \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)
READER(uint8_t, sl)
READER(uint8_t, dlid_path_bits)

void mana_cq_offer_ex(struct mana_cq *cq)
{
	struct ibv_cq_ex *ex = &cq->ex;

	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
}
