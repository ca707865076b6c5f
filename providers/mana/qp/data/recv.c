// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts receives. WRs of one SGE take a loop that calls nothing, and the first other WR hands the
 * rest of its list to the general path.
 */
#include "qp/data/recv.h"

#include "qp/data/flush.h"
#include "qp/data/wqe.h"

static inline_always void put_record(struct mana_rq *rq, uint64_t wr_id, uint32_t end_position)
{
	rq->position = end_position;
	*mana_recv_record(rq, rq->head++) = (struct mana_recv_record){ wr_id, end_position };
}

static int refuse(const char **refusal, int err, const char *why)
{
	*refusal = why;
	return err;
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
		return refuse(refusal, EINVAL, "the QP is in RESET");
	if (is_full(qp))
		return refuse(refusal, ENOMEM, "the receive queue is full");
	if ((uint32_t)wr->num_sge > qp->cap.max_recv_sge)
		return refuse(refusal, EINVAL, "more SGEs than max_recv_sge");
	payload = mana_put_sges(&rq->ring, mana_first_recv_slot(wqe), wr->sg_list, wr->num_sge);
	if (payload.length > UINT32_MAX)
		return refuse(refusal, EINVAL, "the lengths add up to 4 GiB or more");
	*wqe = (struct gdma_recv_head){ .header = mana_recv_header(payload.count) };
	put_record(rq, wr->wr_id, rq->position + gdma_recv_wqe_bytes(payload.count));
	return 0;
}

/* Tells the device of every receive that it has not heard of. Needs the RQ's lock. */
void mana_rq_ring(struct mana_qp *qp)
{
	struct mana_rq *rq = &qp->rq;

	while (rq->rung != rq->head && mana_qp_may_ring(qp)) {
		uint32_t count = MIN(rq->head - rq->rung, GDMA_DB_MAX_COUNT);

		rq->rung += count;
		mana_doorbell(qp->ctx, GDMA_DB_RECV,
			      gdma_doorbell_word(rq->ring.id, count,
						 mana_recv_record(rq, rq->rung - 1)->end_position));
	}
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

int mana_rq_post(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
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

	count = rq->head - rq->rung;
	store_release(&rq->posted, rq->head);
	if (unlikely(!mana_qp_is_direct(qp) || count > GDMA_DB_MAX_COUNT))
		return post_rest(qp, NULL, bad_wr);
	rq->rung = rq->head;
	mana_doorbell_announce(qp->doorbells, GDMA_DB_RECV,
			       gdma_doorbell_word(rq->ring.id, count, rq->position));
	mana_unlock(&rq->lock);
	return 0;
}

int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return to_qp(ibv)->rq.post(to_qp(ibv), wr, bad_wr);
}
