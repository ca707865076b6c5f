// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks for error CQEs that nobody polls.
 *
 * A QP with two CQs may fail on one while the program waits on the other, as a client does whose
 * request went to a dead peer. The device need not raise QP_FATAL as well, so the event thread
 * glances at those CQs now and then. It consumes nothing, and cannot take the CQ's lock, which a
 * single-threaded CQ does not have. Everything here needs the control lock.
 */
#include "qp/control/error_scan.h"

#include "cq/ring.h"
#include "qp/control/error.h"

#define SCAN_PERIOD_MS 250

static uint8_t read_once(const uint8_t *byte)
{
	return __atomic_load_n(byte, __ATOMIC_RELAXED);
}

/*
 * Returns the QP that the CQE at @index fails, if any. A poller may consume it meanwhile, and the
 * device then overwrite it, so we judge a copy.
 */
static struct mana_qp *failed_qp_of(struct mana_cq *cq, const struct gdma_cqe *cqe, uint32_t index)
{
	uint32_t info = load_acquire(&cqe->info);
	struct gdma_cqe copy = {
		.type = read_once(&cqe->type),
		.vendor_err = { read_once(&cqe->vendor_err[0]), read_once(&cqe->vendor_err[1]) },
		.info = info,
	};

	if (!gdma_cqe_is_error(&copy))
		return NULL;
	/* The copy is whole only if the CQE is still the same, and unconsumed, afterwards. */
	dma_read_barrier();
	if (load_relaxed(&cqe->info) != info || is_before(index, mana_cq_head(cq)))
		return NULL;
	return mana_qp_table_find(&cq->ctx->qps, info);
}

static void scan_cq(struct mana_cq *cq)
{
	uint32_t head = mana_cq_head(cq);
	struct gdma_cqe *cqe;

	/* It has fallen behind. Our head may be a lap too low, so it can seem two laps ahead. */
	if (cq->error_scanned - head > 2 * cq->entries)
		cq->error_scanned = head;
	while ((cqe = mana_cq_peek(cq, cq->error_scanned))) {
		struct mana_qp *qp = failed_qp_of(cq, cqe, cq->error_scanned++);

		/* The CQE stays, so its WR still gets the error when that CQ is polled. */
		if (qp)
			mana_qp_halted(qp);
	}
}

void mana_error_scan_qp(struct mana_qp *qp)
{
	if (mana_qp_is_stopped(qp))
		return;
	scan_cq(mana_send_cq(qp));
	scan_cq(mana_recv_cq(qp));
}

static void scan_all(struct mana_timer *timer)
{
	struct mana_context *ctx = container_of(timer, struct mana_context, error_scan);
	struct mana_qp *qp;

	LIST_FOREACH(qp, &ctx->all_qps, link) {
		if (mana_qp_has_two_cqs(qp)) {
			mana_error_scan_qp(qp);
			mana_error_scan_start(ctx);
		}
	}
}

void mana_error_scan_start(struct mana_context *ctx)
{
	if (ctx->error_scan.running)
		return;
	ctx->error_scan.expire = scan_all;
	mana_timer_start(ctx, &ctx->error_scan, SCAN_PERIOD_MS);
}
