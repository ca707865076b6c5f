// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys RC and UC QPs, and what every kind of QP starts from. */
#include "qp/control/create.h"

#include <stdlib.h>

#include "qp/control/command.h"
#include "qp/control/error.h"
#include "qp/control/error_scan.h"
#include "qp/control/relay.h"
#include "qp/control/rings.h"
#include "qp/control/state.h"
#include "qp/data/flush.h"
#include "qp/data/inline.h"
#include "qp/data/recv.h"
#include "qp/data/send.h"
#include "qp/data/send_ex.h"

/*
 * An RC QP leaves at most three ACK CQEs unread: one whose completions the application has only
 * partly taken, the answer to the PSN that was armed after it, and the one that we ask for before a
 * move to ERR.
 */
#define ACK_CQES 3

/* Counts the QP among its CQs' users, with a @sign of 1, or no longer, with -1. */
static void count_on_cqs(struct mana_qp *qp, int sign)
{
	mana_send_cq(qp)->users += sign;
	mana_recv_cq(qp)->users += sign;
}

/* Where both sides have one CQ, they share a ring if they can, which keeps their CQEs in order. */
static int reserve_cq_room(struct mana_qp *qp)
{
	bool is_rc = qp->verbs.ibv.qp_type == IBV_QPT_RC;
	uint32_t sends = MANA_SEND_ERROR_CQES + (is_rc ? ACK_CQES : qp->cap.max_send_wr);
	uint32_t receives = MANA_RECV_ERROR_CQES + qp->cap.max_recv_wr;
	bool shares = !mana_qp_has_two_cqs(qp) && !qp->recv_ops;
	uint32_t entries = receives + (shares ? sends : 0);
	int err = 0;

	if (!qp->recv_ops)
		err = mana_cq_reserve(mana_recv_cq(qp), NULL, entries, &qp->recv_reservation);
	if (err)
		return err;
	if (shares && qp->recv_reservation.entries == entries)
		qp->send_reservation.ring = qp->recv_reservation.ring;
	else
		err = mana_cq_reserve(mana_send_cq(qp), NULL, sends, &qp->send_reservation);
	qp->send_cq_ring = qp->send_reservation.ring;
	qp->recv_cq_ring = qp->recv_reservation.ring;
	return err;
}

static void release_cq_room(struct mana_qp *qp)
{
	mana_cq_unreserve(&qp->send_reservation);
	mana_cq_unreserve(&qp->recv_reservation);
}

static int alloc_records(struct mana_qp *qp)
{
	uint32_t sends = roundup_pow2(qp->cap.max_send_wr);
	uint32_t receives = roundup_pow2(qp->cap.max_recv_wr);

	qp->sq.records = mana_zalloc_aligned(
		sends * (sizeof(*qp->sq.records) + sizeof(*qp->sq.read_lengths)));
	qp->sq.record_mask = sends - 1;
	qp->rq.records = mana_zalloc_aligned(receives * sizeof(*qp->rq.records));
	qp->rq.record_mask = receives - 1;
	if (!qp->sq.records || !qp->rq.records)
		return ENOMEM;
	qp->sq.read_lengths = (uint32_t *)(qp->sq.records + sends);
	return 0;
}

static int make_queues(struct mana_qp *qp, uint64_t send_ops)
{
	enum ibv_qp_type type = qp->verbs.ibv.qp_type;
	/* A hidden QP posts only empty WRITEs, and a legacy one needs a ring less. */
	bool hidden = mana_send_cq(qp)->visible;
	bool may_be_legacy =
		!(send_ops & ~mana_send_ops(type, false)) &&
		(type != IBV_QPT_RC || hidden || qp->ctx->config.format != MANA_FORMAT_EXTENDED);
	struct ibv_qp_cap cap = qp->cap;
	int err = EOPNOTSUPP;

	if (qp->recv_ops) {
		cap.max_recv_wr = qp->soft_receives;
		cap.max_recv_sge = 1;
	}
	if (type == IBV_QPT_RC && !hidden && mana_prefers_extended_wqes(qp->ctx)) {
		err = mana_qp_make_queues(qp, cap, true);
		if (err && may_be_legacy)
			verbs_log(qp->verbs.ibv.context, VERBS_LOG_INFO,
				  "create QP: extended WQEs were refused (%s); trying legacy ones",
				  strerror(err));
	} else if (!may_be_legacy) {
		return verbs_refuse_probe(
			qp->verbs.ibv.context, err,
			"create QP: it needs extended WQEs, which MANA_WQE_FORMAT turns off or the kernel does not offer");
	}
	if (err && may_be_legacy)
		err = mana_qp_make_queues(qp, cap, false);
	return err ? verbs_refuse(qp->verbs.ibv.context, err, "create QP: no queues for it") : 0;
}

/* Frees nothing until the kernel has agreed, so that the QP still works if it refuses. */
static int destroy_connected(struct mana_qp *qp)
{
	int err;

	mana_qp_mute(qp);
	err = mana_qp_kernel_destroy(qp);
	if (err) {
		mana_qp_unmute(qp);
		return err;
	}
	release_cq_room(qp);
	mana_qp_discard(qp, true);
	mana_relays_leave(qp);
	LIST_REMOVE(qp, link);
	count_on_cqs(qp, -1);
	return 0;
}

static const struct mana_qp_ops connected_ops = {
	.modify = mana_qp_modify_connected,
	.query_state = mana_qp_query_connected,
	.stop = mana_qp_enter_error,
	.destroy = destroy_connected,
};

static int build_connected(struct mana_qp *qp, uint64_t send_ops)
{
	struct ibv_qp *ibv = &qp->verbs.ibv;
	struct mana_qp_table *table = &qp->ctx->qps;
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
		mana_qp_kernel_destroy(qp);
		return verbs_refuse(ibv->context, ENOMEM, "create QP");
	}
	return 0;
}

int mana_qp_create_connected(struct mana_qp *qp, uint64_t send_ops)
{
	int err = reserve_cq_room(qp);

	if (!err)
		err = build_connected(qp, send_ops);
	if (err) {
		release_cq_room(qp);
		return err;
	}
	qp->ops = &connected_ops;
	mana_qp_set_in_table(qp, qp);
	LIST_INSERT_HEAD(&qp->ctx->all_qps, qp, link);
	count_on_cqs(qp, 1);
	mana_relays_join(qp);
	mana_error_scan_start(qp->ctx);
	return 0;
}

void mana_qp_free(struct mana_qp *qp)
{
	if (qp->recv_ops)
		qp->recv_ops->release(qp);
	mana_pool_give_back(to_pd(qp->verbs.ibv.pd), &qp->sq.inline_ring);
	mana_buf_free(&qp->rings);
	mana_pd_release(to_pd(qp->verbs.ibv.pd));
	free(qp->sq.stage);
	free(qp->sq.records);
	free(qp->rq.records);
	free(qp);
}

struct mana_qp *mana_qp_alloc(struct mana_context *ctx, const struct ibv_qp_init_attr_ex *attr)
{
	struct mana_qp *qp = mana_zalloc_aligned(sizeof(*qp));

	if (!qp)
		return NULL;
	qp->verbs.ibv = (struct ibv_qp){
		.context = to_ibv_context(ctx),
		.qp_context = attr->qp_context,
		.pd = attr->pd,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->ctx = ctx;
	qp->doorbells = qp->sq.doorbells = ctx->doorbells;
	qp->cap = attr->cap;
	qp->sq.forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	qp->sq.lock.elided = qp->rq.lock.elided =
		mana_pd_is_single_threaded(to_pd(attr->pd)) && ctx->can_fence_threads;
	qp->sq.post = mana_sq_post;
	qp->sq.progress = &qp->sq.own_progress;
	qp->sq.source.poll = mana_sq_flush;
	qp->rq.source.poll = mana_rq_flush;
	qp->rq.post = mana_rq_post;
	qp->fail.run = mana_qp_finish_failure;
	mana_pd_hold(to_pd(attr->pd));
	return qp;
}
