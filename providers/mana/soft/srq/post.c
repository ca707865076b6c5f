// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts to an SRQ. WRs of one SGE in the MR last used take a path that calls nothing, and the first
 * other WR hands the rest of its list to the general path.
 */
#include "soft/srq/post.h"

#include "soft/srq/deliver.h"
#include "soft/srq/member.h"
#include "soft/srq/refill.h"

static inline bool view_holds(const struct mana_mr_view *view, const struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - view->iova;

	return sge->lkey == view->lkey && offset < view->length &&
	       offset + sge->length <= view->length;
}

static inline struct mana_srq_piece piece_of(const struct mana_mr_view *view,
					     const struct ibv_sge *sge)
{
	return (struct mana_srq_piece){ view->data + (sge->addr - view->iova), sge->length,
					sge->lkey };
}

static inline bool is_full(const struct mana_srq *srq)
{
	return srq->available >= srq->max_wr || !srq->free;
}

/* Posts @wr, which is the first free one and has its pieces filled in. */
static inline void commit(struct mana_srq *srq, struct mana_srq_wr *wr, uint64_t wr_id,
			  uint32_t length, uint32_t count)
{
	srq->free = STAILQ_NEXT(wr, link);
	wr->wr_id = wr_id;
	wr->mr_time = srq->mr_time;
	wr->length = length;
	wr->count = count;
	STAILQ_INSERT_TAIL(&srq->posted, wr, link);
	srq->available++;
}

static inline_always bool append_plain(struct mana_srq *srq, const struct ibv_recv_wr *wr)
{
	const struct ibv_sge *sge = wr->sg_list;
	struct mana_srq_wr *to = srq->free;
	struct mana_srq_piece piece;

	if (unlikely(wr->num_sge != 1 || is_full(srq) || sge->length > srq->buffer_bytes ||
		     !view_holds(&srq->view, sge)))
		return false;
	piece = piece_of(&srq->view, sge);
	to->pieces[0] = piece;
	commit(srq, to, wr->wr_id, piece.length, 1);
	return true;
}

static enum mana_refusal fit_buffers(struct mana_srq *srq, uint64_t length)
{
	if (length > to_soft(srq->ctx)->srq_config.max_bytes)
		return MANA_REFUSE_SRQ_MAX_BYTES;
	if (length <= srq->buffer_bytes)
		return MANA_ACCEPTED;
	if (srq->members_with_buffers)
		return MANA_REFUSE_SRQ_BUFFERS;
	srq->buffer_bytes = length;
	return MANA_ACCEPTED;
}

/* A bad key or range is accepted, and fails when the WR is used, as on the device. */
static enum mana_refusal append_any(struct mana_srq *srq, const struct ibv_recv_wr *wr)
{
	enum mana_refusal refusal;
	uint64_t length = 0;
	uint32_t count = 0;
	bool valid = true;

	if (is_full(srq))
		return MANA_REFUSE_SRQ_FULL;
	if ((uint32_t)wr->num_sge > srq->max_sge)
		return MANA_REFUSE_SRQ_SGES;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];
		struct mana_mr_view view = srq->view;

		length += sge->length;
		if (!sge->length)
			continue;
		if (!view_holds(&view, sge) &&
		    (!mana_mr_view(to_pd(srq->ibv.pd), sge->lkey, &view) ||
		     !view_holds(&view, sge))) {
			valid = false;
			continue;
		}
		if (!view.data)
			return MANA_REFUSE_SRQ_MEMORY;
		/*
		 * Cache the MR only once the SRQ is sized. Until then every post must take this
		 * path, which gives the members their first buffers.
		 */
		if (srq->sized)
			srq->view = view;
		srq->mr_time = MAX(srq->mr_time, view.registered_at);
		srq->free->pieces[count++] = piece_of(&view, sge);
	}
	refusal = fit_buffers(srq, length);
	if (!refusal)
		commit(srq, srq->free, wr->wr_id, length, valid ? count : 0);
	return refusal;
}

/* Needs the lock, and drops it. The SRQ had @available_before WRs when this post began. */
static inline_never int post_rest(struct mana_srq *srq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr, uint32_t available_before)
{
	enum mana_refusal refusal = MANA_ACCEPTED;
	bool is_first;

	while (wr && !(refusal = append_any(srq, wr)))
		wr = wr->next;
	is_first = !srq->sized && srq->available;
	if (!available_before && srq->available)
		mana_srq_distribute_wrs(srq);
	else
		mana_srq_refill_all(srq, available_before);
	mana_unlock(&srq->lock);

	if (is_first)
		mana_srq_open_members(srq);
	mana_run_deferred(srq->ctx);
	if (!refusal)
		return 0;
	*bad_wr = wr;
	return mana_refuse_srq_recv(&srq->ibv, refusal);
}

static inline_never int lock_and_post(struct mana_srq *srq, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad_wr)
{
	mana_lock(&srq->lock);
	return post_rest(srq, wr, bad_wr, srq->available);
}

static inline_never int refill_and_unlock(struct mana_srq *srq, uint32_t available_before)
{
	if (!available_before)
		mana_srq_distribute_wrs(srq);
	else
		mana_srq_refill_all(srq, available_before);
	mana_unlock(&srq->lock);
	mana_run_deferred(srq->ctx);
	return 0;
}

static inline_never int post_list(struct mana_srq *srq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr)
{
	uint32_t available_before = srq->available;

	for (; wr; wr = wr->next)
		if (!append_plain(srq, wr))
			return post_rest(srq, wr, bad_wr, available_before);
	/* With more WRs than a member can have buffers, a post changes nothing for them. */
	if (available_before < MANA_SRQ_MAX_DEPTH)
		return refill_and_unlock(srq, available_before);
	mana_unlock(&srq->lock);
	return 0;
}

int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_srq *srq = to_srq(ibv);

	if (unlikely(!wr || !mana_trylock_unelided(&srq->lock)))
		return lock_and_post(srq, wr, bad_wr);
	if (wr->next || !append_plain(srq, wr))
		return post_list(srq, wr, bad_wr);
	if (srq->available <= MANA_SRQ_MAX_DEPTH)
		return refill_and_unlock(srq, srq->available - 1);
	mana_unlock(&srq->lock);
	return 0;
}
