// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys RC and UC QPs. */
#include "qp/control/control.h"

#include <stdlib.h>

#include "qp/data/flush.h"
#include "qp/data/inline.h"
#include "qp/data/stage.h"
#include "qp/data/data.h"

/*
 * An RC QP leaves at most three ACK CQEs unread: one whose completions the application has only
 * partly taken, the answer to the PSN that was armed after it, and the one that we ask for before a
 * move to ERR.
 */
#define ACK_CQES 3

static uint32_t most_send_cqes(struct mana_rc_qp *qp)
{
	uint32_t wrs = qp->base.cap.max_send_wr;

	/* A UC QP has a CQE for each signalled WR, and one for the stage. */
	if (qp->base.ibv.qp_type == IBV_QPT_UC)
		return MANA_SEND_ERROR_CQES + wrs + 1;
	/* So has the MMQ, for each signalled LOCAL_INV. */
	return MANA_SEND_ERROR_CQES + ACK_CQES +
	       (mana_prefers_extended_wqes(qp->base.ctx) ? wrs : 0);
}

/* Where both sides have one CQ, they share a ring, unless the firmware's largest is too small. */
static int reserve_cq_room(struct mana_rc_qp *qp)
{
	struct mana_cq *send_cq = mana_send_cq(&qp->base), *recv_cq = mana_recv_cq(&qp->base);
	uint32_t sends = most_send_cqes(qp);
	uint32_t receives = MANA_RECV_ERROR_CQES + qp->base.cap.max_recv_wr;
	bool shares = send_cq == recv_cq && !qp->recv_ops;
	int err = 0;

	if (!qp->recv_ops)
		err = mana_cq_reserve(recv_cq, receives + (shares ? sends : 0),
				      &qp->recv_reservation);
	if (err)
		return err;
	if (shares && mana_cq_ring_suffices(qp->recv_reservation.ring, recv_cq->ibv.cqe))
		qp->send_reservation.ring = qp->recv_reservation.ring;
	else
		err = mana_cq_reserve(send_cq, sends, &qp->send_reservation);
	qp->send_cq_ring = qp->send_reservation.ring;
	qp->recv_cq_ring = qp->recv_reservation.ring;
	return err;
}

static void release_cq_room(struct mana_rc_qp *qp)
{
	mana_cq_unreserve(&qp->send_reservation);
	mana_cq_unreserve(&qp->recv_reservation);
}

static int alloc_records(struct mana_rc_qp *qp)
{
	uint32_t sends = roundup_pow2(qp->base.cap.max_send_wr);
	uint32_t receives = roundup_pow2(qp->base.cap.max_recv_wr);

	qp->sq.records = mana_zalloc_aligned(
		sends * (sizeof(*qp->sq.records) + sizeof(*qp->sq.read_lengths)));
	qp->sq.record_mask = sends - 1;
	qp->rq.records = mana_zalloc_aligned(receives * sizeof(*qp->rq.records));
	qp->rq.record_mask = receives - 1;
	if (!qp->sq.records || !qp->rq.records || mana_stage_create(qp))
		return ENOMEM;
	qp->sq.stage->watch.run = mana_stage_watch;
	qp->sq.read_lengths = (uint32_t *)(qp->sq.records + sends);
	return 0;
}

static int make_queues(struct mana_rc_qp *qp, uint64_t send_ops)
{
	enum ibv_qp_type type = qp->base.ibv.qp_type;
	/* A hidden QP posts only empty WRITEs, and a legacy one needs a ring less. */
	bool hidden = mana_send_cq(&qp->base)->visible;
	bool may_be_legacy = !(send_ops & ~mana_send_ops(type, false)) &&
			     (type != IBV_QPT_RC || hidden ||
			      qp->base.ctx->config.format != MANA_FORMAT_EXTENDED);
	struct ibv_qp_cap cap = qp->base.cap;
	int err = EOPNOTSUPP;

	if (qp->recv_ops) {
		cap.max_recv_wr = qp->soft_receives;
		cap.max_recv_sge = 1;
	}
	if (type == IBV_QPT_RC && !hidden && mana_prefers_extended_wqes(qp->base.ctx)) {
		err = mana_qp_make_queues(qp, cap, true);
		if (err && may_be_legacy)
			verbs_log(qp->base.ibv.context, VERBS_LOG_INFO,
				  "create QP: extended WQEs were refused (%s); trying legacy ones",
				  strerror(err));
	} else if (!may_be_legacy) {
		return verbs_refuse_probe(
			qp->base.ibv.context, err,
			"create QP: it needs extended WQEs, which MANA_WQE_FORMAT turns off or the kernel does not offer");
	}
	if (err && may_be_legacy)
		err = mana_qp_make_queues(qp, cap, false);
	return err ? verbs_refuse(qp->base.ibv.context, err, "create QP: no queues for it") : 0;
}

static int build(struct mana_rc_qp *qp, uint64_t send_ops)
{
	struct ibv_qp *ibv = &qp->base.ibv;
	struct mana_qp_table *table = &qp->base.ctx->qps;
	int err;

	err = alloc_records(qp);
	if (!err)
		err = mana_inline_create(qp);
	if (err)
		return verbs_refuse(ibv->context, err, "create QP: no memory for its WRs");
	err = make_queues(qp, send_ops);
	if (err)
		return err;

	if (mana_qp_table_reserve(table, GDMA_CQE_IS_SEND | qp->sq.ring.id) ||
	    mana_qp_table_reserve(table, qp->rq.ring.id)) {
		mana_qp_kernel_destroy(&qp->base);
		return verbs_refuse(ibv->context, ENOMEM, "create QP");
	}
	return 0;
}

static int create(struct mana_qp *base, const struct ibv_qp_init_attr_ex *attr)
{
	struct mana_rc_qp *qp = to_rc_qp(&base->ibv);
	struct mana_context *ctx = base->ctx;
	int err;

	qp->sq.doorbells = qp->rq.doorbells = ctx->doorbells;
	qp->sq.lock.elided = qp->rq.lock.elided =
		mana_pd_is_single_threaded(to_pd(attr->pd)) && ctx->can_fence_threads;
	qp->sq.source.poll = mana_sq_flush;
	if (!qp->recv_ops)
		qp->rq.source.poll = mana_rq_flush;
	qp->fail.run = mana_qp_finish_failure;
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		mana_qp_offer_ex(qp);

	err = reserve_cq_room(qp);
	if (!err)
		err = build(qp, attr->send_ops_flags);
	if (err) {
		release_cq_room(qp);
		return err;
	}
	mana_qp_set_in_table(qp, qp);
	mana_error_scan_start(ctx);
	return 0;
}

static void stop(struct mana_qp *base)
{
	mana_qp_enter_error(to_rc_qp(&base->ibv));
}

/* Frees nothing until the kernel has agreed, so that the QP still works if it refuses. */
static int destroy(struct mana_qp *base)
{
	struct mana_rc_qp *qp = to_rc_qp(&base->ibv);
	int err;

	mana_qp_mute(qp);
	err = mana_qp_kernel_destroy(base);
	if (err) {
		mana_qp_unmute(qp);
		return err;
	}
	release_cq_room(qp);
	mana_qp_discard(qp, true);
	return 0;
}

static void release(struct mana_qp *base)
{
	struct mana_rc_qp *qp = to_rc_qp(&base->ibv);

	if (qp->recv_ops)
		qp->recv_ops->release(qp);
	mana_pool_give_back(to_pd(base->ibv.pd), &qp->sq.inline_ring);
	mana_buf_free(&qp->rings);
	free(qp->sq.stage);
	free(qp->sq.records);
	free(qp->rq.records);
}

const struct mana_qp_ops mana_rc_ops = {
	.size_bytes = sizeof(struct mana_rc_qp),
	.create = create,
	.modify = mana_rc_modify,
	.query_state = mana_rc_query_state,
	.stop = stop,
	.destroy = destroy,
	.release = release,
};
