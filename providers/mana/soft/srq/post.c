// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts to an SRQ. */
#include "soft/srq/srq.h"

static inline bool view_holds(const struct mana_mr_view *view, const struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - view->iova;

	return sge->lkey == view->lkey && offset < view->length &&
	       offset + sge->length <= view->length;
}

/*
 * An adapter would accept a bad key, and fail the message that meets it at both ends. We would find
 * out only after the sender had seen that message succeed, so we refuse the WR.
 */
static inline_never enum mana_refusal find_mr(struct mana_srq *srq, const struct ibv_sge *sge)
{
	struct mana_mr_view view;

	if (!mana_mr_view(to_pd(srq->ibv.pd), sge->lkey, &view) || !view_holds(&view, sge))
		return MANA_REFUSE_SRQ_KEY;
	if (!view.data)
		return MANA_REFUSE_SRQ_MEMORY;
	srq->view = view;
	srq->mr_time = MAX(srq->mr_time, view.registered_at);
	return MANA_ACCEPTED;
}

/* A WR may be longer than any message can be. */
static inline uint32_t usable_bytes(uint64_t length)
{
	return MIN(length, GDMA_MAX_MESSAGE_BYTES);
}

static inline_always enum mana_refusal append(struct mana_srq *srq, const struct ibv_recv_wr *wr)
{
	struct mana_srq_wr *to = srq->free;
	uint64_t length = 0;
	uint32_t count = 0;

	if (unlikely(srq->available >= srq->max_wr))
		return MANA_REFUSE_SRQ_FULL;
	if (unlikely((uint32_t)wr->num_sge > srq->max_sge))
		return MANA_REFUSE_SRQ_SGES;
	if (unlikely(!to))
		return MANA_REFUSE_SRQ_NO_ROOM;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];
		enum mana_refusal refusal;

		if (unlikely(!sge->length))
			continue;
		if (unlikely(!view_holds(&srq->view, sge)) && (refusal = find_mr(srq, sge)))
			return refusal;
		to->pieces[count++] =
			(struct mana_srq_piece){ srq->view.data + (sge->addr - srq->view.iova),
						 sge->length, sge->lkey };
		length += sge->length;
	}
	length = usable_bytes(length);
	if (unlikely(length > srq->wr_bytes || !srq->wr_bytes))
		return MANA_REFUSE_SRQ_NO_ROOM;

	srq->free = STAILQ_NEXT(to, link);
	to->wr_id = wr->wr_id;
	to->mr_time = srq->mr_time;
	to->length = length;
	to->count = count;
	STAILQ_INSERT_TAIL(&srq->posted, to, link);
	srq->available++;
	return MANA_ACCEPTED;
}

/*
 * For an SRQ's first WR, one that is larger than any before, or a program that leaves many
 * completions unread. This cannot be deferred work, which may run after the post has returned: by
 * then the program may have told its peers to send.
 */
static inline_never enum mana_refusal make_room(struct mana_srq *srq, const struct ibv_recv_wr *wr)
{
	uint64_t length = 0;
	bool has_free_wr;
	int err = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	length = MAX(usable_bytes(length), 1);
	if (length > mana_srq_config(srq)->max_bytes)
		return MANA_REFUSE_SRQ_MAX_BYTES;

	mana_control_lock(srq->ctx);
	if (length > srq->wr_bytes)
		err = mana_srq_buffers_fit_all(srq, length);
	mana_lock(&srq->lock);
	if (!err)
		srq->wr_bytes = MAX(srq->wr_bytes, length);
	has_free_wr = srq->free;
	mana_unlock(&srq->lock);
	mana_explain_memlock(srq->ibv.context, err);
	if (!err && !has_free_wr)
		err = mana_srq_wrs_add(srq, srq->slab_wrs);
	mana_control_unlock_and_run_deferred(srq->ctx);
	return err ? MANA_REFUSE_SRQ_NO_ROOM : MANA_ACCEPTED;
}

int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_srq *srq = to_srq(ibv);
	enum mana_refusal refusal = MANA_ACCEPTED;

	while (wr && !refusal) {
		uint32_t available_before;

		mana_lock(&srq->lock);
		available_before = srq->available;
		while (wr && !(refusal = append(srq, wr)))
			wr = wr->next;
		if (unlikely(srq->held_count))
			mana_srq_deliver_held(srq);
		mana_srq_refill_all(srq, available_before);
		mana_unlock(&srq->lock);
		if (unlikely(refusal == MANA_REFUSE_SRQ_NO_ROOM))
			refusal = make_room(srq, wr);
	}
	mana_run_deferred(srq->ctx);
	if (likely(!refusal))
		return 0;
	*bad_wr = wr;
	return mana_refuse_srq_recv(ibv, refusal);
}
