// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's place on an SRQ, from its creation to its destruction. */
#include <stdlib.h>

#include "soft/srq/srq.h"

#define RNR_RETRY_FOR_EVER 7

static void set_open(struct mana_srq_member *member, bool open)
{
	mana_lock(&member->srq->lock);
	member->open = open && member->connected && !member->failed && !member->error_seen &&
		       !mana_qp_is_stopped(member->qp);
	mana_srq_refill(member);
	mana_unlock(&member->srq->lock);
}

/* An SRQ declares no message size, so the buffers may have to wait for its first WR. */
static int connect_member(struct mana_srq_member *member)
{
	int err = mana_srq_buffers_fit(member, member->srq->wr_bytes);

	if (err)
		return err;
	member->connected = true;
	set_open(member, true);
	return 0;
}

/* What matters is the peer's rnr_retry, which we cannot learn. Most programs give both the same. */
static int note_retries(struct mana_srq_member *member, uint8_t rnr_retry)
{
	struct mana_srq *srq = member->srq;

	member->cannot_retry = rnr_retry != RNR_RETRY_FOR_EVER;
	srq->retries = member->cannot_retry ? MANA_SRQ_RETRIES_FINITE : MANA_SRQ_RETRIES_ENDLESS;
	if (member->cannot_retry)
		return mana_srq_buffers_fit(member, srq->wr_bytes);
	if (!mana_srq_config(srq)->fixed_depth)
		mana_srq_rings_release(member,
				       MAX(mana_srq_buffers_count(member), MANA_SRQ_FIRST_DEPTH));
	return 0;
}

/*
 * A member with fewer buffers than WRs can give an RNR though the SRQ is not empty. That is our
 * doing, so the wait should be short; rdma_cm asks for 655 ms. It costs the sender no patience if
 * it retries for ever.
 */
static void shorten_rnr_timer(struct mana_srq_member *member, struct ibv_qp_attr *attr, int *mask)
{
	const struct ibv_qp_attr *now =
		*mask & IBV_QP_MIN_RNR_TIMER ? attr : &member->qp->base.attr;

	if (mana_srq_rnr_timer_is_long(now) && !member->cannot_retry &&
	    member->depth < member->srq->max_wr) {
		attr->min_rnr_timer = MANA_SRQ_SHORT_RNR_TIMER;
		*mask |= IBV_QP_MIN_RNR_TIMER;
	}
}

static int prepare_modify(struct mana_rc_qp *qp, enum ibv_qp_state to, struct ibv_qp_attr *attr,
			  int *mask)
{
	struct mana_srq_member *member = mana_srq_member(qp);
	int err = 0;

	mana_srq_progress_start(qp->base.ctx);
	if (to == IBV_QPS_RTR)
		return connect_member(member);
	if (*mask & IBV_QP_RNR_RETRY)
		err = note_retries(member, attr->rnr_retry);
	if (*mask & (IBV_QP_RNR_RETRY | IBV_QP_MIN_RNR_TIMER))
		shorten_rnr_timer(member, attr, mask);
	return err;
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
	if (member->wants_look)
		TAILQ_REMOVE(&member->srq->to_look_at, member, look_link);
	member->posted_total = member->arrived_total = 0;
	member->wants_look = member->failed = member->error_seen = member->in_error = false;
	member->met_small_buffer = false;
	mana_unlock(&member->srq->lock);
	member->connected = false;
	member->cannot_retry = qp->base.ibv.qp_type == IBV_QPT_UC;
}

static void release(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	mana_control_lock(qp->base.ctx);
	mana_srq_buffers_free(member);
	mana_srq_rings_leave(member);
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

int mana_srq_join(struct mana_rc_qp *qp)
{
	struct mana_srq_member *member = mana_zalloc_aligned(sizeof(*member));
	struct mana_srq *srq = to_srq(qp->base.ibv.srq);
	int err;

	if (!member)
		return verbs_refuse(srq->ibv.context, ENOMEM, "create QP");
	member->srq = srq;
	member->qp = qp;
	member->cannot_retry = qp->base.ibv.qp_type == IBV_QPT_UC;
	member->finish.run = mana_srq_finish;
	STAILQ_INIT(&member->idle);
	STAILQ_INIT(&member->posted);
	STAILQ_INIT(&member->held);
	STAILQ_INIT(&member->completed);
	err = mana_srq_rings_join(member);
	if (err) {
		free(member);
		return err;
	}
	LIST_INSERT_HEAD(&srq->members, member, link);
	srq->member_count++;

	qp->recv_ops = &member_ops;
	qp->recv_state = member;
	return 0;
}
