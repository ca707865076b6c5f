// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts UD receives, and completes them. As on an adapter, an SGE is checked when it is used. */
#include "soft/ud/ud.h"

#include "hw/vendor_err.h"
#include "soft/srq/srq.h"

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
	struct mana_ud_completions *completions = &ud->rq.completions;
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;
	uint32_t available, room;

	if (!srq)
		return load_acquire(&ud->rq.posted) - oldest_index(ud);
	/* An SRQ can grow, and can be refilled while our completions wait, so those have no bound.
	 */
	available = mana_srq_available(srq);
	if (available && !mana_ud_completions_room(completions))
		mana_ud_completions_resize(completions, 2 * completions->depth);
	room = mana_ud_completions_room(completions);
	return MIN(available, room);
}

static void fail_receive(struct mana_ud_qp *ud, uint64_t wr_id, uint32_t vendor_err)
{
	struct ibv_wc wc = {
		.wr_id = wr_id,
		.status = mana_vendor_err_status(vendor_err),
		.opcode = IBV_WC_RECV,
		.vendor_err = vendor_err,
		.qp_num = mana_ud_ibv(ud)->qp_num,
	};

	mana_ud_completions_add(&ud->rq.completions, &wc, false);
}

static void complete_receive(struct mana_ud_qp *ud, uint64_t wr_id, const struct mana_ud_path *path,
			     const struct mana_ud_header *header)
{
	struct ibv_wc wc = {
		.wr_id = wr_id,
		.opcode = IBV_WC_RECV,
		.byte_len = sizeof(struct ibv_grh) + header->payload_bytes,
		.imm_data = header->imm_data,
		.qp_num = header->dest_qpn,
		.src_qp = header->src_qpn,
		.wc_flags = IBV_WC_GRH | (header->flags & MANA_UD_IMM ? IBV_WC_WITH_IMM : 0),
		.sl = mana_ud_service_level(path),
	};

	ud->counters.received++;
	ud->counters.received_bytes += header->payload_bytes;
	mana_ud_completions_add(&ud->rq.completions, &wc, header->flags & MANA_UD_SOLICITED);
}

/* Copies a message to the receive at @index. Returns the vendor error, or 0. */
static uint32_t scatter(struct mana_ud_qp *ud, uint32_t index, const char *message, size_t bytes)
{
	const struct ibv_sge *sge = sges_at(ud, index);
	uint64_t room = 0;

	for (uint32_t i = 0; i < wr_at(ud, index)->sge_count; i++)
		room += sge[i].length;
	if (bytes > room)
		return MANA_ERR_RX_MSG_LEN_OVFL;
	for (; bytes; sge++) {
		size_t share = MIN(bytes, sge->length);
		char *data;

		if (!share)
			continue;
		data = mana_mr_reach(to_pd(mana_ud_ibv(ud)->pd), sge, IBV_ACCESS_LOCAL_WRITE);
		if (!data)
			return MANA_ERR_SW_UD_BAD_SGE;
		memcpy(data, message, share);
		message += share;
		bytes -= share;
	}
	return 0;
}

/* Returns false if there is no receive. */
static bool receive(struct mana_ud_qp *ud, const char *message, uint32_t bytes, uint64_t *wr_id,
		    uint32_t *vendor_err)
{
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;

	if (!mana_ud_rq_room(ud))
		return false;
	if (srq)
		return mana_srq_receive(srq, message, bytes, wr_id, vendor_err);
	*wr_id = wr_at(ud, oldest_index(ud))->wr_id;
	*vendor_err = scatter(ud, oldest_index(ud), message, bytes);
	return true;
}

/*
 * Gives a datagram to the oldest receive, and returns false if the QP must now fail. A receive that
 * is too short fails alone, since a stranger must not be able to break the QP.
 */
bool mana_ud_rq_deliver(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram,
			const struct mana_ud_header *header)
{
	uint32_t bytes = sizeof(struct ibv_grh) + header->payload_bytes, vendor_err = 0;
	const struct mana_ud_path *path = &datagram->path;
	uint64_t wr_id;

	mana_ud_grh_write((struct ibv_grh *)datagram->buffer, path, header);
	if (!receive(ud, datagram->buffer, bytes, &wr_id, &vendor_err))
		mana_ud_drop(ud, MANA_UD_DROP_NO_RECEIVE, path, "no receive is posted");
	else if (!vendor_err)
		complete_receive(ud, wr_id, path, header);
	else
		fail_receive(ud, wr_id, vendor_err);
	if (vendor_err != MANA_ERR_RX_MSG_LEN_OVFL)
		return !vendor_err;
	mana_ud_drop(ud, MANA_UD_DROP_TOO_LONG, path,
		     "its receive is too short for it and the 40 bytes of the GRH");
	return true;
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
