// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The direct verbs. Each first makes sure that its object is ours, and not another provider's. */
#include "core/core.h"
#include "cq/room.h"
#include "mana.h"
#include "qp/data/rc.h"
#include "raw/raw.h"
#include "soft/srq/srq.h"

static int not_ours(void)
{
	errno = EOPNOTSUPP;
	return EOPNOTSUPP;
}

exported int manadv_set_context_attr(struct ibv_context *ibv, enum manadv_set_ctx_attr_type type,
				     void *attr)
{
	const struct manadv_ctx_allocators *allocators = attr;

	if (!mana_is_our_context(ibv))
		return not_ours();
	if (verbs_is_inherited(&to_context(ibv)->fork_guard))
		return verbs_refuse_inherited();
	if (type != MANADV_CTX_ATTR_BUF_ALLOCATORS)
		return verbs_refuse(ibv, EOPNOTSUPP, "set context attribute: unknown type %d",
				    type);
	if (!allocators || !allocators->alloc != !allocators->free)
		return verbs_refuse(ibv, EINVAL, "set allocators: give both functions, or neither");
	mana_control_lock(to_context(ibv));
	to_context(ibv)->allocators = *allocators;
	mana_control_unlock_and_run_deferred(to_context(ibv));
	return 0;
}

static int describe_qp(struct ibv_qp *ibv, struct manadv_qp *out)
{
	struct mana_qp *qp = to_qp(ibv);
	struct mana_raw_qp *raw = to_raw_qp(qp);

	if (!mana_is_our_context(ibv->context))
		return not_ours();
	if (!mana_qp_is_raw(qp) || !raw->ring.data)
		return verbs_refuse(ibv->context, EINVAL, "init object: not a raw transmit QP");
	*out = (struct manadv_qp){
		.sq_buf = raw->ring.data,
		.sq_count = qp->cap.max_send_wr,
		.sq_size = raw->ring_bytes,
		.sq_id = raw->sq_id,
		.tx_vp_offset = raw->tx_vp_offset,
		.db_page = qp->ctx->doorbells,
	};
	return 0;
}

static int describe_cq(struct ibv_cq *ibv, struct manadv_cq *out)
{
	struct mana_cq *cq = to_cq(ibv);
	const struct mana_kernel_cq *kernel;
	bool ethernet;
	int err;

	if (!mana_is_our_context(ibv->context))
		return not_ours();
	mana_control_lock(cq->ctx);
	ethernet = mana_cq_is_ethernet(cq) || (cq->ethernet.entries && !cq->users) ||
		   cq->ctx->attr.orig_attr.vendor_part_id == MANA_PART_ETHERNET;
	err = ethernet ? mana_cq_make_ethernet(cq) : mana_cq_make_first_ring(cq);
	kernel = ethernet ? &cq->ethernet : &cq->first.kernel;
	if (!err)
		*out = (struct manadv_cq){ .buf = kernel->buf.data,
					   .count = kernel->entries,
					   .cq_id = kernel->id };
	mana_control_unlock_and_run_deferred(cq->ctx);
	return err ? verbs_refuse(ibv->context, err, "init object: no ring for the CQ") : 0;
}

static int describe_wq(struct ibv_wq *ibv, struct manadv_rwq *out)
{
	struct mana_wq *wq = to_wq(ibv);

	if (!mana_is_our_context(ibv->context))
		return not_ours();
	*out = (struct manadv_rwq){
		.buf = wq->buf.data,
		.count = wq->max_wr,
		.size = wq->ring_bytes,
		.wq_id = wq->id,
		.db_page = to_context(ibv->context)->doorbells,
	};
	return 0;
}

static int describe_pd(struct ibv_pd *ibv, struct manadv_pd *out)
{
	if (!mana_is_our_context(ibv->context))
		return not_ours();
	if (!(to_context(ibv->context)->features & MANA_IB_UCNTX_ALLOC_PDN_SUPPORT))
		return verbs_refuse(ibv->context, EOPNOTSUPP,
				    "init object: this kernel does not tell PD numbers");
	out->pdn = to_pd(ibv)->base->number;
	return 0;
}

/* Before rdma-core 65 the struct had no pd, so a pair is touched only if its bit is set. */
exported int manadv_init_obj(struct manadv_obj *obj, uint64_t types)
{
	int err = 0;

	if (types & ~(uint64_t)(MANADV_OBJ_QP | MANADV_OBJ_CQ | MANADV_OBJ_RWQ | MANADV_OBJ_PD))
		return errno = EINVAL;
	if (types & MANADV_OBJ_QP)
		err = describe_qp(obj->qp.in, obj->qp.out);
	if (!err && (types & MANADV_OBJ_CQ))
		err = describe_cq(obj->cq.in, obj->cq.out);
	if (!err && (types & MANADV_OBJ_RWQ))
		err = describe_wq(obj->rwq.in, obj->rwq.out);
	if (!err && (types & MANADV_OBJ_PD))
		err = describe_pd(obj->pd.in, obj->pd.out);
	return err;
}

exported struct ibv_pd *manadv_alloc_pd(struct ibv_context *ibv, uint32_t flags)
{
	if (!mana_is_our_context(ibv)) {
		not_ours();
		return NULL;
	}
	if (verbs_is_inherited(&to_context(ibv)->fork_guard)) {
		verbs_refuse_inherited();
		return NULL;
	}
	if (flags & ~MANADV_PD_FLAGS_SHORT_PDN)
		return verbs_refuse_null(ibv, EINVAL, "alloc PD: unknown flags %#x", flags);
	return mana_alloc_pd_flags(ibv, flags ? MANA_IB_PD_SHORT_PDN : 0);
}

exported int manadv_query_context(struct ibv_context *ibv, struct manadv_context *attr)
{
	const uint64_t known = MANA_IB_UCNTX_ALLOC_PDN_SUPPORT | MANA_IB_UCNTX_RC_EXT_SUPPORT |
			       MANA_IB_UCNTX_RC_SQ_POW2_SUPPORT;
	struct mana_context *ctx;
	bool fast_registration;

	if (!mana_is_our_context(ibv))
		return not_ours();
	if (attr->comp_mask)
		return verbs_refuse(ibv, EINVAL, "query context: unknown comp_mask");
	ctx = to_context(ibv);
	fast_registration = ctx->attr.orig_attr.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS;
	*attr = (struct manadv_context){
		.kernel_features = (ctx->features & known) |
				   (fast_registration ? MANADV_KERNEL_FAST_REGISTRATION : 0),
		.wqe_format =
			mana_prefers_extended_wqes(ctx) ? MANADV_WQE_EXTENDED : MANADV_WQE_LEGACY,
		.max_send_sge = GDMA_MAX_SEND_SGE,
		.max_inline_data = MANA_MAX_INLINE_BYTES,
		.srq_depth = to_soft(ctx)->srq_config.fixed_depth ?: MANA_SRQ_BUSY_DEPTH,
		.srq_min_bytes = to_soft(ctx)->srq_config.padded_bytes,
		.srq_max_bytes = to_soft(ctx)->srq_config.max_bytes,
	};
	return 0;
}

exported int manadv_qp_wqe_format(struct ibv_qp *ibv)
{
	if (!mana_is_our_context(ibv->context)) {
		not_ours();
		return -1;
	}
	return mana_qp_is_rc_or_uc(to_qp(ibv)) && to_rc_qp(ibv)->sq.extended ? MANADV_WQE_EXTENDED :
									       MANADV_WQE_LEGACY;
}
