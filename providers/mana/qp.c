// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys QPs. */
#include "qp.h"

#include <stdlib.h>

#include "raw.h"
#include "srq.h"

/* CQEs that the application does not count: a report with no completion, and an error a side. */
#define SEND_CQ_EXTRA 2
#define RECV_CQ_EXTRA 1

int mana_qp_kernel_create(struct mana_qp *qp, struct ibv_qp_cap cap,
			  const struct ibv_rwq_ind_table *table, struct uverbs_span driver_req,
			  struct uverbs_span driver_resp)
{
	struct ibv_qp *ibv = &qp->verbs.ibv;
	struct ib_uverbs_ex_create_qp req = {
		.user_handle = (uintptr_t)ibv,
		.pd_handle = ibv->pd->handle,
		.send_cq_handle = ibv->send_cq ? ibv->send_cq->handle : 0,
		.recv_cq_handle = ibv->recv_cq ? ibv->recv_cq->handle : 0,
		.max_send_wr = cap.max_send_wr,
		.max_recv_wr = cap.max_recv_wr,
		.max_send_sge = cap.max_send_sge,
		.max_recv_sge = cap.max_recv_sge,
		.sq_sig_all = !!qp->sq.forced_flags,
		.qp_type = ibv->qp_type,
		.comp_mask = table ? IB_UVERBS_CREATE_QP_MASK_IND_TABLE : 0,
		.rwq_ind_tbl_handle = table ? table->ind_tbl_handle : 0,
	};
	struct ib_uverbs_ex_create_qp_resp resp = { 0 };
	int err;

	err = uverbs_cmd(&qp->ctx->kernel, UVERBS_EX(CREATE_QP), .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp), .driver_request = driver_req,
			 .driver_response = driver_resp);
	ibv->handle = resp.base.qp_handle;
	ibv->qp_num = resp.base.qpn;
	return err;
}

static int kernel_destroy(struct mana_qp *qp)
{
	struct ib_uverbs_destroy_qp req = { .qp_handle = qp->verbs.ibv.handle };
	struct ib_uverbs_destroy_qp_resp resp = { 0 };

	/* The kernel's count of events read is the relay's. We keep the application's ourselves. */
	return uverbs_destroyed(uverbs_cmd(&qp->ctx->kernel, IB_USER_VERBS_CMD_DESTROY_QP,
					   .request = UVERBS_SPAN(req),
					   .response = UVERBS_SPAN(resp)));
}

/* Makes the QP's ids lead pollers to @entry. */
void mana_qp_enlist(struct mana_qp *qp, struct mana_qp *entry)
{
	mana_qp_table_set(&qp->ctx->qps, GDMA_CQE_IS_SEND | qp->sq.ring.id, entry);
	mana_qp_table_set(&qp->ctx->qps, qp->rq.ring.id, entry);
}

/* Counts the QP among its CQs' users, with a @sign of 1, or no longer, with -1. */
static void count_on_cqs(struct mana_qp *qp, int sign)
{
	uint32_t private_receives = qp->member ? qp->member->depth : 0;

	if (!qp->verbs.ibv.send_cq)
		return;
	mana_send_cq(qp)->users += sign;
	mana_send_cq(qp)->promised += sign * SEND_CQ_EXTRA;
	mana_recv_cq(qp)->users += sign;
	mana_recv_cq(qp)->promised += sign * (RECV_CQ_EXTRA + private_receives);
}

static void warn_if_crowded(struct mana_cq *cq)
{
	if (mana_cq_room(cq) < 0 && !cq->crowded)
		verbs_log(
			cq->ibv.context, VERBS_LOG_WARN,
			"CQ %u has so many QPs that it could overflow before it holds %d completions; raise MANA_CQ_SPARE",
			cq->id, cq->ibv.cqe);
	cq->crowded |= mana_cq_room(cq) < 0;
}

static int alloc_records(struct mana_qp *qp)
{
	uint32_t sends = roundup_pow2(qp->cap.max_send_wr);
	uint32_t receives = roundup_pow2(qp->cap.max_recv_wr);

	qp->sq.records = mana_zalloc_aligned(sends * sizeof(*qp->sq.records));
	qp->sq.record_mask = sends - 1;
	qp->rq.records = mana_zalloc_aligned(receives * sizeof(*qp->rq.records));
	qp->rq.record_mask = receives - 1;
	return qp->sq.records && qp->rq.records ? 0 : ENOMEM;
}

static int make_queues(struct mana_qp *qp, uint64_t send_ops)
{
	enum ibv_qp_type type = qp->verbs.ibv.qp_type;
	bool may_be_legacy = !(send_ops & ~mana_send_ops(type, false)) &&
			     (type != IBV_QPT_RC || qp->ctx->config.format != MANA_FORMAT_EXTENDED);
	struct ibv_qp_cap cap = qp->cap;
	int err = EOPNOTSUPP;

	if (qp->member) {
		cap.max_recv_wr = qp->member->depth;
		cap.max_recv_sge = 1;
	}
	if (type == IBV_QPT_RC && mana_prefers_extended_wqes(qp->ctx)) {
		err = mana_qp_make_queues(qp, cap, true);
		if (err && may_be_legacy)
			verbs_log(qp->verbs.ibv.context, VERBS_LOG_INFO,
				  "create QP: extended WQEs were refused (%s); trying legacy ones",
				  strerror(err));
	} else if (!may_be_legacy) {
		return verbs_refuse(
			qp->verbs.ibv.context, err,
			"create QP: it needs extended WQEs, which are off or not offered");
	}
	if (err && may_be_legacy)
		err = mana_qp_make_queues(qp, cap, false);
	return err ? verbs_refuse(qp->verbs.ibv.context, err, "create QP: no queues for it") : 0;
}

/* Makes an RC or UC QP. After a failure, qp_free() undoes what was done. */
static int create_connected(struct mana_qp *qp, uint64_t send_ops)
{
	struct ibv_qp *ibv = &qp->verbs.ibv;
	struct mana_qp_table *table = &qp->ctx->qps;
	int err;

	err = mana_cq_suit(mana_send_cq(qp), false, 0);
	if (!err)
		err = mana_cq_suit(mana_recv_cq(qp), false, 0);
	if (err)
		return verbs_refuse(ibv->context, err,
				    "create QP: its CQ is for raw packet queues");
	if (ibv->srq && (err = mana_srq_join(qp)))
		return err;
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
		kernel_destroy(qp);
		return verbs_refuse(ibv->context, ENOMEM, "create QP");
	}
	mana_qp_enlist(qp, qp);
	LIST_INSERT_HEAD(&qp->ctx->all_qps, qp, link);
	if (mana_qp_has_two_cqs(qp))
		mana_events_watch(qp->ctx, 1);
	return 0;
}

static void qp_free(struct mana_qp *qp)
{
	if (qp->member)
		mana_srq_leave(qp);
	mana_buf_free(&qp->sq.inline_buf);
	mana_buf_free(&qp->rings);
	mana_pd_release(to_pd(qp->verbs.ibv.pd));
	free(qp->sq.records);
	free(qp->rq.records);
	free(qp);
}

static struct mana_qp *qp_alloc(struct mana_context *ctx, const struct ibv_qp_init_attr_ex *attr)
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
		.srq = attr->srq,
		.qp_type = attr->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->ctx = ctx;
	qp->doorbells = ctx->doorbells;
	qp->cap = attr->cap;
	qp->sq.forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	qp->sq.lock.elided = qp->rq.lock.elided =
		mana_pd_is_single_threaded(to_pd(attr->pd)) && ctx->can_fence_threads;
	mana_sq_set_format(&qp->sq, 0);
	qp->sq.debtor.pay = mana_sq_flush;
	qp->rq.debtor.pay = attr->srq ? mana_srq_pay : mana_rq_flush;
	qp->fail.run = mana_qp_fail_chore;
	mana_pd_hold(to_pd(attr->pd));
	return qp;
}

static int check_limit(struct ibv_context *ibv, const char *name, uint32_t value, uint32_t limit)
{
	if (value > limit)
		return verbs_refuse(ibv, EINVAL, "create QP: %s %u exceeds %u", name, value, limit);
	return 0;
}

/* Every queue gets at least one WR of one SGE, which a drain needs for its marker. */
static int grant(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr)
{
	uint32_t max_wr = to_context(ibv)->attr.orig_attr.max_qp_wr;
	struct ibv_qp_cap *cap = &attr->cap;

	cap->max_send_wr = MAX(cap->max_send_wr, 1);
	cap->max_send_sge = MAX(cap->max_send_sge, 1);
	cap->max_recv_wr = attr->srq ? 0 : MAX(cap->max_recv_wr, 1);
	cap->max_recv_sge = attr->srq ? 0 : MAX(cap->max_recv_sge, 1);
	if (check_limit(ibv, "max_send_wr", cap->max_send_wr, max_wr) ||
	    check_limit(ibv, "max_recv_wr", cap->max_recv_wr, max_wr) ||
	    check_limit(ibv, "max_send_sge", cap->max_send_sge, GDMA_MAX_SEND_SGE) ||
	    check_limit(ibv, "max_recv_sge", cap->max_recv_sge, GDMA_MAX_RECV_SGE) ||
	    check_limit(ibv, "max_inline_data", cap->max_inline_data, MANA_MAX_INLINE_BYTES))
		return EINVAL;
	return 0;
}

static int check_attr(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr)
{
	bool raw = attr->qp_type == IBV_QPT_RAW_PACKET;
	uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			 (raw ? IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH :
				IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);

	if (!raw && attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UC)
		return verbs_refuse(ibv, EOPNOTSUPP,
				    "create QP: type %d%s is not RC, UC or raw packet",
				    attr->qp_type, attr->qp_type == IBV_QPT_UD ? " (UD)" : "");
	if (!raw && to_context(ibv)->attr.orig_attr.vendor_part_id == MANA_PART_ETHERNET)
		return verbs_refuse(ibv, EOPNOTSUPP,
				    "create QP: this device has raw packet QPs only");
	if ((attr->comp_mask & ~known) || attr->create_flags)
		return verbs_refuse(ibv, EOPNOTSUPP, "create QP: unsupported comp_mask or flags");
	if (attr->send_ops_flags & ~mana_send_ops(attr->qp_type, attr->qp_type == IBV_QPT_RC))
		return verbs_refuse(ibv, EOPNOTSUPP, "create QP: unsupported send_ops_flags");
	if (!attr->pd || attr->pd->context != ibv || (attr->srq && attr->srq->context != ibv))
		return verbs_refuse(ibv, EINVAL, "create QP: its PD or SRQ is not of this context");
	if (raw)
		return mana_raw_check_attr(ibv, attr);
	if (!attr->send_cq || attr->send_cq->context != ibv || !attr->recv_cq ||
	    attr->recv_cq->context != ibv)
		return verbs_refuse(ibv, EINVAL, "create QP: it needs two CQs of this context");
	return grant(ibv, attr);
}

/* @attr has zeros in the fields that its comp_mask leaves out. */
static struct ibv_qp *create(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr,
			     struct ibv_qp_cap *granted)
{
	struct mana_context *ctx = to_context(ibv);
	struct mana_qp *qp;
	int err;

	if (check_attr(ibv, attr))
		return NULL;
	qp = qp_alloc(ctx, attr);
	if (!qp)
		return verbs_refuse_null(ibv, ENOMEM, "create QP");
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		mana_qp_offer_ex(qp);

	mana_control_lock(ctx);
	err = mana_qp_is_raw(qp) ? mana_raw_create(qp, attr) :
				   create_connected(qp, attr->send_ops_flags);
	if (!err)
		count_on_cqs(qp, 1);
	if (!err && !mana_qp_is_raw(qp)) {
		warn_if_crowded(mana_send_cq(qp));
		warn_if_crowded(mana_recv_cq(qp));
	}
	mana_control_unlock(ctx);
	if (err) {
		qp_free(qp);
		errno = err;
		return NULL;
	}
	*granted = qp->cap;
	return &qp->verbs.ibv;
}

static struct ibv_qp_init_attr_ex widen(const void *given)
{
	struct ibv_qp_init_attr_ex attr = { 0 };

	memcpy(&attr, given, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	return attr;
}

struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *given)
{
	struct ibv_qp_init_attr_ex attr = widen(given);

	attr.pd = pd;
	return create(pd->context, &attr, &given->cap);
}

struct ibv_qp *mana_create_qp_ex(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *given)
{
	struct ibv_qp_init_attr_ex attr = widen(given);

	attr.comp_mask = given->comp_mask;
	if (attr.comp_mask & IBV_QP_INIT_ATTR_PD)
		attr.pd = given->pd;
	if (attr.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS)
		attr.create_flags = given->create_flags;
	if (attr.comp_mask & IBV_QP_INIT_ATTR_IND_TABLE)
		attr.rwq_ind_tbl = given->rwq_ind_tbl;
	if (attr.comp_mask & IBV_QP_INIT_ATTR_RX_HASH)
		attr.rx_hash_conf = given->rx_hash_conf;
	if (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		attr.send_ops_flags = given->send_ops_flags;
	return create(ibv, &attr, &given->cap);
}

/* The QP stays whole until the kernel has agreed. */
static int destroy_connected(struct mana_qp *qp)
{
	int err;

	mana_qp_mute(qp);
	err = kernel_destroy(qp);
	if (err) {
		mana_qp_unmute(qp);
		return err;
	}
	mana_qp_discard(qp, true);
	LIST_REMOVE(qp, link);
	if (mana_qp_has_two_cqs(qp))
		mana_events_watch(qp->ctx, -1);
	return 0;
}

int mana_destroy_qp(struct ibv_qp *ibv)
{
	struct mana_qp *qp = to_qp(ibv);
	struct mana_context *ctx = qp->ctx;
	int err;

	mana_control_lock(ctx);
	err = mana_qp_is_raw(qp) ? kernel_destroy(qp) : destroy_connected(qp);
	if (!err) {
		count_on_cqs(qp, -1);
		mana_events_recall(ctx, ibv, &qp->async_events);
	}
	mana_control_unlock(ctx);
	mana_epilogue(ctx);
	if (err)
		return verbs_refuse(ibv->context, err, "destroy QP %u: the kernel refused",
				    ibv->qp_num);

	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->events_completed, qp->async_events);
	qp_free(qp);
	return 0;
}
