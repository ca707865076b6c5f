// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's control verbs: checks a request, and hands it to that kind of QP. */
#include "mana.h"

#include <stdlib.h>

#include "core/event.h"
#include "core/memlock.h"
#include "qp/control/control.h"
#include "qp/data/data.h"
#include "raw/raw.h"
#include "soft/context.h"
#include "soft/srq/srq.h"
#include "soft/ud/ud.h"
#include "soft/waker.h"

static int check_limit(struct ibv_context *ibv, const char *name, uint32_t value, uint32_t limit)
{
	if (value > limit)
		return verbs_refuse_limit(ibv, EINVAL, "create QP: %s is %u; ask for %u at most",
					  name, value, limit);
	return 0;
}

/* Every queue gets at least one WR of one SGE, which a drain needs for its marker. */
static int grant(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr)
{
	uint32_t max_wr = to_context(ibv)->attr.orig_attr.max_qp_wr;
	struct ibv_qp_cap *cap = &attr->cap;

	if (attr->qp_type == IBV_QPT_UD)
		max_wr = MAX(max_wr, MANA_UD_MAX_WR);
	cap->max_send_wr = MAX(cap->max_send_wr, 1);
	cap->max_send_sge = MAX(cap->max_send_sge, 1);
	cap->max_recv_wr = attr->srq ? 0 : MAX(cap->max_recv_wr, 1);
	cap->max_recv_sge = attr->srq ? 0 : MAX(cap->max_recv_sge, 1);
	if (check_limit(ibv, "max_send_wr", cap->max_send_wr, max_wr) ||
	    check_limit(ibv, "max_recv_wr", cap->max_recv_wr, max_wr) ||
	    check_limit(ibv, "max_send_sge", cap->max_send_sge, GDMA_MAX_SEND_SGE) ||
	    check_limit(ibv, "max_recv_sge", cap->max_recv_sge, GDMA_MAX_RECV_SGE))
		return EINVAL;
	/* No query tells this limit, so programs search for it. */
	if (cap->max_inline_data > MANA_MAX_INLINE_BYTES)
		return verbs_refuse_probe(ibv, EINVAL,
					  "create QP: max_inline_data is %u; ask for %u at most",
					  cap->max_inline_data, MANA_MAX_INLINE_BYTES);
	return 0;
}

static int check_attr(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr)
{
	bool raw = attr->qp_type == IBV_QPT_RAW_PACKET;
	uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
			 (raw ? IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH :
				IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);

	if (!raw && attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UC &&
	    attr->qp_type != IBV_QPT_UD)
		return verbs_refuse_probe(ibv, EOPNOTSUPP,
					  "create QP: type %d is not RC, UC, UD or raw packet",
					  attr->qp_type);
	if (!raw && to_context(ibv)->attr.orig_attr.vendor_part_id == MANA_PART_ETHERNET)
		return verbs_refuse_probe(
			ibv, EOPNOTSUPP,
			"create QP: this device has raw packet QPs only; choose the adapter's other device, which ibv_devices lists");
	if ((attr->comp_mask & ~known) || attr->create_flags)
		return verbs_refuse_probe(ibv, EOPNOTSUPP,
					  "create QP: unsupported comp_mask or flags");
	if (attr->send_ops_flags & ~mana_send_ops(attr->qp_type, attr->qp_type == IBV_QPT_RC))
		return verbs_refuse_probe(ibv, EOPNOTSUPP, "create QP: unsupported send_ops_flags");
	if (!attr->pd || attr->pd->context != ibv || (attr->srq && attr->srq->context != ibv))
		return verbs_refuse(ibv, EINVAL, "create QP: its PD or SRQ is not of this context");
	if (raw && attr->srq)
		return verbs_refuse(ibv, EINVAL, "create raw QP: it has no SRQ");
	if (raw)
		return mana_raw_check_attr(ibv, attr);
	if (!attr->send_cq || attr->send_cq->context != ibv || !attr->recv_cq ||
	    attr->recv_cq->context != ibv)
		return verbs_refuse(ibv, EINVAL, "create QP: it needs two CQs of this context");
	return grant(ibv, attr);
}

static const struct mana_qp_ops *kind_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_RAW_PACKET)
		return &mana_raw_ops;
	return type == IBV_QPT_UD ? &mana_ud_ops : &mana_rc_ops;
}

static struct mana_qp *qp_alloc(struct mana_context *ctx, const struct ibv_qp_init_attr_ex *attr)
{
	const struct mana_qp_ops *ops = kind_of(attr->qp_type);
	struct mana_qp *qp = mana_zalloc_aligned(ops->size_bytes);

	if (!qp)
		return NULL;
	qp->ibv = (struct ibv_qp){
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
	qp->ops = ops;
	qp->ctx = ctx;
	qp->cap = attr->cap;
	qp->forced_flags = attr->sq_sig_all ? IBV_SEND_SIGNALED : 0;
	store_relaxed(&qp->slow_path, ops->post_send ? MANA_QP_OWN_POSTS : 0);
	mana_pd_hold(to_pd(attr->pd));
	return qp;
}

static void qp_free(struct mana_qp *qp)
{
	qp->ops->release(qp);
	mana_pd_release(to_pd(qp->ibv.pd));
	free(qp);
}

/* Counts the QP among its CQs' users, with a @sign of 1, or no longer, with -1. */
static void count_on_cqs(struct mana_qp *qp, int sign)
{
	/* An RSS QP has none. */
	if (!qp->ibv.send_cq)
		return;
	mana_send_cq(qp)->users += sign;
	mana_recv_cq(qp)->users += sign;
}

/* Needs the control lock. */
static int build(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	int err = attr->srq && mana_qp_is_rc_or_uc(qp) ? mana_srq_join(to_rc_qp(&qp->ibv)) : 0;

	if (!err)
		err = qp->ops->create(qp, attr);
	if (err)
		return err;
	LIST_INSERT_HEAD(&qp->ctx->all_qps, qp, link);
	count_on_cqs(qp, 1);
	return 0;
}

static void explain_failure_to_create(struct mana_qp *qp, int err)
{
	struct ibv_context *ibv = qp->ibv.context;

	mana_explain_memlock(ibv, err);
	if (!mana_qp_is_raw(qp) && !mana_has_rdma(qp->ctx))
		verbs_refuse_probe(
			ibv, err,
			"create QP: this kernel has raw packet QPs only; use Linux 6.12 or later");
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

	mana_control_lock(ctx);
	err = build(qp, attr);
	mana_control_unlock_and_run_deferred(ctx);
	if (err) {
		explain_failure_to_create(qp, err);
		qp_free(qp);
		errno = err;
		return NULL;
	}
	verbs_forget_probe();
	*granted = qp->cap;
	return &qp->ibv;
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

int mana_destroy_qp(struct ibv_qp *ibv)
{
	struct mana_qp *qp = to_qp(ibv);
	struct mana_context *ctx = qp->ctx;
	int err;

	mana_control_lock(ctx);
	err = qp->ops->destroy(qp);
	if (!err) {
		LIST_REMOVE(qp, link);
		count_on_cqs(qp, -1);
		mana_events_recall(ctx, ibv, &qp->async_events);
	}
	mana_control_unlock_and_run_deferred(ctx);
	if (err)
		return verbs_refuse(ibv->context, err, "destroy QP %u: the kernel refused",
				    ibv->qp_num);

	mana_events_await(&ibv->mutex, &ibv->cond, &ibv->events_completed, qp->async_events);
	qp_free(qp);
	return 0;
}

/* Says why a move to RTR has failed with @err, if we can tell. Call it after a success too. */
static void explain_move_to_rtr(struct mana_qp *qp, int err)
{
	/* Once the firmware has connected any QP, Guest RDMA is known to be on. */
	static atomic_bool has_connected;
	struct ibv_qp *ibv = &qp->ibv;

	if (!mana_qp_is_rc_or_uc(qp))
		return;
	if (!err)
		has_connected = true;
	/* The owner of a hidden QP tries other ways, and says so itself if none works. */
	if (mana_send_cq(qp)->visible)
		return;
	/* A QP on an SRQ pins its receive buffers now. */
	mana_explain_memlock(ibv->context, err);
	if (err == EPROTO && !has_connected)
		verbs_notice(
			ibv->context,
			"the firmware refused to connect a QP; the NIC may lack Guest RDMA, or have too many connections. mana-check looks for the cause");
}

int mana_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	struct mana_qp *qp = to_qp(ibv);
	int err;

	mana_control_lock(qp->ctx);
	err = qp->ops->modify(qp, attr, mask);
	if (!err) {
		mana_waker_note_address(mana_send_cq(qp), attr, mask);
		mana_waker_note_address(mana_recv_cq(qp), attr, mask);
	}
	mana_control_unlock_and_run_deferred(qp->ctx);
	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RTR)
		explain_move_to_rtr(qp, err);
	if (err)
		errno = err;
	return err;
}

int mana_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct mana_qp *qp = to_qp(ibv);

	mana_control_lock(qp->ctx);
	/* Programs older than rate_limit have no room for it. */
	memcpy(attr, &qp->attr, offsetof(struct ibv_qp_attr, rate_limit));
	attr->qp_state = attr->cur_qp_state = qp->ops->query_state(qp);
	mana_control_unlock_and_run_deferred(qp->ctx);
	if (mask & IBV_QP_RATE_LIMIT)
		attr->rate_limit = 0;
	attr->cap = qp->cap;
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = ibv->qp_context,
		.send_cq = ibv->send_cq,
		.recv_cq = ibv->recv_cq,
		.srq = ibv->srq,
		.cap = qp->cap,
		.qp_type = ibv->qp_type,
		.sq_sig_all = !!qp->forced_flags,
	};
	return 0;
}
