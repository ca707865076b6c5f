// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's place on an SRQ, and its private buffers. */
#include <stdlib.h>

#include "qp/control/error.h"
#include "qp/data/flush.h"
#include "soft/srq/deliver.h"

static uint32_t depth_for(struct mana_qp *qp)
{
	return to_soft(qp->ctx)->srq_config.depth;
}

static int refuse_post(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	*bad_wr = wr;
	return verbs_refuse(qp->verbs.ibv.context, EINVAL,
			    "post receive on QP %u: the QP takes its receives from an SRQ",
			    qp->verbs.ibv.qp_num);
}

/* Messages that the QP has received are as good as in the CQ: the next poll finds them. */
static void raise_last_wqe(struct mana_qp *qp)
{
	mana_qp_raise_event(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static const struct mana_recv_ops member_ops = {
	.take_plain = mana_srq_take_plain,
	.take = mana_srq_take,
	.take_error = mana_srq_take_error,
	.ring = mana_srq_ring,
	.flush = mana_srq_release_held,
	.start = mana_srq_start,
	.entered_error = raise_last_wqe,
	.rewind = mana_srq_rewind,
	.release = mana_srq_leave,
};

int mana_srq_join(struct mana_qp *qp)
{
	struct mana_srq *srq = to_srq(qp->verbs.ibv.srq);
	uint32_t depth = depth_for(qp), buffers = roundup_pow2(depth);
	struct mana_srq_member *member;

	member = mana_zalloc_aligned(sizeof(*member) + buffers * sizeof(member->held[0]));
	if (!member)
		return verbs_refuse(srq->ibv.context, ENOMEM, "create QP");
	member->srq = srq;
	member->qp = qp;
	member->depth = depth;
	member->buffer_mask = buffers - 1;
	LIST_INSERT_HEAD(&srq->members, member, link);
	qp->recv_ops = &member_ops;
	qp->recv_state = member;
	qp->soft_receives = depth;
	qp->rq.post = refuse_post;
	qp->rq.source.poll = mana_srq_poll_held;
	return 0;
}

static void count_filled(struct mana_srq *srq, int change)
{
	mana_lock(&srq->lock);
	srq->filled += change;
	mana_unlock(&srq->lock);
}

/* The ring holds a whole number of rounds of the buffers, so its WQEs never have to change. */
static int make_buffers(struct mana_srq_member *member)
{
	const struct mana_ring *ring = &member->qp->rq.ring;
	struct mana_buf *buffers = &member->buffers;
	struct mana_srq *srq = member->srq;
	uint32_t position = MANA_FIRST_POSITION;
	int err;

	/* This also holds buffer_bytes still. */
	count_filled(srq, 1);
	member->buffer_stride = roundup(srq->buffer_bytes, CACHE_LINE_BYTES);
	err = mana_buf_alloc_registered(
		buffers, (member->buffer_mask + 1UL) * member->buffer_stride, MANADV_RES_TYPE_SRQ,
		to_pd(member->qp->verbs.ibv.pd), IBV_ACCESS_LOCAL_WRITE);
	if (err) {
		count_filled(srq, -1);
		return verbs_refuse(
			srq->ibv.context, err, "QP %u: no %u private buffers of %u bytes",
			member->qp->verbs.ibv.qp_num, member->depth, member->buffer_stride);
	}

	for (uint32_t i = 0; i <= ring->mask / GDMA_UNIT_BYTES; i++) {
		struct ibv_sge sge = { (uintptr_t)mana_srq_buffer(member, i), srq->buffer_bytes,
				       buffers->mr->lkey };

		position = mana_put_recv_wqe(ring, position, &sge);
	}
	return 0;
}

static int fill(struct mana_srq_member *member)
{
	struct mana_cq *cq = mana_recv_cq(member->qp);
	int err = member->buffers.data ? 0 : make_buffers(member);

	member->unfilled = false;
	if (err)
		return err;
	mana_lock(&cq->lock);
	member->posted = member->depth;
	mana_srq_ring(member->qp);
	mana_unlock(&cq->lock);
	return 0;
}

/* On the way to RTR. An SRQ declares no message size, so we may have to wait for its first WR. */
int mana_srq_start(struct mana_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	member->unfilled = !member->srq->sized;
	return member->unfilled ? 0 : fill(member);
}

/*
 * Ends an SRQ's first post. It cannot be deferred work, which may run after the post has returned:
 * by then the program may have told its peers to send. Any post that races with it comes here too.
 */
void mana_srq_fill_members(struct mana_srq *srq)
{
	struct mana_srq_member *member;

	mana_control_lock(srq->ctx);
	/* A QP with no buffers could never receive. The WR is posted, so an event must tell. */
	LIST_FOREACH(member, &srq->members, link)
		if (member->unfilled && !mana_qp_is_stopped(member->qp) && fill(member))
			mana_qp_fail_later(member->qp, 0, false);
	mana_lock(&srq->lock);
	srq->sized = true;
	mana_unlock(&srq->lock);
	mana_control_unlock_and_run_deferred(srq->ctx);
}

/* Drops the QP's messages, which have taken no WR of the SRQ. Needs the receive CQ's lock too. */
void mana_srq_rewind(struct mana_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	mana_lock(&member->srq->lock);
	mana_srq_unstarve(member);
	mana_unlock(&member->srq->lock);
	member->posted = member->rung = member->arrived = member->delivered = 0;
	member->unfilled = false;
}

void mana_srq_leave(struct mana_qp *qp)
{
	struct mana_srq_member *member = mana_srq_member(qp);

	mana_control_lock(qp->ctx);
	if (member->buffers.data)
		count_filled(member->srq, -1);
	LIST_REMOVE(member, link);
	mana_control_unlock_and_run_deferred(qp->ctx);
	mana_buf_free(&member->buffers);
	free(member);
}
