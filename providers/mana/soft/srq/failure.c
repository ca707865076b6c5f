// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The end of a member that has failed.
 *
 * Last WQE Reached promises that the QP takes no more WRs. But the messages that a member holds
 * were acknowledged, so they must get theirs. The event therefore waits for them, for as long as
 * the application goes on posting. If it stops, it may itself be waiting for the event, so after
 * a while the messages are discarded, and stderr says so.
 */
#include "soft/srq/failure.h"

#include "cq/source.h"
#include "qp/control/control.h"
#include "soft/srq/deliver.h"
#include "soft/srq/intake.h"
#include "soft/srq/refill.h"

#define PATIENCE_MS 1000

static void report_discards(struct mana_srq_member *member, uint32_t count, const char *cause)
{
	if (count)
		verbs_alert(member->srq->ibv.context,
			    "QP %u: discarded %u message%s that the sender saw succeed, because %s",
			    member->qp->base.ibv.qp_num, count, count == 1 ? "" : "s", cause);
}

/* Needs the SRQ's lock too. Returns how many messages are lost. */
static uint32_t stop_waiting(struct mana_srq_member *member)
{
	uint32_t discarded = member->discarded;

	if (member->awaits_last_wqe) {
		LIST_REMOVE(member, failing_link);
		member->srq->ctx->events_to_come--;
	}
	member->awaits_last_wqe = false;
	member->discarded = 0;
	return discarded;
}

static void finish(struct mana_srq_member *member)
{
	struct mana_rc_qp *qp = member->qp;
	uint32_t vendor_err, discarded;
	bool failed;

	mana_lock(&member->srq->lock);
	failed = member->failed;
	vendor_err = mana_srq_discard_held(member);
	member->failed = true;
	discarded = stop_waiting(member);
	/*
	 * After the event, a drain polls until the CQ is empty or has given as many completions as
	 * it can hold. These must be among them, so they go to the front.
	 */
	if (!STAILQ_EMPTY(&member->handed_over))
		mana_cq_add_flush(mana_recv_cq(&qp->base), &qp->rq.source, NULL);
	mana_unlock(&member->srq->lock);

	mana_deferred_cancel(qp->base.ctx, &member->finish);
	report_discards(member, discarded,
			failed ? "an earlier receive failed" :
				 "the QP failed and its SRQ stayed empty");
	/* A held message had failed, and no completion will now carry its error. */
	if (vendor_err)
		mana_qp_raise_event(qp, IBV_EVENT_QP_FATAL);
	mana_qp_raise_event(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

void mana_srq_finish_later(struct mana_deferred *work)
{
	finish(container_of(work, struct mana_srq_member, finish));
}

void mana_srq_entered_error(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);
	unsigned int failure = qp->failure;
	struct mana_srq *srq = member->srq;
	bool holds;

	member->failed_ms = mana_now_ms();
	LIST_INSERT_HEAD(&srq->failing, member, failing_link);
	qp->base.ctx->events_to_come++;

	mana_lock(&srq->lock);
	member->open = false;
	mana_srq_relist(member);
	mana_srq_take_in(qp->recv_cq_ring);
	member->awaits_last_wqe = true;
	holds = mana_srq_member_holds(member);
	/* It gets the next WRs, since members that have not failed can wait for theirs. */
	if (holds) {
		TAILQ_REMOVE(&srq->holding, member, holding_link);
		TAILQ_INSERT_HEAD(&srq->holding, member, holding_link);
	}
	mana_unlock(&srq->lock);

	if (holds)
		return;
	/*
	 * If reading the ring has just found an error, let the deferred work raise that event
	 * before Last WQE Reached.
	 */
	if (qp->failure != failure)
		mana_defer(qp->base.ctx, &member->finish);
	else
		finish(member);
}

void mana_srq_give_up_waiting(struct mana_srq *srq)
{
	uint64_t now_ms = mana_now_ms();

	for (struct mana_srq_member *member = LIST_FIRST(&srq->failing), *next; member;
	     member = next) {
		next = LIST_NEXT(member, failing_link);
		if (now_ms >= MAX(member->failed_ms, srq->refilled_ms) + PATIENCE_MS)
			finish(member);
	}
}

void mana_srq_abandon(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	uint32_t discarded;
	bool failed;

	mana_lock(&srq->lock);
	mana_srq_take_in(member->qp->recv_cq_ring);
	failed = member->failed;
	mana_srq_discard_held(member);
	discarded = stop_waiting(member);
	mana_srq_take_back_wrs(member);
	mana_unlock(&srq->lock);

	mana_deferred_cancel(srq->ctx, &member->finish);
	report_discards(member, discarded,
			failed ? "an earlier receive failed" :
				 "the QP was reset or destroyed while its SRQ was empty");
}
