// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's place on an SRQ, from its creation to its destruction. */
#include "soft/srq/member.h"

#include <stdlib.h>

#include "qp/data/flush.h"
#include "soft/srq/buffers.h"
#include "soft/srq/deliver.h"
#include "soft/srq/failure.h"
#include "soft/srq/intake.h"
#include "soft/srq/progress.h"
#include "soft/srq/refill.h"
#include "soft/srq/rnr.h"

static void set_open(struct mana_srq_member *member, bool open)
{
	mana_lock(&member->srq->lock);
	member->open = open && member->depth && !member->failed && !member->error_seen &&
		       !mana_qp_is_stopped(member->qp);
	mana_srq_refill(member);
	mana_unlock(&member->srq->lock);
}

static int open_member(struct mana_srq_member *member)
{
	int err = mana_srq_buffers_make(member);

	if (err)
		return err;
	mana_lock(&member->srq->lock);
	member->growth_check_at = member->arrived + member->depth;
	mana_unlock(&member->srq->lock);
	set_open(member, true);
	return 0;
}

/* An SRQ declares no message size, so a member that is ready may have to wait for the first WR. */
static int prepare_modify(struct mana_rc_qp *qp, enum ibv_qp_state to, struct ibv_qp_attr *attr,
			  int mask)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	if (mask & IBV_QP_MIN_RNR_TIMER)
		mana_srq_rnr_adjust(member, attr);
	member->srq->rnr_restore_due = true;
	mana_srq_progress_start(qp->base.ctx);
	if (to != IBV_QPS_RTR)
		return 0;
	member->started = true;
	return member->srq->sized ? open_member(member) : 0;
}

/*
 * This cannot be deferred work, which may run after the post has returned: by then the program may
 * have told its peers to send. Any post that races with the first comes here too.
 */
void mana_srq_open_members(struct mana_srq *srq)
{
	struct mana_srq_member *member;

	mana_control_lock(srq->ctx);
	/*
	 * A QP with no buffers could never receive. The post has succeeded, so an async event has
	 * to report it.
	 */
	LIST_FOREACH(member, &srq->members, link)
		if (member->started && !member->depth && !mana_qp_is_stopped(member->qp) &&
		    open_member(member))
			mana_qp_fail_later(member->qp, 0, false);
	mana_lock(&srq->lock);
	srq->sized = true;
	mana_unlock(&srq->lock);
	mana_control_unlock_and_run_deferred(srq->ctx);
}

static void look_for_error(struct mana_rc_qp *qp)
{
	struct mana_srq *srq = mana_srq_member(qp)->srq;

	mana_lock(&srq->lock);
	mana_srq_take_in(qp->recv_cq_ring);
	mana_unlock(&srq->lock);
}

static void mute(struct mana_rc_qp *qp, bool muted)
{
	set_open(mana_srq_member(qp), !muted);
}

/* The member keeps its buffers for its next connection. */
static void rewind_member(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	mana_srq_abandon(member);
	mana_lock(&member->srq->lock);
	if (member->is_growth_candidate)
		TAILQ_REMOVE(&member->srq->growth_candidates, member, growth_link);
	member->posted = member->arrived = member->delivered = member->depth = 0;
	member->failed = member->error_seen = member->is_growth_candidate =
		member->rnr_timer_is_long = false;
	mana_unlock(&member->srq->lock);
	mana_deferred_cancel(qp->base.ctx, &member->shorten_rnr_timer);
	member->started = false;
}

/* The ring stays with its CQ, where another SRQ may come to use it. */
static void leave_ring_if_last(struct mana_srq *srq, struct mana_cq_ring *ring)
{
	if (ring->reserved || load_relaxed(&ring->handler) != &srq->handler)
		return;
	LIST_REMOVE(ring, handler_link);
	mana_lock(&ring->cq->lock);
	store_release(&ring->handler, NULL);
	mana_unlock(&ring->cq->lock);
}

static void release(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	mana_control_lock(qp->base.ctx);
	leave_ring_if_last(member->srq, qp->recv_reservation.ring);
	mana_srq_buffers_free(member);
	LIST_REMOVE(member, link);
	member->srq->member_count--;
	mana_control_unlock_and_run_deferred(qp->base.ctx);
	free(member);
}

static const struct mana_recv_ops member_ops = {
	.prepare_modify = prepare_modify,
	.look_for_error = look_for_error,
	.entered_error = mana_srq_entered_error,
	.mute = mute,
	.rewind = rewind_member,
	.release = release,
};

static int reserve_cq_room(struct mana_srq *srq, struct mana_rc_qp *qp)
{
	struct mana_cq_reservation *reservation = &qp->recv_reservation;
	int err = mana_cq_reserve(mana_recv_cq(&qp->base), &srq->handler,
				  mana_srq_likely_depth(srq) + MANA_RECV_ERROR_CQES, reservation);

	if (!err && !load_relaxed(&reservation->ring->handler)) {
		LIST_INSERT_HEAD(&srq->rings, reservation->ring, handler_link);
		store_release(&reservation->ring->handler, &srq->handler);
	}
	return err;
}

int mana_srq_join(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_zalloc_aligned(sizeof(*member));
	struct mana_srq *srq = to_srq(qp->base.ibv.srq);
	int err;

	if (!member)
		return verbs_refuse(srq->ibv.context, ENOMEM, "create QP");
	err = reserve_cq_room(srq, qp);
	if (err) {
		free(member);
		return err;
	}
	member->srq = srq;
	member->qp = qp;
	member->finish.run = mana_srq_finish_later;
	member->shorten_rnr_timer.run = mana_srq_rnr_shorten;
	STAILQ_INIT(&member->handed_over);
	LIST_INSERT_HEAD(&srq->members, member, link);
	srq->member_count++;

	qp->recv_ops = &member_ops;
	qp->recv_state = member;
	qp->soft_receives = MIN(MANA_SRQ_MAX_DEPTH, qp->base.ctx->attr.orig_attr.max_qp_wr);
	qp->rq.source.poll = mana_srq_poll_handed_over;
	return 0;
}
