// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moves a QP between states, and keeps its queues in step. */
#include "qp/control/control.h"

#include "cq/source.h"
#include "qp/data/data.h"
#include "qp/data/sq.h"
#include "qp/data/stage.h"

/* Shuts out the QP's posters and pollers, even those of a thread domain. */
static void lock_all(struct mana_rc_qp *qp)
{
	struct mana_cq *a = mana_send_cq(&qp->base), *b = mana_recv_cq(&qp->base);

	mana_lock_as_guest(&qp->sq.lock);
	mana_lock_as_guest(&qp->rq.lock);
	mana_lock_as_guest(&(a < b ? a : b)->lock);
	if (a != b)
		mana_lock_as_guest(&(a < b ? b : a)->lock);
}

static void unlock_all(struct mana_rc_qp *qp)
{
	if (mana_qp_has_two_cqs(qp))
		mana_unlock_as_guest(&mana_recv_cq(&qp->base)->lock);
	mana_unlock_as_guest(&mana_send_cq(&qp->base)->lock);
	mana_unlock_as_guest(&qp->rq.lock);
	mana_unlock_as_guest(&qp->sq.lock);
}

static void rewind_sq(struct mana_sq *sq, uint32_t index)
{
	sq->progress->rollback.left_units = MANA_FIRST_POSITION / GDMA_UNIT_BYTES;
	sq->progress->scanned = index;
	store_relaxed(&sq->progress->retired, index);
	sq->done_fsn = sq->retired_fsn = MANA_FIRST_FSN - SEQ_ONE;
	sq->error_assigned = false;
	sq->vendor_err = 0;
	store_relaxed(&sq->progress->acked_psn, -SEQ_ONE);
}

static void rewind_rq(struct mana_rq *rq, uint32_t index)
{
	rq->head = rq->head_limit = rq->rung = index;
	store_relaxed(&rq->posted, index);
	store_relaxed(&rq->retired, index);
	rq->position = rq->retired_position = MANA_FIRST_POSITION;
	rq->error_assigned = false;
	rq->vendor_err = 0;
}

/* Makes the QP as new. */
void mana_qp_rewind(struct mana_rc_qp *qp)
{
	/*
	 * The device never sees the records' counters. Starting them just below their wrap exposes
	 * a mistake there after 16 WRs, and not after four billion.
	 */
	const uint32_t first_record = -16;

	mana_sq_rewind(qp, first_record);
	rewind_sq(&qp->sq, first_record);
	rewind_rq(&qp->rq, first_record);
	qp->base.attr = (struct ibv_qp_attr){ 0 };
	qp->scanned_err = 0;
	qp->fatal_raised = false;
	store_relaxed(&qp->failure, 0);
	store_relaxed(&qp->base.state, IBV_QPS_RESET);
	store_relaxed(&qp->base.slow_path, 0);
}

/*
 * Holds the QP's doorbells back during a reset or a destroy. After that command, a doorbell could
 * reach a new QP that has been given the same queue ids.
 */
void mana_qp_mute(struct mana_rc_qp *qp)
{
	if (qp->recv_ops)
		qp->recv_ops->mute(qp, true);
	lock_all(qp);
	atomic_fetch_or(&qp->base.slow_path, MANA_QP_MUTED);
	unlock_all(qp);
}

/* Rings what was held back, after the kernel has refused. */
void mana_qp_unmute(struct mana_rc_qp *qp)
{
	lock_all(qp);
	atomic_fetch_and(&qp->base.slow_path, ~MANA_QP_MUTED);
	mana_sq_resume(qp);
	mana_rq_ring(qp);
	unlock_all(qp);
	if (qp->recv_ops)
		qp->recv_ops->mute(qp, false);
}

/* Enters the QP in the table under the ids of its queues, or removes it if @entry is NULL. */
void mana_qp_set_in_table(struct mana_rc_qp *qp, struct mana_rc_qp *entry)
{
	mana_qp_table_set(&qp->base.ctx->qps, GDMA_CQE_IS_SEND | qp->sq.ring.id, entry);
	mana_qp_table_set(&qp->base.ctx->qps, qp->rq.ring.id, entry);
}

/* Forgets every WR and CQE of a muted QP, which the device has reset or destroyed. */
void mana_qp_discard(struct mana_rc_qp *qp, bool for_good)
{
	if (qp->recv_ops)
		qp->recv_ops->rewind(qp);
	lock_all(qp);
	mana_unread_remove(qp, qp->send_cq_ring);
	if (qp->recv_cq_ring != qp->send_cq_ring && !qp->recv_ops)
		mana_unread_remove(qp, qp->recv_cq_ring);
	mana_cq_remove_source(mana_send_cq(&qp->base), &qp->sq.source);
	mana_cq_remove_source(mana_recv_cq(&qp->base), &qp->rq.source);
	mana_deferred_cancel(qp->base.ctx, &qp->fail);
	mana_stage_unwatch(qp->sq.stage);
	if (for_good)
		mana_qp_set_in_table(qp, NULL);
	mana_qp_rewind(qp);
	unlock_all(qp);
}

static int reset(struct mana_rc_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	int err;

	mana_qp_mute(qp);
	err = mana_qp_kernel_modify(&qp->base, attr, mask);
	if (err) {
		mana_qp_unmute(qp);
		return err;
	}
	mana_qp_discard(qp, false);
	/*
	 * Read any QP_FATAL now. While the state is RESET, we can tell that it is from the old
	 * connection.
	 */
	mana_kernel_events_read(qp->base.ctx);
	return 0;
}

static int move_to_error(struct mana_rc_qp *qp)
{
	lock_all(qp);
	/* The kernel may refuse again and again, and our questions' answers must not pile up. */
	mana_unread_index(qp->send_cq_ring);
	mana_qp_ask_for_progress(qp);
	unlock_all(qp);
	return mana_qp_force_error(qp);
}

/* As the device's other drivers do, we arm the first PSN before any WR has it. */
static void start_sending(struct mana_rc_qp *qp, uint32_t psn)
{
	struct mana_sq *sq = &qp->sq;

	mana_sq_start(qp, qp->base.attr.path_mtu, psn);
	mana_stage_start(qp);
	store_relaxed(&sq->progress->acked_psn, psn - SEQ_ONE);
	store_relaxed(&sq->published, mana_published(sq->next.head, psn));
	if (qp->base.ibv.qp_type == IBV_QPT_RC) {
		mana_sq_store_arm(sq, psn);
		mana_doorbell_flush();
	}
}

static int advance(struct mana_rc_qp *qp, enum ibv_qp_state to, const struct ibv_qp_attr *attr,
		   int mask)
{
	struct ibv_qp_attr for_kernel = { 0 };
	int kernel_mask = mask, err;

	mana_qp_attr_merge(&for_kernel, attr, mask);
	err = qp->recv_ops ? qp->recv_ops->prepare_modify(qp, to, &for_kernel, &kernel_mask) : 0;
	if (!err)
		err = mana_qp_kernel_modify(&qp->base, &for_kernel, kernel_mask);
	if (err)
		return err;
	mana_qp_attr_merge(&qp->base.attr, attr, mask);

	lock_all(qp);
	if ((mask & IBV_QP_SQ_PSN) && !mana_qp_is_stopped(qp))
		start_sending(qp, seq_from_number(attr->sq_psn));
	store_relaxed(&qp->base.state, to);
	unlock_all(qp);
	return 0;
}

static enum ibv_qp_state current_state(struct mana_rc_qp *qp)
{
	return mana_qp_is_stopped(qp) ? IBV_QPS_ERR : load_relaxed(&qp->base.state);
}

int mana_rc_modify(struct mana_qp *base, const struct ibv_qp_attr *attr, int mask)
{
	struct mana_rc_qp *qp = to_rc_qp(&base->ibv);
	enum ibv_qp_state from, to;
	const char *problem;
	int err;

	from = current_state(qp);
	to = mask & IBV_QP_STATE ? attr->qp_state : from;
	problem = mana_qp_attr_problem(&qp->base, from, to, attr, mask);
	if (problem)
		err = EINVAL;
	else if (to == IBV_QPS_RESET)
		err = reset(qp, attr, mask);
	else if (to == IBV_QPS_ERR)
		err = move_to_error(qp);
	else
		err = advance(qp, to, attr, mask);

	if (err)
		return mana_qp_refuse_modify(&qp->base, err, from, to, mask,
					     problem ? problem : "the kernel refused");
	return 0;
}

enum ibv_qp_state mana_rc_query_state(struct mana_qp *base)
{
	struct mana_rc_qp *qp = to_rc_qp(&base->ibv);

	mana_error_scan_qp(qp);
	return current_state(qp);
}
