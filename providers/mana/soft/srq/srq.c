// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates, changes and destroys SRQs. */
#include "soft/srq/srq.h"

#include <stdlib.h>

#include "core/event.h"

static void report_limit(struct mana_deferred *work)
{
	struct mana_srq *srq = container_of(work, struct mana_srq, report_limit);

	mana_event_raise(srq->ctx, &srq->ibv, &srq->async_events, IBV_EVENT_SRQ_LIMIT_REACHED);
}

/* The memory may be freed next, so WRs that point into it now fail, as they would on the device. */
static void forget_mr(struct mana_mr_observer *observer, const struct mana_mr_view *view)
{
	struct mana_srq *srq = container_of(observer, struct mana_srq, observer);

	mana_lock(&srq->lock);
	srq->view = (struct mana_mr_view){ 0 };
	for (uint32_t index = srq->tail; index != srq->head; index++) {
		struct mana_srq_wr *wr = mana_srq_wr(srq, index);

		for (uint32_t i = 0; i < wr->count; i++)
			if (wr->pieces[i].lkey == view->lkey)
				wr->count = 0;
	}
	mana_unlock(&srq->lock);
}

static char *alloc_wrs(const struct mana_srq *srq, uint32_t max_wr)
{
	return mana_zalloc_aligned(roundup_pow2(max_wr) * srq->wr_bytes);
}

struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr)
{
	struct mana_context *ctx = to_context(pd->context);
	struct ibv_srq_attr *attr = &init_attr->attr;
	struct mana_srq *srq;

	if (!mana_has_rdma(ctx))
		return verbs_refuse_null(pd->context, EOPNOTSUPP, "create SRQ: not on this device");
	if (!attr->max_wr || attr->max_wr > MANA_MAX_SRQ_WR || attr->max_sge > GDMA_MAX_RECV_SGE)
		return verbs_refuse_null(pd->context, EINVAL,
					 "create SRQ: max_wr is from 1 to %d, and max_sge up to %d",
					 MANA_MAX_SRQ_WR, GDMA_MAX_RECV_SGE);
	srq = mana_zalloc_aligned(sizeof(*srq));
	if (!srq)
		return verbs_refuse_null(pd->context, ENOMEM, "create SRQ");
	srq->ctx = ctx;
	srq->max_wr = attr->max_wr;
	srq->max_sge = attr->max_sge = MAX(attr->max_sge, 1);
	srq->wr_mask = roundup_pow2(srq->max_wr) - 1;
	srq->wr_bytes = sizeof(struct mana_srq_wr) + srq->max_sge * sizeof(struct mana_srq_piece);
	srq->buffer_bytes = to_soft(ctx)->srq_config.min_bytes;
	srq->report_limit.run = report_limit;
	TAILQ_INIT(&srq->starved);
	srq->wrs = alloc_wrs(srq, srq->max_wr);
	if (!srq->wrs) {
		free(srq);
		return verbs_refuse_null(pd->context, ENOMEM, "create SRQ");
	}

	mana_pd_hold(to_pd(pd));
	mana_control_lock(ctx);
	srq->observer.deregistered = forget_mr;
	LIST_INSERT_HEAD(&ctx->mr_observers, &srq->observer, link);
	mana_control_unlock_and_run_deferred(ctx);
	return &srq->ibv;
}

/* Moves the WRs to the array at @wrs, and leaves the old one there. */
static void resize(struct mana_srq *srq, char **wrs, uint32_t max_wr)
{
	uint32_t mask = roundup_pow2(max_wr) - 1;
	char *old = srq->wrs;

	for (uint32_t index = srq->tail; index != srq->head; index++)
		memcpy(*wrs + (index & mask) * srq->wr_bytes, mana_srq_wr(srq, index),
		       srq->wr_bytes);
	srq->wrs = *wrs;
	srq->wr_mask = mask;
	srq->max_wr = max_wr;
	*wrs = old;
}

int mana_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct mana_srq *srq = to_srq(ibv);
	bool resizes = mask & IBV_SRQ_MAX_WR, fits;
	uint32_t max_wr, limit;
	char *wrs = NULL;

	if ((mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) ||
	    (resizes && (!attr->max_wr || attr->max_wr > MANA_MAX_SRQ_WR)))
		return verbs_refuse(ibv->context, EINVAL,
				    "modify SRQ: unknown mask, or max_wr is not from 1 to %d",
				    MANA_MAX_SRQ_WR);
	if (resizes && !(wrs = alloc_wrs(srq, attr->max_wr)))
		return verbs_refuse(ibv->context, ENOMEM, "modify SRQ");

	mana_lock(&srq->lock);
	max_wr = resizes ? attr->max_wr : srq->max_wr;
	limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	fits = limit <= max_wr && srq->head - srq->tail <= max_wr;
	if (fits && resizes)
		resize(srq, &wrs, max_wr);
	if (fits)
		srq->limit = limit;
	mana_unlock(&srq->lock);

	free(wrs);
	if (!fits)
		return verbs_refuse(ibv->context, EINVAL,
				    "modify SRQ: the limit, or the WRs posted, exceed max_wr");
	return 0;
}

int mana_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr)
{
	struct mana_srq *srq = to_srq(ibv);

	mana_lock(&srq->lock);
	*attr = (struct ibv_srq_attr){ srq->max_wr, srq->max_sge, srq->limit };
	mana_unlock(&srq->lock);
	return 0;
}

int mana_destroy_srq(struct ibv_srq *ibv)
{
	struct mana_srq *srq = to_srq(ibv);
	struct mana_context *ctx = srq->ctx;
	bool busy;

	mana_control_lock(ctx);
	busy = !LIST_EMPTY(&srq->members);
	if (!busy) {
		LIST_REMOVE(&srq->observer, link);
		mana_deferred_cancel(ctx, &srq->report_limit);
		mana_events_recall(ctx, ibv, &srq->async_events);
	}
	mana_control_unlock_and_run_deferred(ctx);
	if (busy)
		return verbs_refuse(ibv->context, EBUSY, "destroy SRQ: a QP still uses it");

	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->events_completed, srq->async_events);
	mana_pd_release(to_pd(ibv->pd));
	free(srq->wrs);
	free(srq);
	return 0;
}
