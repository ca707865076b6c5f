// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_query_device(): the kernel's answer, with what software adds. */
#include "mana.h"

#include "soft/srq/srq.h"

static void add_software_features(struct mana_context *ctx, struct ibv_device_attr *attr)
{
	attr->max_cqe = MANA_MAX_CQE;
	/* The kernel's flag is about its own QPs. Only our extended ones can invalidate. */
	if (!mana_prefers_extended_wqes(ctx))
		attr->device_cap_flags &= ~IBV_DEVICE_MEM_MGT_EXTENSIONS;
	if (!mana_has_rdma(ctx))
		return;
	attr->device_cap_flags |= IBV_DEVICE_SRQ_RESIZE;
	attr->max_srq = attr->max_qp;
	attr->max_srq_wr = MANA_MAX_SRQ_WR;
	attr->max_srq_sge = GDMA_MAX_RECV_SGE;
}

int mana_query_device_ex(struct ibv_context *ibv, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_bytes)
{
	struct mana_context *ctx = to_context(ibv);
	struct ibv_device_attr_ex ours = ctx->attr;

	if ((input && input->comp_mask) || attr_bytes < sizeof(ours.orig_attr))
		return verbs_refuse(ibv, EINVAL, "query device: unknown input, or a short buffer");
	add_software_features(ctx, &ours.orig_attr);
	ours.device_cap_flags_ex &= ~(uint64_t)UINT32_MAX;
	ours.device_cap_flags_ex |= ours.orig_attr.device_cap_flags;

	memset(attr, 0, attr_bytes);
	memcpy(attr, &ours, MIN(attr_bytes, sizeof(ours)));
	return 0;
}
