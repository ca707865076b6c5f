// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts to an SRQ, and delivers its members' messages. */
#include "cq/source.h"
#include "qp/data/flush.h"
#include "soft/srq/deliver.h"

/* Needs the SRQ's lock. */
void mana_srq_unstarve(struct mana_srq_member *member)
{
	if (member->starved)
		TAILQ_REMOVE(&member->srq->starved, member, starved_link);
	member->starved = false;
}

/* Has the next poll try the member's held messages again. Needs the SRQ's lock. */
static void retry_held(struct mana_srq_member *member)
{
	mana_srq_unstarve(member);
	mana_cq_add_source(mana_recv_cq(member->qp), &member->qp->rq.source);
}

/* The QP has stopped, so its messages can wait no longer. */
void mana_srq_release_held(struct mana_qp *qp)
{
	struct mana_srq *srq = mana_srq_member(qp)->srq;

	mana_lock(&srq->lock);
	if (mana_srq_member(qp)->starved)
		retry_held(mana_srq_member(qp));
	mana_unlock(&srq->lock);
}

void mana_srq_ring(struct mana_qp *qp)
{
	if (mana_srq_member(qp)->rung != mana_srq_member(qp)->posted && mana_qp_may_ring(qp))
		mana_doorbell(qp->ctx, GDMA_DB_RECV, mana_srq_doorbell_word(qp));
}

/* Does what the device would with @wr. Returns 0 or the vendor error that it would give. */
static uint32_t scatter(const struct mana_srq_wr *wr, const char *data, uint32_t length)
{
	const struct mana_srq_piece *piece = wr->pieces;

	if (unlikely(length > wr->length))
		return MANA_ERR_RX_MSG_LEN_OVFL;
	if (unlikely(!length))
		return 0;
	if (!wr->count)
		return MANA_ERR_RX_ATB_SGE_ADDR_RANGE;
	for (; unlikely(length > piece->length); piece++) {
		memcpy(piece->data, data, piece->length);
		data += piece->length;
		length -= piece->length;
	}
	memcpy(piece->data, data, length);
	return 0;
}

/* Gives the member's oldest message to the SRQ's oldest WR, and unlocks the SRQ. */
static void deliver(struct mana_qp *qp, struct mana_srq_member *member,
		    struct mana_srq_message message, struct ibv_wc *wc)
{
	struct mana_srq *srq = member->srq;
	const struct mana_srq_wr *wr = mana_srq_wr(srq, srq->tail++);
	const char *data = mana_srq_buffer(member, member->delivered++);
	uint32_t vendor_err = message.vendor_err;

	mana_wc_receive(wc, qp, wr->wr_id, message.type, message.length, message.operand);
	if (unlikely(srq->head - srq->tail < srq->limit)) {
		srq->limit = 0;
		mana_defer(srq->ctx, &srq->report_limit);
	}
	if (likely(!vendor_err && message.type != GDMA_CQE_RECV_WRITE_IMM))
		vendor_err = scatter(wr, data, message.length);
	mana_unlock(&srq->lock);

	if (unlikely(vendor_err)) {
		mana_wc_fail(wc, vendor_err);
		mana_qp_fail_later(qp, vendor_err, true);
	}
	member->posted++;
	mana_srq_ring(qp);
}

/*
 * The SRQ, whose lock we hold, is empty. A live QP's messages wait. A stopped QP's are dropped: it
 * has announced its last WQE, and whoever drains it must be able to finish.
 */
static void starve(struct mana_srq_member *member)
{
	if (mana_qp_is_stopped(member->qp)) {
		member->delivered = member->arrived;
	} else if (!member->starved) {
		TAILQ_INSERT_TAIL(&member->srq->starved, member, starved_link);
		member->starved = true;
	}
}

/* Queues a message behind the member's others. Whoever holds those will come to it. */
static void hold(struct mana_srq_member *member, struct mana_srq_message message)
{
	bool first = member->arrived == member->delivered;
	struct mana_srq *srq = member->srq;

	member->held[member->arrived++ & member->buffer_mask] = message;
	if (!first)
		return;
	mana_lock(&srq->lock);
	if (srq->head != srq->tail)
		retry_held(member);
	else
		starve(member);
	mana_unlock(&srq->lock);
}

/* Returns the number of completions, 0 or 1. */
int mana_srq_take(struct mana_qp *qp, const struct gdma_cqe *cqe, struct ibv_wc *wc)
{
	struct mana_srq_message message = { cqe->type, 0, cqe->length, cqe->operand };
	struct mana_srq_member *member = mana_srq_member(qp);
	struct mana_srq *srq = member->srq;

	if (!mana_srq_is_next(member, cqe))
		return 0;
	if (likely(member->arrived == member->delivered)) {
		mana_lock(&srq->lock);
		if (likely(srq->head != srq->tail)) {
			member->arrived++;
			deliver(qp, member, message, wc);
			return 1;
		}
		mana_unlock(&srq->lock);
	}
	hold(member, message);
	return 0;
}

/* A message that failed in a private buffer takes a WR too. Returns whether there was a buffer. */
bool mana_srq_take_error(struct mana_qp *qp, uint32_t vendor_err)
{
	if (mana_srq_member(qp)->arrived == mana_srq_member(qp)->rung)
		return false;
	hold(mana_srq_member(qp),
	     (struct mana_srq_message){ .type = GDMA_CQE_RECV, .vendor_err = vendor_err });
	return true;
}

bool mana_srq_poll_held(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_qp *qp = container_of(source, struct mana_qp, rq.source);
	struct mana_srq_member *member = mana_srq_member(qp);
	struct mana_srq *srq = member->srq;

	while (member->delivered != member->arrived) {
		if (wcs->next == wcs->end)
			return false;
		mana_lock(&srq->lock);
		if (srq->head == srq->tail) {
			starve(member);
			mana_unlock(&srq->lock);
			break;
		}
		deliver(qp, member, member->held[member->delivered & member->buffer_mask],
			wcs->next++);
	}
	return true;
}

static inline bool view_holds(const struct mana_mr_view *view, const struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - view->iova;

	return sge->lkey == view->lkey && offset < view->length &&
	       sge->length <= view->length - offset;
}

static inline void add_piece(struct mana_srq_piece *piece, const struct mana_mr_view *view,
			     const struct ibv_sge *sge)
{
	*piece = (struct mana_srq_piece){ view->data + (sge->addr - view->iova), sge->length,
					  sge->lkey };
}

/* Returns why the WR is refused, or NULL. A bad key or range fails later, as on the device. */
static const char *describe(struct mana_srq *srq, struct mana_srq_wr *to,
			    const struct ibv_recv_wr *wr)
{
	uint64_t length = 0;
	bool valid = true;

	if ((uint32_t)wr->num_sge > srq->max_sge)
		return "more SGEs than max_sge";
	*to = (struct mana_srq_wr){ .wr_id = wr->wr_id };
	for (const struct ibv_sge *sge = wr->sg_list; sge != wr->sg_list + wr->num_sge; sge++) {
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
			return "the CPU cannot write to a dma-buf or to device memory";
		srq->view = view;
		add_piece(&to->pieces[to->count++], &view, sge);
	}

	if (length > to_soft(srq->ctx)->srq_config.max_bytes)
		return "the buffer is larger than MANA_SRQ_MAX_BYTES";
	if (length > srq->buffer_bytes) {
		if (srq->filled)
			return "the buffer is larger than the QPs' private ones; raise MANA_SRQ_MIN_BYTES";
		srq->buffer_bytes = length;
	}
	to->length = length;
	to->count = valid ? to->count : 0;
	return NULL;
}

static inline_never int post_rest(struct mana_srq *srq, struct ibv_recv_wr *wr,
				  struct ibv_recv_wr **bad_wr)
{
	const char *refusal = NULL;
	bool first = false;
	int err = 0;

	for (; wr; wr = wr->next, srq->head++) {
		bool full = srq->head - srq->tail == srq->max_wr;

		refusal = full ? "it is full" : describe(srq, mana_srq_wr(srq, srq->head), wr);
		if (refusal) {
			err = full ? ENOMEM : EINVAL;
			*bad_wr = wr;
			break;
		}
	}
	if (srq->head != srq->tail) {
		first = !srq->sized;
		while (!TAILQ_EMPTY(&srq->starved))
			retry_held(TAILQ_FIRST(&srq->starved));
	}
	mana_unlock(&srq->lock);
	if (first)
		mana_srq_fill_members(srq);
	mana_run_deferred(srq->ctx);
	return err ? verbs_refuse(srq->ibv.context, err, "post to SRQ: %s", refusal) : 0;
}

static inline_never int lock_and_post(struct mana_srq *srq, struct ibv_recv_wr *wr,
				      struct ibv_recv_wr **bad_wr)
{
	mana_lock(&srq->lock);
	return post_rest(srq, wr, bad_wr);
}

int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct mana_srq *srq = to_srq(ibv);

	if (unlikely(!wr || !mana_grab(&srq->lock)))
		return lock_and_post(srq, wr, bad_wr);
	/* One SGE in the MR last used needs no more than this. */
	do {
		const struct ibv_sge *sge = wr->sg_list;
		struct mana_srq_wr *to = mana_srq_wr(srq, srq->head);

		if (unlikely(wr->num_sge != 1 || srq->head - srq->tail == srq->max_wr ||
			     sge->length > srq->buffer_bytes || !view_holds(&srq->view, sge)))
			return post_rest(srq, wr, bad_wr);
		*to = (struct mana_srq_wr){ .wr_id = wr->wr_id, .length = sge->length, .count = 1 };
		add_piece(to->pieces, &srq->view, sge);
		srq->head++;
	} while ((wr = wr->next));

	if (unlikely(!srq->sized || !TAILQ_EMPTY(&srq->starved)))
		return post_rest(srq, NULL, bad_wr);
	mana_unlock(&srq->lock);
	return 0;
}
