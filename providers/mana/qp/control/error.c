// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The control side of a failure: moves a QP to ERR, starts its flush, and raises its events.
 */
#include "qp/control/control.h"

#include "core/event.h"
#include "hw/vendor_err.h"
#include "qp/data/arm.h"
#include "qp/data/flush.h"

static void pass_event(struct mana_qp *qp, enum ibv_event_type type)
{
	/* The application has never heard of a QP on a hidden CQ. */
	if (mana_qp_is_raw(qp) || !mana_send_cq(qp)->visible)
		mana_event_raise(qp->ctx, &qp->ibv, &qp->async_events, type);
}

void mana_qp_raise_event(struct mana_rc_qp *qp, enum ibv_event_type type)
{
	/* The kernel and we may both have seen the one failure. */
	if (type == IBV_EVENT_QP_FATAL && qp->fatal_raised)
		return;
	qp->fatal_raised |= type == IBV_EVENT_QP_FATAL;
	pass_event(&qp->base, type);
}

/*
 * A post of receives publishes its WRs and then reads the STOPPED flag. We set that flag and then
 * read the WRs. This is the full barrier between the two steps, for both threads. Either we see the
 * WRs and flush them, or the poster sees the flag and does. A post of sends has its own barrier.
 */
static void fence_posters(struct mana_rc_qp *qp)
{
	if (qp->base.ctx->can_fence_threads && mana_fence_threads())
		return;
	/* Without membarrier(2) a QP's locks are never elided, so taking one is enough. */
	mana_lock(&qp->rq.lock);
	mana_unlock(&qp->rq.lock);
}

/* Call only when the device is known to have ended all DMA for the QP. */
void mana_qp_enter_error(struct mana_rc_qp *qp)
{
	if (load_relaxed(&qp->base.state) == IBV_QPS_ERR)
		return;
	atomic_fetch_or(&qp->base.slow_path, MANA_QP_STOPPED);
	store_relaxed(&qp->base.state, IBV_QPS_ERR);
	fence_posters(qp);
	mana_qp_stop(qp);
	if (qp->recv_ops)
		qp->recv_ops->entered_error(qp);
}

static int kernel_error(struct mana_rc_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	if (load_relaxed(&qp->base.state) == IBV_QPS_ERR)
		return 0;
	return mana_qp_kernel_modify(&qp->base, &attr, IBV_QP_STATE);
}

/*
 * The device reports acknowledgements once for each arm, and nothing once the QP is in ERR. Sends
 * that were acknowledged after the last ACK CQE would then be flushed, though they were delivered.
 * So first arm a PSN that is known to be acknowledged: the device at once reports the newest.
 */
void mana_qp_ask_for_progress(struct mana_rc_qp *qp)
{
	if (qp->base.ibv.qp_type == IBV_QPT_RC && load_relaxed(&qp->base.state) == IBV_QPS_RTS &&
	    mana_qp_may_ring(qp) &&
	    mana_sq_posted(&qp->sq) != load_acquire(&qp->sq.progress->retired))
		mana_sq_force_arm(&qp->sq, mana_sq_acked_psn(&qp->sq));
}

/* If the kernel refuses, DMA may go on and we must not flush, unless the device says otherwise. */
int mana_qp_force_error(struct mana_rc_qp *qp)
{
	int err = kernel_error(qp);

	if (err && !mana_qp_is_stopped(qp))
		return err;
	mana_qp_enter_error(qp);
	return 0;
}

/*
 * The device has said that it stopped the QP, so we may flush even if the move to ERR fails. We
 * still send that command, because it returns only after the device has written its last CQEs.
 */
void mana_qp_halted(struct mana_rc_qp *qp)
{
	kernel_error(qp);
	mana_qp_enter_error(qp);
}

void mana_qp_fatal_event(struct mana_qp *base)
{
	/* In RESET the event is from before, and must not fail the QP's next connection. */
	if (mana_qp_is_raw(base) || load_relaxed(&base->state) == IBV_QPS_RESET) {
		pass_event(base, IBV_EVENT_QP_FATAL);
		return;
	}
	verbs_log(base->ibv.context, VERBS_LOG_ERROR, "QP %u: the device reports a fatal error",
		  base->ibv.qp_num);
	mana_qp_raise_event(to_rc_qp(&base->ibv), IBV_EVENT_QP_FATAL);
	mana_qp_halted(to_rc_qp(&base->ibv));
}

static enum ibv_event_type event_for(enum ibv_wc_status status)
{
	if (status == IBV_WC_REM_ACCESS_ERR)
		return IBV_EVENT_QP_ACCESS_ERR;
	return status == IBV_WC_REM_INV_REQ_ERR ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_FATAL;
}

void mana_qp_finish_failure(struct mana_deferred *work)
{
	struct mana_rc_qp *qp = container_of(work, struct mana_rc_qp, fail);
	struct ibv_qp *ibv = &qp->base.ibv;
	unsigned int failure = qp->failure;
	uint32_t vendor_err = failure & ~MANA_FAILURE_UNREPORTED;
	enum ibv_wc_status status = mana_vendor_err_status(vendor_err);
	int err;

	if (vendor_err)
		verbs_log(ibv->context, VERBS_LOG_ERROR, "QP %u: %s, vendor error %#x (%s)",
			  ibv->qp_num, ibv_wc_status_str(status), vendor_err,
			  manadv_vendor_err_str(vendor_err));
	if (failure & MANA_FAILURE_UNREPORTED)
		mana_qp_raise_event(qp, event_for(status));
	mana_qp_ask_for_progress(qp);
	err = mana_qp_force_error(qp);
	if (err)
		verbs_log(ibv->context, VERBS_LOG_ERROR, "QP %u: cannot be moved to ERR: %s",
			  ibv->qp_num, strerror(err));
}
