// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks for error CQEs that nobody polls.
 *
 * A QP with two CQs may fail on one while the program waits on the other, as a client does whose
 * request went to a dead peer. The device need not raise QP_FATAL as well, so the event thread
 * glances at those CQs now and then. It consumes nothing, and cannot take the CQ's lock, which a
 * single-threaded CQ does not have. Everything here needs the control lock.
 */
#include "qp.h"

static uint8_t read_once(const uint8_t *byte)
{
	return __atomic_load_n(byte, __ATOMIC_RELAXED);
}

/*
 * Returns the QP that the CQE at @index fails, if any. A poller may consume it meanwhile, and the
 * device then overwrite it, so we judge a copy.
 */
static struct mana_qp *victim_of(struct mana_cq *cq, const struct gdma_cqe *cqe, uint32_t index)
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

static void watch_cq(struct mana_cq *cq)
{
	uint32_t head = mana_cq_head(cq);
	struct gdma_cqe *cqe;

	/* It has fallen behind. Our head may be a lap too low, so it can seem two laps ahead. */
	if (cq->watched - head > 2 * cq->entries)
		cq->watched = head;
	while ((cqe = mana_cq_peek(cq, cq->watched))) {
		struct mana_qp *qp = victim_of(cq, cqe, cq->watched++);

		/* The CQE stays, so its WR still gets the error when that CQ is polled. */
		if (qp)
			mana_qp_halted(qp);
	}
}

void mana_watch_qp(struct mana_qp *qp)
{
	if (mana_qp_is_raw(qp) || mana_qp_is_stopped(qp))
		return;
	watch_cq(mana_send_cq(qp));
	watch_cq(mana_recv_cq(qp));
}

void mana_watch_all(struct mana_context *ctx)
{
	struct mana_qp *qp;

	LIST_FOREACH(qp, &ctx->all_qps, link)
		if (mana_qp_has_two_cqs(qp))
			mana_watch_qp(qp);
}
