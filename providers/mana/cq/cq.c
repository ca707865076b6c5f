// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys CQs. */
#include "cq/cq.h"

#include <stdlib.h>

#include "core/event.h"
#include "cq/ring.h"
#include "cq/source.h"

/* One CQ as the kernel and the device know it. */
struct kernel_cq {
	struct mana_buf buf;
	uint32_t entries;
	uint32_t handle;
	uint32_t id;
};

static uint32_t entries_for(uint32_t needed)
{
	return mana_ring_bytes(needed * sizeof(struct gdma_cqe)) / sizeof(struct gdma_cqe);
}

static int kernel_create(struct mana_cq *cq, struct kernel_cq *made, bool ethernet)
{
	struct mana_context *ctx = cq->ctx;
	struct ib_uverbs_create_cq req = {
		.user_handle = (uintptr_t)(cq->stands_for ? &cq->stands_for->ibv : &cq->ibv),
		.cqe = made->entries,
		.comp_vector = cq->vector,
		.comp_channel = cq->ibv.channel ? cq->ibv.channel->fd : -1,
	};
	struct ib_uverbs_create_cq_resp resp = { 0 };
	struct mana_abi_cq_req driver_req = { .flags = ethernet ? 0 : MANA_IB_CREATE_RNIC_CQ };
	struct mana_abi_cq_resp driver_resp = { .id = MANA_ABI_NO_ID };
	int err;

	err = mana_buf_alloc(&made->buf, entries_for(made->entries) * sizeof(struct gdma_cqe),
			     MANADV_RES_TYPE_CQ, cq->pd, cq->stands_for ? NULL : &ctx->allocators);
	if (err)
		return err;
	driver_req.ring = (uintptr_t)made->buf.data;
	err = uverbs_cmd(&ctx->kernel, IB_USER_VERBS_CMD_CREATE_CQ, .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp), .driver_request = UVERBS_SPAN(driver_req),
			 .driver_response = UVERBS_SPAN(driver_resp));
	if (err)
		mana_buf_free(&made->buf);
	made->handle = resp.cq_handle;
	made->id = driver_resp.id;
	return err;
}

static int kernel_destroy(struct mana_cq *cq, uint32_t handle)
{
	struct ib_uverbs_destroy_cq req = { .cq_handle = handle };
	struct ib_uverbs_destroy_cq_resp resp = { 0 };
	int err;

	err = uverbs_cmd(&cq->ctx->kernel, IB_USER_VERBS_CMD_DESTROY_CQ,
			 .request = UVERBS_SPAN(req), .response = UVERBS_SPAN(resp));
	/* The application acknowledges a hidden CQ's events on its own. */
	(cq->stands_for ? cq->stands_for : cq)->comp_events += resp.comp_events_reported;
	return uverbs_destroyed(err);
}

/*
 * The device overwrites a full ring, and it writes CQEs that the application does not count: for
 * unsignalled sends, for errors, and for receives that software posts. Hence the @spare entries.
 */
static int make_rdma_ring(struct mana_cq *cq, struct kernel_cq *made, uint32_t spare)
{
	uint32_t least = entries_for(cq->ibv.cqe + MIN(spare, 8));
	int err;

	/* How large a ring the firmware takes is not known, so we settle for less if we must. */
	for (made->entries = entries_for(cq->ibv.cqe + spare);; made->entries /= 2) {
		err = kernel_create(cq, made, false);
		if (!err || made->entries <= least ||
		    made->entries <= (uint32_t)cq->ctx->attr.orig_attr.max_cqe)
			return err;
	}
}

static int make_ring(struct mana_cq *cq, struct kernel_cq *made, bool ethernet, uint32_t spare)
{
	if (!ethernet)
		return make_rdma_ring(cq, made, spare);
	/* DPDK, which brings allocators, expects exactly the count that it asked for. */
	made->entries =
		cq->ctx->allocators.alloc ? (uint32_t)cq->ibv.cqe : entries_for(cq->ibv.cqe);
	return kernel_create(cq, made, true);
}

static void adopt(struct mana_cq *cq, const struct kernel_cq *made)
{
	bool ethernet = made->id == MANA_ABI_NO_ID;

	mana_lock(&cq->lock);
	cq->buf = made->buf;
	cq->entries = made->entries;
	cq->id = made->id;
	cq->ibv.handle = made->handle;
	mana_cq_start_ring(cq);
	mana_cq_flag(cq, MANA_CQ_ETHERNET, ethernet);
	mana_cq_flag(cq, MANA_CQ_SEAM, cq->ctx->seam.work);
	mana_unlock(&cq->lock);
}

int64_t mana_cq_room(const struct mana_cq *cq)
{
	return (int64_t)cq->entries - cq->ibv.cqe - cq->promised;
}

static bool kind_is_open(const struct mana_context *ctx)
{
	uint32_t part = ctx->attr.orig_attr.vendor_part_id;

	return part != MANA_PART_ETHERNET && part != MANA_PART_RDMA;
}

/*
 * A CQ is created before we know what it is for, and cannot be resized. But while no queue uses it
 * we can still put another behind the application's handle: one of the other kind, on Linux 6.12
 * where a device has both, or one with more @spare entries.
 */
int mana_cq_suit(struct mana_cq *cq, bool ethernet, uint32_t spare)
{
	bool wrong_kind = mana_cq_is_ethernet(cq) != ethernet;
	struct kernel_cq made;
	bool was_armed;
	int err;

	if (wrong_kind && (cq->users || !kind_is_open(cq->ctx)))
		return EINVAL;
	if (!wrong_kind && (cq->users || !spare || mana_cq_room(cq) >= spare))
		return 0;

	err = make_ring(cq, &made, ethernet, MAX(spare, cq->ctx->config.cq_spare));
	if (!err && (err = kernel_destroy(cq, cq->ibv.handle))) {
		kernel_destroy(cq, made.handle);
		mana_buf_free(&made.buf);
	}
	if (err)
		return wrong_kind ? err : 0;

	/* Another thread's empty poll, which takes no lock, may still be reading the old ring. */
	mana_buf_free(&cq->old_buf);
	cq->old_buf = cq->buf;
	mana_lock(&cq->source_lock);
	was_armed = cq->armed;
	mana_unlock(&cq->source_lock);
	adopt(cq, &made);
	if (was_armed && !ethernet) {
		mana_lock(&cq->lock);
		mana_cq_arm_ring(cq);
		mana_cq_note_armed(cq, cq->rung);
		mana_unlock(&cq->lock);
	}
	return 0;
}

static void report_overflow(struct mana_deferred *work)
{
	struct mana_cq *cq = container_of(work, struct mana_cq, report_overflow);

	verbs_log(cq->ibv.context, VERBS_LOG_ERROR, "CQ %u, made for %d completions, overflowed",
		  cq->id, cq->ibv.cqe);
	if (!cq->stands_for)
		mana_event_raise(cq->ctx, &cq->ibv, &cq->async_events, IBV_EVENT_CQ_ERR);
}

static void wake(struct mana_deferred *work)
{
	struct mana_cq *cq = container_of(work, struct mana_cq, wake);

	if (mana_cq_claim_event(cq))
		cq->ops->raise_event(cq);
}

struct mana_cq *mana_cq_create(struct mana_context *ctx, const struct ibv_cq_init_attr_ex *attr,
			       const struct mana_cq_ops *ops, struct mana_cq *stands_for)
{
	struct mana_cq *cq = mana_zalloc_aligned(sizeof(*cq));
	struct kernel_cq made;
	bool ethernet;
	int err;

	if (!cq)
		return verbs_refuse_null(to_ibv_context(ctx), ENOMEM, "create CQ");
	cq->ibv.context = to_ibv_context(ctx);
	cq->ibv.channel = attr->channel;
	cq->ibv.cqe = attr->cqe;
	cq->ctx = ctx;
	cq->pd = attr->parent_domain ? to_pd(attr->parent_domain) : NULL;
	cq->vector = attr->comp_vector;
	cq->stands_for = stands_for;
	cq->lock.elided = (attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
			  mana_pd_is_single_threaded(cq->pd);
	cq->session.elided = cq->lock.elided;
	cq->ops = ops;
	cq->wake.run = wake;
	cq->report_overflow.run = report_overflow;
	TAILQ_INIT(&cq->sources);

	mana_control_lock(ctx);
	/* If the device does not say, allocators are a hint, which mana_cq_suit() corrects. */
	ethernet = kind_is_open(ctx) ? ctx->allocators.alloc && !stands_for :
				       ctx->attr.orig_attr.vendor_part_id == MANA_PART_ETHERNET;
	err = make_ring(cq, &made, ethernet, stands_for ? 0 : ctx->config.cq_spare);
	mana_control_unlock_and_run_deferred(ctx);
	if (err) {
		free(cq);
		return verbs_refuse_null(to_ibv_context(ctx), err,
					 "create CQ: no ring of %u entries", made.entries);
	}
	adopt(cq, &made);
	if (cq->pd)
		mana_pd_hold(cq->pd);
	return cq;
}

static int cq_unlink(struct mana_cq *cq)
{
	int err;

	if (cq->users)
		return verbs_refuse(cq->ibv.context, EBUSY, "destroy CQ: a queue still uses it");
	/* The hidden CQ goes first, as its events name this one. */
	err = cq->ops->release(cq);
	if (!err)
		err = kernel_destroy(cq, cq->ibv.handle);
	if (err)
		return verbs_refuse(cq->ibv.context, err, "destroy CQ: the kernel refused");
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
	mana_buf_free(&cq->buf);
	mana_buf_free(&cq->old_buf);
	if (cq->pd)
		mana_pd_release(cq->pd);
	free(cq);
	return 0;
}
