// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts receives. WRs of one SGE take a loop that calls nothing, and the first other WR hands the
 * rest of its list to the general path.
 */
#include "qp/data/data.h"

#include "qp/data/flush.h"
#include "qp/data/wqe.h"

static inline_always void put_record(struct mana_rq *rq, uint64_t wr_id, uint32_t end_position)
{
	rq->position = end_position;
	*mana_recv_record(rq, rq->head++) = (struct mana_recv_record){ wr_id, end_position };
}

static inline bool is_reset(struct mana_rc_qp *qp)
{
	return unlikely(load_relaxed(&qp->base.state) == IBV_QPS_RESET) && !mana_qp_is_stopped(qp);
}

/* Reads the poller's counter only when the room that we last saw is used up. */
static inline bool is_full(struct mana_rc_qp *qp)
{
	struct mana_rq *rq = &qp->rq;

	if (likely(rq->head != rq->head_limit))
		return false;
	rq->head_limit = load_acquire(&rq->retired) + qp->base.cap.max_recv_wr;
	return rq->head == rq->head_limit;
}

static enum mana_refusal append_any(struct mana_rc_qp *qp, const struct ibv_recv_wr *wr)
{
	struct mana_rq *rq = &qp->rq;
	struct gdma_recv_head *wqe = mana_ring_at(&rq->ring, rq->position);
	struct mana_payload payload;

	if (qp->recv_ops)
		return MANA_REFUSE_RECV_HAS_SRQ;
	if (is_reset(qp))
		return MANA_REFUSE_RECV_STATE;
	if (is_full(qp))
		return MANA_REFUSE_RECV_FULL;
	if ((uint32_t)wr->num_sge > qp->base.cap.max_recv_sge)
		return MANA_REFUSE_RECV_SGES;
	payload = mana_put_sges(&rq->ring, mana_first_recv_slot(wqe), wr->sg_list, wr->num_sge);
	if (payload.length > UINT32_MAX)
		return MANA_REFUSE_RECV_LENGTH;
	*wqe = (struct gdma_recv_head){ .header = mana_recv_header(payload.count) };
	put_record(rq, wr->wr_id, rq->position + gdma_recv_wqe_bytes(payload.count));
	return MANA_ACCEPTED;
}

/*
 * The last step of a post, after it has published its WRs. Returns true if it may simply ring.
 *
 * If another thread is stopping the QP, either this load sees the flag or that thread sees the WRs.
 * That takes a full barrier between the publishing and this load. We do not pay for one here,
 * because fence_posters() in qp/control/error.c runs it on our behalf.
 */
static inline bool may_simply_ring(struct mana_rc_qp *qp)
{
	atomic_signal_fence(memory_order_seq_cst);
	return mana_qp_may_ring(qp);
}

static inline_always void announce(struct mana_rq *rq, uint32_t count, uint32_t end_position)
{
	rq->rung += count;
	mana_doorbell(rq->doorbells, GDMA_DB_RECV,
		      gdma_doorbell_word(rq->ring.id, count, end_position));
}

void mana_rq_ring(struct mana_rc_qp *qp)
{
	struct mana_rq *rq = &qp->rq;

	while (rq->rung != rq->head && mana_qp_may_ring(qp)) {
		uint32_t count = MIN(rq->head - rq->rung, GDMA_DB_MAX_COUNT);

		announce(rq, count, mana_recv_record(rq, rq->rung + count - 1)->end_position);
	}
}

static inline_never int post_rest(struct mana_rc_qp *qp, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr)
{
	enum mana_refusal refusal = MANA_ACCEPTED;

	while (wr && !(refusal = append_any(qp, wr)))
		wr = wr->next;

	store_release(&qp->rq.posted, qp->rq.head);
	if (!may_simply_ring(qp) && mana_qp_is_stopped(qp))
		mana_rq_flush_later(qp);
	mana_rq_ring(qp);
	mana_unlock(&qp->rq.lock);
	mana_run_deferred(qp->base.ctx);
	if (!refusal)
		return 0;
	*bad_wr = wr;
	return mana_refuse_recv(&qp->base.ibv, refusal);
}

static inline_never int lock_and_post(struct mana_rc_qp *qp, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad_wr)
{
	mana_lock(&qp->rq.lock);
	return post_rest(qp, wr, bad_wr);
}

int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_rc_qp *qp = to_rc_qp(ibv);
	struct mana_rq *rq = &qp->rq;
	uint32_t count;

	if (unlikely(load_relaxed(&to_qp(ibv)->slow_path) & MANA_QP_OWN_POSTS))
		return to_qp(ibv)->ops->post_recv(to_qp(ibv), wr, bad_wr);
	if (unlikely(!mana_trylock(&rq->lock)))
		return lock_and_post(qp, wr, bad_wr);
	if (unlikely(!wr || is_reset(qp)))
		return post_rest(qp, wr, bad_wr);
	do {
		if (unlikely(wr->num_sge != 1 || !wr->sg_list->length || is_full(qp)))
			return post_rest(qp, wr, bad_wr);
		put_record(rq, wr->wr_id, mana_put_recv_wqe(&rq->ring, rq->position, wr->sg_list));
	} while ((wr = wr->next));

	count = rq->head - rq->rung;
	store_release(&rq->posted, rq->head);
	if (unlikely(!may_simply_ring(qp) || count > GDMA_DB_MAX_COUNT))
		return post_rest(qp, NULL, bad_wr);
	announce(rq, count, rq->position);
	mana_unlock(&rq->lock);
	return 0;
}
