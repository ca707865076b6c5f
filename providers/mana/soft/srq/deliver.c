// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Gives messages their WRs, in the cases that a poll does not deliver by itself.
 *
 * Messages are held only while the SRQ is empty, and a post gives its WRs to them first.
 */
#include "soft/srq/deliver.h"

#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/retire.h"
#include "soft/srq/refill.h"
#include "soft/srq/wr.h"

static struct mana_srq_message *held_at(struct mana_srq_member *member, uint32_t index)
{
	return &member->held[index % MANA_SRQ_MAX_DEPTH];
}

static void count_handed_over(struct mana_srq_member *member, int change)
{
	atomic_uint *count = &member->qp->rq.source.completions;

	store_relaxed(count, load_relaxed(count) + change);
}

uint32_t mana_srq_discard_held(struct mana_srq_member *member)
{
	uint32_t vendor_err = 0;

	if (mana_srq_member_holds(member))
		TAILQ_REMOVE(&member->srq->holding, member, holding_link);
	for (; mana_srq_member_holds(member); member->delivered++) {
		vendor_err = held_at(member, member->delivered)->vendor_err;
		/* A message that failed in its private buffer was not acknowledged. */
		member->discarded += !vendor_err;
	}
	return vendor_err;
}

/* Gives the member's oldest message to the SRQ's oldest WR. */
static void hand_over(struct mana_srq_member *member, struct mana_srq_message message)
{
	struct mana_srq_wr *wr = mana_srq_wr_take(member->srq);
	const char *data = mana_srq_rotate(member);

	if (!message.vendor_err && message.type != GDMA_CQE_RECV_WRITE_IMM)
		message.vendor_err = mana_srq_wr_scatter(member->srq, wr, data, message.length);
	wr->message = message;
	STAILQ_INSERT_TAIL(&member->handed_over, wr, link);
	count_handed_over(member, 1);
	if (member->delivered == member->growth_check_at)
		mana_srq_suggest_growth(member);
	if (message.vendor_err) {
		member->failed = true;
		member->open = false;
		mana_qp_fail_later(member->qp, message.vendor_err, true);
	}
}

void mana_srq_accept(struct mana_srq_member *member, struct mana_srq_message message)
{
	struct mana_srq *srq = member->srq;

	if (member->failed) {
		member->delivered = ++member->arrived;
		member->discarded += !message.vendor_err;
	} else if (srq->available) {
		member->arrived++;
		hand_over(member, message);
		mana_cq_add_announced_source(mana_recv_cq(&member->qp->base),
					     &member->qp->rq.source);
		mana_srq_refill(member);
	} else {
		if (!mana_srq_member_holds(member))
			TAILQ_INSERT_TAIL(&srq->holding, member, holding_link);
		*held_at(member, member->arrived++) = message;
	}
}

static void deliver_held(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;

	while (srq->available && mana_srq_member_holds(member) && !member->failed)
		hand_over(member, *held_at(member, member->delivered));
	if (!mana_srq_member_holds(member))
		TAILQ_REMOVE(&srq->holding, member, holding_link);
	else if (member->failed)
		mana_srq_discard_held(member);
	mana_srq_relist(member);

	mana_cq_add_source(mana_recv_cq(&member->qp->base), &member->qp->rq.source);
	if (member->awaits_last_wqe && !mana_srq_member_holds(member))
		mana_defer(srq->ctx, &member->finish);
}

void mana_srq_distribute_wrs(struct mana_srq *srq)
{
	srq->times_refilled++;
	while (srq->available && !TAILQ_EMPTY(&srq->holding))
		deliver_held(TAILQ_FIRST(&srq->holding));
	mana_srq_refill_all(srq, 0);
}

/* The application never learns that they were used, so it could not post them again. */
void mana_srq_take_back_wrs(struct mana_srq_member *member)
{
	uint32_t count = load_relaxed(&member->qp->rq.source.completions);
	struct mana_srq *srq = member->srq;

	if (!count)
		return;
	STAILQ_CONCAT(&member->handed_over, &srq->posted);
	STAILQ_CONCAT(&srq->posted, &member->handed_over);
	srq->available += count;
	count_handed_over(member, -(int)count);
	mana_srq_distribute_wrs(srq);
}

bool mana_srq_poll_handed_over(struct mana_cq_source *source, struct mana_wcs *wcs)
{
	struct mana_rc_qp *qp = container_of(source, struct mana_rc_qp, rq.source);
	struct mana_srq_member *member = mana_srq_member(qp);
	struct mana_srq_wr *wr;

	mana_lock(&member->srq->lock);
	while ((wr = STAILQ_FIRST(&member->handed_over)) && wcs->next != wcs->end) {
		mana_wc_receive(wcs->next, qp, wr->wr_id, wr->message.type, wr->message.length,
				wr->message.operand);
		if (wr->message.vendor_err)
			mana_wc_fail(wcs->next, wr->message.vendor_err);
		wcs->next++;
		STAILQ_REMOVE_HEAD(&member->handed_over, link);
		count_handed_over(member, -1);
		mana_srq_wr_recycle(member->srq, wr);
	}
	mana_unlock(&member->srq->lock);
	return !wr;
}
