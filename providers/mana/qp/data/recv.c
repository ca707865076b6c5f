// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts receives. WRs of one SGE take a loop that calls nothing, and the first other WR hands the
 * rest of its list to the general path.
 */
#include "qp/data/recv.h"

#include "cq/relay.h"
#include "qp/data/flush.h"
#include "qp/data/wqe.h"

static inline_always void put_record(struct mana_rq *rq, uint64_t wr_id, uint32_t end_position)
{
	rq->position = end_position;
	*mana_recv_record(rq, rq->head++) = (struct mana_recv_record){ wr_id, end_position };
}

static inline bool is_reset(struct mana_qp *qp)
{
	return unlikely(load_relaxed(&qp->state) == IBV_QPS_RESET) && !mana_qp_is_stopped(qp);
}

/* Reads the poller's counter only when the room that we last saw is used up. */
static inline bool is_full(struct mana_qp *qp)
{
	struct mana_rq *rq = &qp->rq;

	if (likely(rq->head != rq->head_limit))
		return false;
	rq->head_limit = load_acquire(&rq->retired) + qp->cap.max_recv_wr;
	return rq->head == rq->head_limit;
}

static int append_any(struct mana_qp *qp, const struct ibv_recv_wr *wr, const char **refusal)
{
	struct mana_rq *rq = &qp->rq;
	struct gdma_recv_head *wqe = mana_ring_at(&rq->ring, rq->position);
	struct mana_payload payload;

	if (is_reset(qp))
		return mana_note_refusal(refusal, EINVAL, "the QP is in RESET");
	if (is_full(qp))
		return mana_note_refusal(refusal, ENOMEM, "the receive queue is full");
	if ((uint32_t)wr->num_sge > qp->cap.max_recv_sge)
		return mana_note_refusal(refusal, EINVAL, "more SGEs than max_recv_sge");
	payload = mana_put_sges(&rq->ring, mana_first_recv_slot(wqe), wr->sg_list, wr->num_sge);
	if (payload.length > UINT32_MAX)
		return mana_note_refusal(refusal, EINVAL, "the lengths add up to 4 GiB or more");
	*wqe = (struct gdma_recv_head){ .header = mana_recv_header(payload.count) };
	put_record(rq, wr->wr_id, rq->position + gdma_recv_wqe_bytes(payload.count));
	return 0;
}

/* Tells the device of the receives before @end that it has not heard of. */
static inline void ring_up_to(struct mana_qp *qp, uint32_t end)
{
	struct mana_rq *rq = &qp->rq;

	while (rq->rung != end && mana_qp_may_ring(qp)) {
		uint32_t count = MIN(end - rq->rung, GDMA_DB_MAX_COUNT);

		rq->rung += count;
		mana_doorbell(qp->ctx, GDMA_DB_RECV,
			      gdma_doorbell_word(rq->ring.id, count,
						 mana_recv_record(rq, rq->rung - 1)->end_position));
	}
}

/* For a QP with no slow-path flag, and a @count that fits in one doorbell. */
static inline_always void ring_directly(struct mana_qp *qp, uint32_t count, uint32_t end_position)
{
	qp->rq.rung += count;
	mana_doorbell_announce(qp->doorbells, GDMA_DB_RECV,
			       gdma_doorbell_word(qp->rq.ring.id, count, end_position));
}

static inline_never void release_slowly(struct mana_cq_relay *relay, uint32_t count)
{
	struct mana_rq *rq = &relay->qp->rq;
	uint32_t before = rq->rung;

	ring_up_to(relay->qp, before + count);
	relay->spare_receives -= rq->rung - before;
}

void mana_rq_release(struct mana_cq_relay *relay)
{
	struct mana_qp *qp = relay->qp;
	uint32_t count = MIN(load_acquire(&qp->rq.posted) - qp->rq.rung, relay->spare_receives);

	if (!count)
		return;
	if (unlikely(load_relaxed(&qp->slow_path) || count > GDMA_DB_MAX_COUNT)) {
		release_slowly(relay, count);
		return;
	}
	relay->spare_receives -= count;
	ring_directly(qp, count, mana_recv_record(&qp->rq, qp->rq.rung + count - 1)->end_position);
}

void mana_rq_ring(struct mana_qp *qp)
{
	struct mana_cq_relay *relay = qp->recv_cq_ring->relay;

	if (likely(!relay) || !relay->holds_back) {
		ring_up_to(qp, qp->rq.head);
		return;
	}
	mana_lock(&relay->lock);
	mana_rq_release(relay);
	mana_unlock(&relay->lock);
}

static inline_never int post_rest(struct mana_qp *qp, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr)
{
	const char *refusal = NULL;
	int err = 0;

	while (wr && !(err = append_any(qp, wr, &refusal)))
		wr = wr->next;

	store_release(&qp->rq.posted, qp->rq.head);
	if (!mana_qp_is_direct(qp) && mana_qp_is_stopped(qp))
		mana_rq_flush_later(qp);
	mana_rq_ring(qp);
	mana_unlock(&qp->rq.lock);
	mana_run_deferred(qp->ctx);
	if (!err)
		return 0;
	*bad_wr = wr;
	return verbs_refuse(qp->verbs.ibv.context, err, "post receive on QP %u: %s",
			    qp->verbs.ibv.qp_num, refusal);
}

static inline_never int lock_and_post(struct mana_qp *qp, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad_wr)
{
	mana_lock(&qp->rq.lock);
	return post_rest(qp, wr, bad_wr);
}

/* If @relayed, a poller may ring too, so the doorbell is left to mana_rq_ring(). */
static inline_always int post(struct mana_qp *qp, struct ibv_recv_wr *wr,
			      struct ibv_recv_wr **bad_wr, bool relayed)
{
	struct mana_rq *rq = &qp->rq;
	uint32_t count;

	if (unlikely(!mana_trylock(&rq->lock)))
		return lock_and_post(qp, wr, bad_wr);
	if (unlikely(!wr || is_reset(qp)))
		return post_rest(qp, wr, bad_wr);
	do {
		if (unlikely(wr->num_sge != 1 || !wr->sg_list->length || is_full(qp)))
			return post_rest(qp, wr, bad_wr);
		put_record(rq, wr->wr_id, mana_put_recv_wqe(&rq->ring, rq->position, wr->sg_list));
	} while ((wr = wr->next));

	count = relayed ? 0 : rq->head - rq->rung;
	store_release(&rq->posted, rq->head);
	if (unlikely(!mana_qp_is_direct(qp) || count > GDMA_DB_MAX_COUNT))
		return post_rest(qp, NULL, bad_wr);
	if (relayed)
		mana_rq_ring(qp);
	else
		ring_directly(qp, count, rq->position);
	mana_unlock(&rq->lock);
	return 0;
}

int mana_rq_post(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post(qp, wr, bad_wr, false);
}

int mana_rq_post_relayed(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post(qp, wr, bad_wr, true);
}

int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return to_qp(ibv)->rq.post(to_qp(ibv), wr, bad_wr);
}
