// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completions that wait for a poll. An outlet queues them in the order in which they got WRs. */
#include "cq/source.h"
#include "qp/data/retire.h"
#include "soft/srq/srq.h"

void mana_srq_complete(struct mana_srq_wr *wr, struct ibv_wc *wc)
{
	const struct mana_srq_message *message = &wr->message;

	mana_wc_receive(wc, wr->member->qp, wr->wr_id, message->type, message->length,
			message->operand);
	if (unlikely(message->vendor_err))
		mana_wc_fail(wc, message->vendor_err);
	mana_srq_wr_recycle(wr->member->srq, wr);
}

static void count_queued(struct mana_srq_outlet *outlet, int change)
{
	uint32_t count = load_relaxed(&outlet->source.completions) + change;

	store_relaxed(&outlet->source.completions, count);
	outlet->urgent = MIN(outlet->urgent, count);
}

void mana_srq_queue_completion(struct mana_srq_wr *wr)
{
	struct mana_srq_member *member = wr->member;

	TAILQ_INSERT_TAIL(&member->outlet->completed, wr, outlet_link);
	STAILQ_INSERT_TAIL(&member->completed, wr, link);
	count_queued(member->outlet, 1);
}

void mana_srq_hurry_completions(struct mana_srq_outlet *outlet)
{
	outlet->urgent = load_relaxed(&outlet->source.completions);
	if (outlet->urgent)
		mana_cq_add_flush(outlet->cq, &outlet->source, NULL);
}

void mana_srq_take_completions(struct mana_srq_outlet *outlet, struct mana_wcs *wcs)
{
	struct mana_srq_wr *wr;

	while (wcs->next != wcs->end && (wr = TAILQ_FIRST(&outlet->completed))) {
		TAILQ_REMOVE(&outlet->completed, wr, outlet_link);
		STAILQ_REMOVE_HEAD(&wr->member->completed, link);
		outlet->urgent -= !!outlet->urgent;
		count_queued(outlet, -1);
		mana_srq_complete(wr, wcs->next++);
	}
}

/* Such a member's messages are at the front. */
static bool failed_member_needs_wrs(const struct mana_srq_outlet *outlet)
{
	const struct mana_srq_buffer *oldest = TAILQ_FIRST(&outlet->srq->held);

	return oldest && oldest->block->member->in_error && oldest->block->member->outlet == outlet;
}

bool mana_srq_poll_queued(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_srq_outlet *outlet = container_of(source, struct mana_srq_outlet, source);
	const struct ibv_wc *first = wcs->next;
	bool urgent;

	mana_lock(&outlet->srq->lock);
	mana_srq_take_completions(outlet, wcs);
	if (wcs->next != first && failed_member_needs_wrs(outlet)) {
		/*
		 * The program may destroy that QP as soon as it polls the flush of a marker WR. End
		 * this poll here, so that it first posts these WRs again.
		 */
		wcs->end = wcs->next;
		mana_cq_add_flush(outlet->cq, source, NULL);
	}
	urgent = outlet->urgent;
	if (!urgent && !TAILQ_EMPTY(&outlet->completed))
		mana_cq_add_announced_source(outlet->cq, source);
	mana_unlock(&outlet->srq->lock);
	return !urgent;
}

/* The program never learns that they were used, so it could not post them again. */
void mana_srq_take_back_wrs(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	struct mana_srq_wr *wr;

	STAILQ_FOREACH(wr, &member->completed, link) {
		TAILQ_REMOVE(&member->outlet->completed, wr, outlet_link);
		count_queued(member->outlet, -1);
		srq->available++;
	}
	STAILQ_CONCAT(&member->completed, &srq->posted);
	STAILQ_CONCAT(&srq->posted, &member->completed);
}
