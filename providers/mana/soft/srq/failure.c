// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The end of a member that has failed.
 *
 * Last WQE Reached tells a program that it may poll what is left and destroy the QP. The messages
 * that a member holds were acknowledged, so the event waits until they have WRs. But the program
 * may post no WR until it has the event, so that wait is short. The messages stay held after it,
 * and get the WRs that the program posts again as it polls.
 */
#include "qp/control/control.h"
#include "soft/srq/srq.h"

/* With the longest sleep of the context's thread, this is under a second. */
#define PATIENCE_MS 950

static void report_discards(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	uint32_t count;
	bool failed;

	mana_lock(&srq->lock);
	count = member->discarded;
	member->discarded = 0;
	failed = member->failed;
	mana_unlock(&srq->lock);
	if (!count)
		return;
	srq->discarded_total += count;
	verbs_alert(srq->ibv.context,
		    "QP %u: discarded %u message%s that the sender saw succeed, because %s",
		    member->qp->base.ibv.qp_num, count, count == 1 ? "" : "s",
		    failed ? "an earlier receive failed" :
			     "the QP was reset or destroyed while its SRQ was empty");
}

/* Returns whether Last WQE Reached was still to come. */
static bool end_wait(struct mana_srq_member *member)
{
	if (!member->awaits_last_wqe)
		return false;
	member->awaits_last_wqe = false;
	TAILQ_REMOVE(&member->srq->failing, member, failing_link);
	member->srq->ctx->events_to_come--;
	return true;
}

void mana_srq_finish(struct mana_deferred *work)
{
	struct mana_srq_member *member = container_of(work, struct mana_srq_member, finish);
	const struct mana_srq_buffer *buffer;
	bool holds_error = false;

	report_discards(member);
	if (!end_wait(member))
		return;
	mana_lock(&member->srq->lock);
	STAILQ_FOREACH(buffer, &member->held, link)
		holds_error |= buffer->message.vendor_err;
	mana_unlock(&member->srq->lock);
	/* No completion has said why the QP failed, and perhaps none ever will. */
	if (holds_error)
		mana_qp_raise_event(member->qp, IBV_EVENT_QP_FATAL);
	mana_qp_raise_event(member->qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

/* Members that have not failed can wait for their WRs. Needs the SRQ's lock too. */
static void move_held_to_front(struct mana_srq_member *member)
{
	struct mana_srq_held front = TAILQ_HEAD_INITIALIZER(front), *held = &member->srq->held;
	struct mana_srq_buffer *buffer;

	STAILQ_FOREACH(buffer, &member->held, link) {
		TAILQ_REMOVE(held, buffer, held_link);
		TAILQ_INSERT_TAIL(&front, buffer, held_link);
	}
	TAILQ_CONCAT(&front, held, held_link);
	TAILQ_CONCAT(held, &front, held_link);
}

/* Without error CQEs, all that we know is which receive was next. Needs the SRQ's lock too. */
static bool was_buffer_too_small(const struct mana_srq_member *member)
{
	const struct mana_srq_buffer *next = STAILQ_FIRST(&member->posted);

	if (member->error_seen)
		return member->met_small_buffer;
	return member->qp->fatal_raised && next && next->block->outgrown;
}

void mana_srq_entered_error(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);
	unsigned int failure = qp->failure;
	struct mana_srq *srq = member->srq;
	bool holds, too_small;

	member->failed_ms = mana_now_ms();
	member->awaits_last_wqe = true;
	TAILQ_INSERT_TAIL(&srq->failing, member, failing_link);
	qp->base.ctx->events_to_come++;

	mana_lock(&srq->lock);
	member->open = false;
	mana_srq_refill(member);
	mana_srq_take_in(qp->recv_cq_ring);
	member->in_error = true;
	move_held_to_front(member);
	holds = member->held_count;
	/* A drain polls until the CQ is empty, or until it sees the flush of a marker WR. */
	if (holds || !STAILQ_EMPTY(&member->completed))
		mana_srq_hurry_completions(member->outlet);
	too_small = was_buffer_too_small(member);
	mana_unlock(&srq->lock);

	if (too_small)
		verbs_alert(
			srq->ibv.context,
			"QP %u failed on a receive that was posted before its SRQ had WRs of %u bytes; set MANA_SRQ_MIN_BYTES to the largest size that the program posts",
			qp->base.ibv.qp_num, srq->wr_bytes);
	if (holds)
		return;
	/* If reading the ring has just found an error, its event must come first. */
	if (qp->failure != failure)
		mana_defer(qp->base.ctx, &member->finish);
	else
		mana_srq_finish(&member->finish);
}

void mana_srq_stop_waiting(struct mana_srq *srq, uint64_t now_ms)
{
	struct mana_srq_member *member;

	while ((member = TAILQ_FIRST(&srq->failing)) && now_ms >= member->failed_ms + PATIENCE_MS)
		mana_srq_finish(&member->finish);
}

void mana_srq_abandon(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	uint32_t available_before;

	mana_lock(&srq->lock);
	mana_srq_take_in(member->qp->recv_cq_ring);
	mana_srq_drop_buffers(member);
	available_before = srq->available;
	mana_srq_take_back_wrs(member);
	mana_srq_deliver_held(srq);
	mana_srq_refill_all(srq, available_before);
	mana_unlock(&srq->lock);

	mana_deferred_cancel(srq->ctx, &member->finish);
	end_wait(member);
	report_discards(member);
}
