// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks a request for a CQ, and puts the CQ together. */
#include "mana.h"

#include "core/memlock.h"
#include "qp/data/data.h"
#include "soft/ud/ud.h"
#include "soft/waker.h"

#define SUPPORTED_WC_FLAGS IBV_WC_STANDARD_FLAGS

static const struct mana_cq_ops cq_ops = {
	.raise_event = mana_waker_raise_event,
	.release = mana_waker_release,
	.fetch = mana_ud_feeds_fetch,
	.armed = mana_ud_feeds_armed,
};

static int check_attr(struct ibv_context *ibv, const struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_device_attr_ex device;

	mana_query_device_ex(ibv, NULL, &device, sizeof(device));
	if ((int)attr->cqe < 1)
		return verbs_refuse(ibv, EINVAL, "create CQ: cqe %d is below 1", (int)attr->cqe);
	if (attr->cqe > (uint32_t)device.orig_attr.max_cqe)
		return verbs_refuse_limit(ibv, EINVAL, "create CQ: cqe is %u; ask for %d at most",
					  attr->cqe, device.orig_attr.max_cqe);
	if (attr->comp_vector >= (uint32_t)ibv->num_comp_vectors)
		return verbs_refuse(ibv, EINVAL, "create CQ: vector %d is not below %d",
				    (int)attr->comp_vector, ibv->num_comp_vectors);
	if (attr->channel && attr->channel->context != ibv)
		return verbs_refuse(ibv, EINVAL, "create CQ: the channel is not of this context");
	if (attr->comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return verbs_refuse(ibv, EINVAL, "create CQ: unknown comp_mask");
	if (attr->wc_flags & ~(uint64_t)SUPPORTED_WC_FLAGS)
		return verbs_refuse_probe(ibv, EOPNOTSUPP,
					  "create CQ: CQEs have only the standard fields");
	if (attr->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		return verbs_refuse_probe(ibv, EOPNOTSUPP,
					  "create CQ: SINGLE_THREADED is the only flag");
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || attr->parent_domain->context != ibv ||
	     to_pd(attr->parent_domain)->base == to_pd(attr->parent_domain)))
		return verbs_refuse(ibv, EINVAL,
				    "create CQ: that is no parent domain of this context");
	return 0;
}

struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *ibv, struct ibv_cq_init_attr_ex *given)
{
	/* A caller with an older header has no room for the fields that it does not name. */
	struct ibv_cq_init_attr_ex attr = { 0 };
	struct mana_cq *cq;

	memcpy(&attr, given, offsetof(struct ibv_cq_init_attr_ex, flags));
	if (given->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS)
		attr.flags = given->flags;
	if (given->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		attr.parent_domain = given->parent_domain;
	if (check_attr(ibv, &attr))
		return NULL;
	cq = mana_soft_cq_create(to_context(ibv), &attr, &cq_ops, NULL);
	if (!cq) {
		mana_explain_memlock(ibv, errno);
		return NULL;
	}
	verbs_forget_probe();
	mana_cq_offer_ex(cq);
	return &cq->ex;
}

struct ibv_cq *mana_create_cq(struct ibv_context *ibv, int cqe, struct ibv_comp_channel *channel,
			      int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = cqe, .channel = channel, .comp_vector = vector };

	return ibv_cq_ex_to_cq(mana_create_cq_ex(ibv, &attr));
}
