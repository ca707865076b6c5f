// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ibv_start_poll() and its kin, as polls for one completion each.
 *
 * The CQ's own lock is not held between the calls, so the application may use any verb there. The
 * session lock is, and other pollers spin on it, so system calls wait until it is dropped.
 */
#include "qp/data/poll_ex.h"

#include "cq/feed.h"
#include "qp/data/poll.h"
#include "qp/data/shortcut.h"

static struct mana_cq *from_ex(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct mana_cq, ex);
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct mana_cq *cq = from_ex(ex);
	int taken = mana_poll_cq_in_session(cq);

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

	if (unlikely(load_relaxed(&cq->slow_path) & MANA_CQ_FEEDS))
		mana_cq_fetch(cq);
	if (cq->session.elided)
		return next_poll(&cq->ex);
	mana_lock(&cq->session);
	mana_polls_open++;
	err = next_poll(&cq->ex);
	if (err)
		end_poll(&cq->ex);
	return err;
}

static inline_always int start(struct mana_cq *cq, const struct ibv_poll_cq_attr *attr,
			       bool single_threaded)
{
	struct gdma_cqe *cqe;
	struct mana_qp *qp;
	uint32_t info;

	if (likely(attr) && unlikely(attr->comp_mask))
		return EINVAL;
	if (unlikely(load_relaxed(&cq->slow_path)))
		return open_session(cq);
	if (!mana_cq_ring_has_next(&cq->first, &cqe, &info))
		return ENOENT;
	qp = single_threaded ? mana_shortcut_qp(cq, &cq->first, cqe, info) : NULL;
	if (!qp || !mana_shortcut_take(cq, &cq->first, qp, cqe, &cq->current))
		return open_session(cq);
	cq->ex.wr_id = cq->current.wr_id;
	cq->ex.status = IBV_WC_SUCCESS;
	return 0;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	return start(from_ex(ex), attr, false);
}

static int start_poll_single_threaded(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	return start(from_ex(ex), attr, true);
}

static void end_poll_single_threaded(struct ibv_cq_ex *ex)
{
	(void)ex;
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

	ex->start_poll = cq->session.elided ? start_poll_single_threaded : start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = cq->session.elided ? end_poll_single_threaded : end_poll;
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
