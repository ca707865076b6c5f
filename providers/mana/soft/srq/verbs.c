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

/* The memory may be freed next. Taking the lock waits for any copy into it. */
static void note_deregistration(struct mana_mr_observer *observer, uint64_t mr_time)
{
	struct mana_srq *srq = container_of(observer, struct mana_srq, observer);

	mana_lock(&srq->lock);
	srq->view = (struct mana_mr_view){ 0 };
	srq->last_deregistration = srq->mr_time = mr_time;
	mana_unlock(&srq->lock);
}

/* A WR is not free until it is polled. With twice @max_wr, a post seldom has to make more. */
static int reserve_wrs(struct mana_srq *srq, uint32_t max_wr)
{
	return 2 * max_wr > srq->slab_wrs ? mana_srq_wrs_add(srq, 2 * max_wr - srq->slab_wrs) : 0;
}

static void free_srq(struct mana_srq *srq)
{
	mana_srq_wrs_free(srq);
	free(srq->waiting);
	free(srq);
}

struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr)
{
	struct mana_context *ctx = to_context(pd->context);
	struct ibv_srq_attr *attr = &init_attr->attr;
	struct mana_srq *srq;

	if (!mana_has_rdma(ctx))
		return verbs_refuse_probe_null(
			pd->context, EOPNOTSUPP,
			"create SRQ: this device has raw packet queues only");
	if (!attr->max_wr || attr->max_wr > MANA_MAX_SRQ_WR || attr->max_sge > GDMA_MAX_RECV_SGE)
		return verbs_refuse_limit_null(
			pd->context, EINVAL, "create SRQ: ask for 1 to %d WRs, of %d SGEs at most",
			MANA_MAX_SRQ_WR, GDMA_MAX_RECV_SGE);
	srq = mana_zalloc_aligned(sizeof(*srq));
	if (!srq)
		return verbs_refuse_null(pd->context, ENOMEM, "create SRQ");
	srq->ctx = ctx;
	srq->ibv.pd = pd;
	srq->max_wr = attr->max_wr;
	srq->max_sge = attr->max_sge = MAX(attr->max_sge, 1);
	srq->max_depth = MIN(ctx->attr.orig_attr.max_qp_wr, MANA_MAX_SRQ_WR);
	srq->report_limit.run = report_limit;
	srq->observer.deregistered = note_deregistration;
	STAILQ_INIT(&srq->posted);
	TAILQ_INIT(&srq->held);
	TAILQ_INIT(&srq->to_look_at);
	TAILQ_INIT(&srq->failing);
	srq->waiting = calloc(srq->max_depth, sizeof(*srq->waiting));
	if (!srq->waiting || reserve_wrs(srq, srq->max_wr)) {
		free_srq(srq);
		return verbs_refuse_null(pd->context, ENOMEM, "create SRQ");
	}

	mana_pd_hold(to_pd(pd));
	mana_control_lock(ctx);
	LIST_INSERT_HEAD(&to_soft(ctx)->srqs.all, srq, link);
	LIST_INSERT_HEAD(&ctx->mr_observers, &srq->observer, link);
	mana_control_unlock_and_run_deferred(ctx);
	return &srq->ibv;
}

/*
 * A server refills the SRQ and then arms the limit. On an adapter, the messages that found it empty
 * come again later, and raise the event. Ours are held, and have taken the new WRs at once, so
 * nothing more need ever arrive. Needs the SRQ's lock.
 */
static void arm_limit(struct mana_srq *srq, uint32_t limit)
{
	bool is_due = srq->held_took_wrs && srq->available < limit;

	srq->held_took_wrs = false;
	srq->limit = is_due ? 0 : limit;
	if (is_due)
		mana_defer(srq->ctx, &srq->report_limit);
}

static bool apply(struct mana_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	uint32_t max_wr, limit;
	bool fits;

	mana_lock(&srq->lock);
	max_wr = mask & IBV_SRQ_MAX_WR ? attr->max_wr : srq->max_wr;
	limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	fits = limit <= max_wr && (max_wr >= srq->max_wr || srq->available <= max_wr);
	if (fits && (mask & IBV_SRQ_MAX_WR))
		srq->max_wr = max_wr;
	if (fits && (mask & IBV_SRQ_LIMIT))
		arm_limit(srq, limit);
	mana_unlock(&srq->lock);
	return fits;
}

int mana_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct mana_srq *srq = to_srq(ibv);
	bool resizes = mask & IBV_SRQ_MAX_WR, fits;
	int err = 0;

	if ((mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) ||
	    (resizes && (!attr->max_wr || attr->max_wr > MANA_MAX_SRQ_WR)))
		return verbs_refuse(ibv->context, EINVAL,
				    "modify SRQ: unknown mask, or max_wr is not from 1 to %d",
				    MANA_MAX_SRQ_WR);
	if (resizes) {
		mana_control_lock(srq->ctx);
		err = reserve_wrs(srq, attr->max_wr);
	}
	fits = !err && apply(srq, attr, mask);
	/* This cannot fail, as the members already have buffers of that size. */
	if (resizes && fits)
		mana_srq_buffers_fit_all(srq, srq->wr_bytes);
	if (resizes)
		mana_control_unlock_and_run_deferred(srq->ctx);
	mana_run_deferred(srq->ctx);

	if (err)
		return verbs_refuse(ibv->context, err, "modify SRQ");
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
	busy = srq->member_count || srq->other_users;
	if (!busy) {
		LIST_REMOVE(srq, link);
		LIST_REMOVE(&srq->observer, link);
		mana_deferred_cancel(ctx, &srq->report_limit);
		mana_events_recall(ctx, ibv, &srq->async_events);
	}
	mana_control_unlock_and_run_deferred(ctx);
	if (busy)
		return verbs_refuse(ibv->context, EBUSY, "destroy SRQ: a QP still uses it");

	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->events_completed, srq->async_events);
	mana_pd_release(to_pd(ibv->pd));
	free_srq(srq);
	return 0;
}

void mana_srq_count_user(struct ibv_srq *ibv, int sign)
{
	to_srq(ibv)->other_users += sign;
}

uint32_t mana_srq_available(struct ibv_srq *ibv)
{
	struct mana_srq *srq = to_srq(ibv);
	uint32_t available;

	mana_lock(&srq->lock);
	available = srq->available;
	mana_unlock(&srq->lock);
	return available;
}

bool mana_srq_receive(struct ibv_srq *ibv, const void *data, uint32_t length, uint64_t *wr_id,
		      uint32_t *vendor_err)
{
	struct mana_srq_message message = { .type = GDMA_CQE_RECV, .length = length };
	struct mana_srq *srq = to_srq(ibv);
	struct mana_srq_wr *wr = NULL;

	mana_lock(&srq->lock);
	if (srq->available) {
		wr = mana_srq_wr_fill(srq, &message, data);
		*wr_id = wr->wr_id;
		*vendor_err = wr->message.vendor_err;
		mana_srq_wr_recycle(srq, wr);
	}
	mana_unlock(&srq->lock);
	return wr;
}
