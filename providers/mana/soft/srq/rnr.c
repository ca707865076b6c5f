// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Members' RNR timers.
 *
 * A sender gets RNR when a member has run out of private buffers, though the SRQ may have WRs. That
 * is our doing, so the wait must be short; rdma_cm asks for 655 ms. But a sender with few retries
 * counts on the long wait when the SRQ really is empty. So a long timer is shortened while the SRQ
 * has WRs, and restored for a member that has nothing posted because the SRQ has none.
 */
#include "soft/srq/rnr.h"

#include "qp/control/control.h"
#include "soft/srq/refill.h"

/* 10.24 ms. Six retries then outlast the longest sleep of the context's thread. */
#define SHORT_TIMER 20
/* Each takes a firmware command, and there may be thousands of members. */
#define MAX_RESTORED_AT_ONCE 16

/* The codes rise with the time, but for 0, which is the longest. */
static bool is_long(uint8_t timer)
{
	return !timer || timer > SHORT_TIMER;
}

static void note_timer(struct mana_srq_member *member, bool is_long_now)
{
	mana_lock(&member->srq->lock);
	member->rnr_timer_is_long = is_long_now;
	mana_unlock(&member->srq->lock);
}

void mana_srq_rnr_adjust(struct mana_srq_member *member, struct ibv_qp_attr *attr)
{
	if (is_long(attr->min_rnr_timer))
		attr->min_rnr_timer = SHORT_TIMER;
	note_timer(member, false);
}

/* A QP in RTR cannot change its timer. */
static bool can_change(const struct mana_srq_member *member)
{
	struct mana_rc_qp *qp = member->qp;

	return load_relaxed(&qp->base.state) == IBV_QPS_RTS && !mana_qp_is_stopped(qp) &&
	       is_long(qp->base.attr.min_rnr_timer);
}

/* If the kernel refuses, the QP works as it is, and asking again would only add to the churn. */
static void set_timer(struct mana_srq_member *member, bool to_long)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.min_rnr_timer = to_long ? member->qp->base.attr.min_rnr_timer : SHORT_TIMER,
	};

	note_timer(member, to_long);
	mana_qp_kernel_modify(&member->qp->base, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER);
}

void mana_srq_rnr_shorten(struct mana_deferred *work)
{
	struct mana_srq_member *member =
		container_of(work, struct mana_srq_member, shorten_rnr_timer);

	/* With a buffer for every WR, its RNRs are never our doing. */
	if (member->rnr_timer_is_long && can_change(member) && member->depth < member->srq->max_wr)
		set_timer(member, false);
}

bool mana_srq_rnr_restore(struct mana_srq *srq)
{
	struct mana_srq_member *found[MAX_RESTORED_AT_ONCE], *member;
	size_t count = 0;

	mana_lock(&srq->lock);
	LIST_FOREACH(member, &srq->members, link) {
		if (count < ARRAY_SIZE(found) && !srq->available &&
		    member->posted == member->arrived && !member->rnr_timer_is_long &&
		    can_change(member)) {
			/* From here on, a post that refills it has the timer shortened again. */
			member->rnr_timer_is_long = true;
			found[count++] = member;
		}
	}
	mana_unlock(&srq->lock);
	for (size_t i = 0; i < count; i++)
		set_timer(found[i], true);
	return count == ARRAY_SIZE(found);
}
