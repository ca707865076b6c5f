// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks for error CQEs and overflows that nobody polls.
 *
 * The target of a bad request may never poll, and a QP with two CQs may fail on one while the
 * program waits on the other. The device need not raise QP_FATAL as well, so the context's thread
 * looks at the unread CQEs now and then. It consumes nothing, and takes no lock, so it never
 * delays a poller.
 */
#include "qp/control/control.h"

#include "cq/source.h"
#include "qp/data/flush.h"

#define SCAN_PERIOD_MS 250

static uint8_t read_once(const uint8_t *byte)
{
	return __atomic_load_n(byte, __ATOMIC_ACQUIRE);
}

/*
 * Copies the fields of the unread CQE at @index that describe an error. Meanwhile a poller may move
 * the CQE, or consume it so that the device overwrites it. Returns false unless the copy is
 * consistent.
 */
static bool copy_cqe(struct mana_cq_ring *ring, uint64_t index, struct gdma_cqe *copy)
{
	uint32_t compactions = load_acquire(&ring->compactions);
	const struct gdma_cqe *cqe = mana_cq_ring_peek(ring, index);

	if (!cqe || compactions % 2)
		return false;
	store_relaxed(&copy->info, load_acquire(&cqe->info));
	copy->type = read_once(&cqe->type);
	copy->vendor_err[0] = read_once(&cqe->vendor_err[0]);
	copy->vendor_err[1] = read_once(&cqe->vendor_err[1]);
	/* The body must have been read before we check that it was still the same CQE. */
	dma_read_barrier();
	return mana_cq_ring_peek(ring, index) && load_acquire(&ring->compactions) == compactions;
}

/* Whether a completion may yet carry the error. If none can, an async event must. */
static bool may_be_reported(struct mana_rc_qp *qp, uint32_t queue, uint32_t vendor_err)
{
	if (mana_qp_is_send_side(qp, queue) ||
	    mana_vendor_err_status(vendor_err) == IBV_WC_WR_FLUSH_ERR)
		return true;
	return queue == qp->rq.ring.id && !mana_is_peers_fault(vendor_err) &&
	       load_acquire(&qp->rq.posted) != load_acquire(&qp->rq.retired);
}

/* The CQE stays in its ring, so its WR still gets the error when the CQ is polled. */
static void fail_qp(struct mana_context *ctx, const struct gdma_cqe *cqe)
{
	uint32_t queue = load_relaxed(&cqe->info) & GDMA_CQE_QUEUE;
	struct mana_rc_qp *qp = mana_qp_table_find(&ctx->qps, queue);
	uint32_t vendor_err = mana_cqe_error(cqe);

	if (!qp)
		return;
	if (!qp->scanned_err)
		qp->scanned_err = vendor_err;
	if (!may_be_reported(qp, queue, vendor_err))
		mana_qp_fail_later(qp, vendor_err, false);
	mana_qp_halted(qp);
}

/* A ring with a handler needs no scan: the handler consumes its CQEs. */
static void scan_ring(struct mana_cq_ring *ring)
{
	struct gdma_cqe copy;

	if (ring->for_handler)
		return;
	if (mana_cq_ring_is_lapped(ring))
		mana_cq_overflowed(ring->cq);
	ring->error_scanned = MAX(ring->error_scanned, mana_cq_ring_head(ring));
	for (; copy_cqe(ring, ring->error_scanned, &copy); ring->error_scanned++)
		if (gdma_cqe_is_error(&copy))
			fail_qp(ring->cq->ctx, &copy);
}

void mana_error_scan_qp(struct mana_rc_qp *qp)
{
	if (mana_qp_is_stopped(qp))
		return;
	scan_ring(qp->send_cq_ring);
	if (qp->recv_ops)
		qp->recv_ops->look_for_error(qp);
	else
		scan_ring(qp->recv_cq_ring);
}

uint64_t mana_error_scan_tick(struct mana_context *ctx, uint64_t now_ms)
{
	struct mana_cq_ring *ring;
	struct mana_cq *cq;

	if (LIST_EMPTY(&ctx->all_qps) || ctx->device_gone)
		return MANA_NEVER;
	if (now_ms < ctx->error_scan_due_ms)
		return ctx->error_scan_due_ms;
	LIST_FOREACH(cq, &ctx->all_cqs, link)
		FOR_EACH_CQ_RING(ring, cq)
			scan_ring(ring);
	return ctx->error_scan_due_ms = now_ms + SCAN_PERIOD_MS;
}

void mana_error_scan_start(struct mana_context *ctx)
{
	mana_tick_at(ctx, mana_now_ms() + SCAN_PERIOD_MS);
}
