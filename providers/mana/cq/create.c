// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates, resizes and destroys CQs. */
#include "cq/cq.h"

#include <stdlib.h>

#include "core/event.h"
#include "cq/room.h"
#include "cq/source.h"

static void report_overflow(struct mana_deferred *work)
{
	struct mana_cq *cq = container_of(work, struct mana_cq, report_overflow);

	verbs_log(cq->ibv.context, VERBS_LOG_ERROR, "a CQ made for %d completions overflowed",
		  cq->ibv.cqe);
	if (!cq->visible)
		mana_event_raise(cq->ctx, &cq->ibv, &cq->async_events, IBV_EVENT_CQ_ERR);
}

static void wake(struct mana_deferred *work)
{
	struct mana_cq *cq = container_of(work, struct mana_cq, wake);

	if (mana_cq_claim_event(cq))
		cq->ops->raise_event(cq);
}

/*
 * A ring is best made when the first queue says what kind and size it needs. But an application
 * that brings an allocator expects it to be called now.
 */
static int allocate_early(struct mana_cq *cq)
{
	const struct ibv_device_attr *device = &cq->ctx->attr.orig_attr;
	bool allocators = cq->ctx->allocators.alloc;

	if (cq->visible || !(allocators || (cq->pd && cq->pd->parent.alloc)))
		return 0;
	/* Where one device has both kinds, as on Linux 6.12, allocators are a sign of DPDK. */
	if (device->vendor_part_id == MANA_PART_ETHERNET ||
	    (device->vendor_part_id != MANA_PART_RDMA && allocators))
		return cq->ibv.cqe > device->max_cqe ? 0 : mana_cq_make_ethernet(cq);
	return mana_cq_make_first_ring(cq);
}

int mana_cq_init(struct mana_cq *cq, struct mana_context *ctx,
		 const struct ibv_cq_init_attr_ex *attr, const struct mana_cq_ops *ops,
		 struct mana_cq *visible)
{
	int err;

	cq->ibv.context = to_ibv_context(ctx);
	cq->ibv.channel = attr->channel;
	cq->ibv.cqe = attr->cqe;
	cq->ctx = ctx;
	cq->pd = attr->parent_domain ? to_pd(attr->parent_domain) : NULL;
	cq->vector = attr->comp_vector;
	cq->ops = ops;
	cq->visible = visible;
	cq->lock.elided =
		ctx->can_fence_threads && ((attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
					   mana_pd_is_single_threaded(cq->pd));
	cq->session.elided = cq->lock.elided;
	cq->wake.run = wake;
	cq->report_overflow.run = report_overflow;
	TAILQ_INIT(&cq->flushing);
	TAILQ_INIT(&cq->live);
	mana_cq_ring_init(&cq->first, cq, &cq->source_lock, ctx->doorbells);
	store_relaxed(&cq->turn, &cq->first);

	mana_control_lock(ctx);
	err = ctx->device_gone ? EIO : allocate_early(cq);
	if (!err)
		LIST_INSERT_HEAD(&ctx->all_cqs, cq, link);
	mana_control_unlock_and_run_deferred(ctx);
	if (err)
		return verbs_refuse(to_ibv_context(ctx), err, "create CQ: no ring for it");
	if (cq->pd)
		mana_pd_hold(cq->pd);
	return 0;
}

static uint64_t count_in_sources(const struct mana_cq_sources *sources)
{
	struct mana_cq_source *source;
	uint64_t count = 0;

	TAILQ_FOREACH(source, sources, link)
		count += load_relaxed(&source->completions);
	return count;
}

static uint64_t count_receives(struct mana_cq_ring *ring)
{
	struct gdma_cqe *cqe;
	uint64_t count = 0;

	for (uint64_t index = mana_cq_ring_head(ring); (cqe = mana_cq_ring_peek(ring, index));
	     index++) {
		struct gdma_cqe copy = { .type = __atomic_load_n(&cqe->type, __ATOMIC_RELAXED) };

		count += gdma_cqe_is_receive(&copy);
	}
	return count;
}

/* Returns a lower bound: an ACK CQE may stand for any number of sends, and counts for none. */
static uint64_t count_unread(struct mana_cq *cq)
{
	struct mana_cq_ring *ring;
	uint64_t count;

	mana_lock(&cq->source_lock);
	count = count_in_sources(&cq->live) + count_in_sources(&cq->flushing);
	mana_unlock(&cq->source_lock);
	FOR_EACH_CQ_RING(ring, cq)
		count += count_receives(ring);
	return count;
}

int mana_resize_cq(struct ibv_cq *ibv, int cqe)
{
	struct mana_cq *cq = to_cq(ibv);
	int err = 0;

	if (cqe < 1 || cqe > MANA_MAX_CQE)
		return verbs_refuse(ibv->context, EINVAL, "resize CQ: cqe %d is not from 1 to %d",
				    cqe, MANA_MAX_CQE);
	mana_control_lock(cq->ctx);
	if (cq->ethernet.entries)
		err = verbs_refuse(ibv->context, EOPNOTSUPP,
				   "resize CQ: it is for raw packet queues");
	else if (cqe < ibv->cqe && count_unread(cq) > (uint64_t)cqe)
		err = verbs_refuse(ibv->context, EINVAL,
				   "resize CQ: it holds more than %d completions", cqe);
	else
		err = mana_cq_set_size(cq, cqe);
	mana_control_unlock_and_run_deferred(cq->ctx);
	return err;
}

static int cq_unlink(struct mana_cq *cq)
{
	int err;

	if (cq->users)
		return verbs_refuse(cq->ibv.context, EBUSY, "destroy CQ: a queue still uses it");
	/* A hidden CQ goes first, as its events name this one. */
	err = cq->ops->release(cq);
	if (!err)
		err = mana_cq_destroy_kernel_cqs(cq);
	if (err)
		return verbs_refuse(cq->ibv.context, err, "destroy CQ: the kernel refused");
	LIST_REMOVE(cq, link);
	mana_deferred_cancel(cq->ctx, &cq->wake);
	mana_deferred_cancel(cq->ctx, &cq->report_overflow);
	mana_events_recall(cq->ctx, &cq->ibv, &cq->async_events);
	return 0;
}

int mana_destroy_cq(struct ibv_cq *ibv)
{
	struct mana_cq *cq = to_cq(ibv);
	int err;

	mana_control_lock(cq->ctx);
	err = cq_unlink(cq);
	mana_control_unlock_and_run_deferred(cq->ctx);
	if (err)
		return err;

	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->comp_events_completed, cq->comp_events);
	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->async_events_completed, cq->async_events);
	mana_cq_free_rings(cq);
	if (cq->pd)
		mana_pd_release(cq->pd);
	free(cq);
	return 0;
}
