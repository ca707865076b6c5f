// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts UD receives, and completes them. As on an adapter, an SGE is checked when it is used. */
#include "soft/ud/recv.h"

#include "hw/vendor_err.h"
#include "soft/srq/srq.h"
#include "soft/ud/grh.h"

static struct mana_ud_receive *wr_at(struct mana_ud_qp *ud, uint32_t index)
{
	return &ud->rq.wrs[index & ud->rq.completions.mask];
}

static struct ibv_sge *sges_at(struct mana_ud_qp *ud, uint32_t index)
{
	return &ud->rq.sges[(size_t)(index & ud->rq.completions.mask) * ud->base.cap.max_recv_sge];
}

static uint32_t oldest_index(struct mana_ud_qp *ud)
{
	return load_relaxed(&ud->rq.completions.added);
}

static enum mana_refusal append(struct mana_ud_qp *ud, const struct ibv_recv_wr *wr)
{
	struct mana_ud_rq *rq = &ud->rq;
	uint32_t posted = load_relaxed(&rq->posted);

	if (mana_ud_ibv(ud)->srq)
		return MANA_REFUSE_RECV_HAS_SRQ;
	if (mana_ud_state(ud) == IBV_QPS_RESET)
		return MANA_REFUSE_RECV_STATE;
	if ((uint32_t)wr->num_sge > ud->base.cap.max_recv_sge)
		return MANA_REFUSE_RECV_SGES;
	if (posted - load_acquire(&rq->completions.polled) == ud->base.cap.max_recv_wr)
		return MANA_REFUSE_RECV_FULL;

	*wr_at(ud, posted) = (struct mana_ud_receive){ wr->wr_id, wr->num_sge };
	for (int i = 0; i < wr->num_sge; i++)
		sges_at(ud, posted)[i] = wr->sg_list[i];
	store_release(&rq->posted, posted + 1);
	return MANA_ACCEPTED;
}

static void flush_late_posts(struct mana_ud_qp *ud)
{
	mana_ud_lock_receiver(ud);
	if (mana_ud_state(ud) == IBV_QPS_ERR)
		mana_ud_rq_flush(ud);
	mana_ud_unlock_receiver(ud);
	mana_run_deferred(ud->base.ctx);
}

int mana_ud_post_recv(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_ud_qp *ud = to_ud(qp);
	enum mana_refusal refusal = MANA_ACCEPTED;

	mana_lock(&ud->rq.post_lock);
	while (wr && !(refusal = append(ud, wr)))
		wr = wr->next;
	mana_unlock(&ud->rq.post_lock);

	/* A flush takes the lock after the state has changed, so it sees the WRs or we see ERR. */
	if (unlikely(mana_ud_state(ud) == IBV_QPS_ERR))
		flush_late_posts(ud);
	if (!refusal)
		return 0;
	*bad_wr = wr;
	return mana_refuse_recv(&qp->ibv, refusal);
}

/* How many datagrams could be delivered now. */
uint32_t mana_ud_rq_room(struct mana_ud_qp *ud)
{
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;

	if (srq) {
		uint32_t available = mana_srq_available(srq);
		uint32_t room = mana_ud_completions_room(&ud->rq.completions);

		return MIN(available, room);
	}
	return load_acquire(&ud->rq.posted) - oldest_index(ud);
}

static void fail_receive(struct mana_ud_qp *ud, uint64_t wr_id, uint32_t vendor_err)
{
	*mana_ud_completions_next(&ud->rq.completions) = (struct ibv_wc){
		.wr_id = wr_id,
		.status = mana_vendor_err_status(vendor_err),
		.opcode = IBV_WC_RECV,
		.vendor_err = vendor_err,
		.qp_num = mana_ud_ibv(ud)->qp_num,
	};
	mana_ud_completions_add(&ud->rq.completions, false);
}

static void complete_receive(struct mana_ud_qp *ud, uint64_t wr_id, const struct mana_ud_path *path,
			     const struct mana_ud_header *header)
{
	*mana_ud_completions_next(&ud->rq.completions) = (struct ibv_wc){
		.wr_id = wr_id,
		.opcode = IBV_WC_RECV,
		.byte_len = sizeof(struct ibv_grh) + header->payload_bytes,
		.imm_data = header->imm_data,
		.qp_num = header->dest_qpn,
		.src_qp = header->src_qpn,
		.wc_flags = IBV_WC_GRH | (header->has_imm ? IBV_WC_WITH_IMM : 0),
		.sl = mana_ud_service_level(path),
	};
	mana_ud_completions_add(&ud->rq.completions, header->solicited);
}

static bool fits(const struct ibv_sge *sges, uint32_t count, size_t bytes)
{
	uint64_t room = 0;

	for (uint32_t i = 0; i < count; i++)
		room += sges[i].length;
	return bytes <= room;
}

/* The message fits. Returns false if it meets an SGE that is not within a writable MR. */
static bool scatter(struct mana_ud_qp *ud, const struct ibv_sge *sge, const char *message,
		    size_t bytes)
{
	for (; bytes; sge++) {
		size_t share = MIN(bytes, sge->length);
		char *data;

		if (!share)
			continue;
		data = mana_mr_reach(to_pd(mana_ud_ibv(ud)->pd), sge, IBV_ACCESS_LOCAL_WRITE);
		if (!data)
			return false;
		memcpy(data, message, share);
		message += share;
		bytes -= share;
	}
	return true;
}

/* What mana_srq_receive() does, for the QP's own queue. */
static bool receive_on_qp(struct mana_ud_qp *ud, const char *message, uint32_t bytes,
			  uint64_t *wr_id, uint32_t *vendor_err)
{
	uint32_t index = oldest_index(ud);
	const struct mana_ud_receive *wr = wr_at(ud, index);

	if (!fits(sges_at(ud, index), wr->sge_count, bytes))
		return false;
	*wr_id = wr->wr_id;
	*vendor_err = scatter(ud, sges_at(ud, index), message, bytes) ? 0 : MANA_ERR_SW_UD_BAD_SGE;
	return true;
}

/*
 * Gives a datagram to the oldest receive. It is dropped if there is none, or if it does not fit:
 * a stranger must not be able to break the QP. Returns false if the receive failed.
 */
bool mana_ud_rq_deliver(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram,
			const struct mana_ud_header *header)
{
	uint32_t bytes = sizeof(struct ibv_grh) + header->payload_bytes, vendor_err;
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;
	char *message = datagram->buffer;
	uint64_t wr_id;
	bool taken;

	if (!mana_ud_rq_room(ud))
		return true;
	mana_ud_grh_write((struct ibv_grh *)message, &datagram->path, header);
	taken = srq ? mana_srq_receive(srq, message, bytes, &wr_id, &vendor_err) :
		      receive_on_qp(ud, message, bytes, &wr_id, &vendor_err);
	if (!taken)
		return true;
	if (vendor_err)
		fail_receive(ud, wr_id, vendor_err);
	else
		complete_receive(ud, wr_id, &datagram->path, header);
	return !vendor_err;
}

/* The QP is in ERR. */
void mana_ud_rq_flush(struct mana_ud_qp *ud)
{
	uint32_t left;

	if (mana_ud_ibv(ud)->srq)
		return;
	mana_lock(&ud->rq.post_lock);
	left = mana_ud_rq_room(ud);
	mana_unlock(&ud->rq.post_lock);
	while (left--)
		fail_receive(ud, wr_at(ud, oldest_index(ud))->wr_id, MANA_ERR_SW_FLUSHED);
}

/* The QP is in RESET. Forgets every receive and completion. */
void mana_ud_rq_discard(struct mana_ud_qp *ud)
{
	mana_lock(&ud->rq.post_lock);
	mana_ud_completions_discard(&ud->rq.completions);
	store_relaxed(&ud->rq.posted, oldest_index(ud));
	mana_unlock(&ud->rq.post_lock);
}
