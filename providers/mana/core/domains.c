// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection, parent and thread domains. */
#include "core/core.h"

#include <stdlib.h>

#include "libibverbs/newer_flags.h"

#include "core/mr.h"
#include "core/pool.h"

/* The last is only a permission, of which we make no use. */
#define PARENT_DOMAIN_MASK                                                                         \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT |         \
	 VERBS_PARENT_DOMAIN_ALLOW_UNPROTECTED)

static struct mana_td *to_td(struct ibv_td *ibv)
{
	return container_of(ibv, struct mana_td, ibv);
}

struct ibv_pd *mana_alloc_pd_flags(struct ibv_context *ibv, uint32_t mask)
{
	struct mana_context *ctx = to_context(ibv);
	struct ib_uverbs_alloc_pd req = { 0 };
	struct ib_uverbs_alloc_pd_resp resp = { 0 };
	struct mana_abi_pd_req driver_req = { .mask = mask };
	struct mana_abi_pd_resp driver_resp = { 0 };
	struct mana_pd *pd;
	int err;

	if (mask && !(ctx->features & MANA_IB_UCNTX_ALLOC_PDN_SUPPORT))
		return verbs_refuse_null(ibv, EOPNOTSUPP, "alloc PD: this kernel has no short PDs");
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return verbs_refuse_null(ibv, ENOMEM, "alloc PD");

	err = uverbs_cmd(&ctx->kernel, IB_USER_VERBS_CMD_ALLOC_PD, .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp),
			 .driver_request = { &driver_req, mask ? sizeof(driver_req) : 0 },
			 .driver_response = UVERBS_SPAN(driver_resp));
	if (err) {
		free(pd);
		return verbs_refuse_null(ibv, err, "alloc PD: the kernel refused");
	}
	pd->ibv = (struct ibv_pd){ .context = ibv, .handle = resp.pd_handle };
	pd->base = pd;
	pd->number = driver_resp.pdn;
	return &pd->ibv;
}

struct ibv_pd *mana_alloc_pd(struct ibv_context *ibv)
{
	return mana_alloc_pd_flags(ibv, 0);
}

struct ibv_pd *mana_alloc_parent_domain(struct ibv_context *ibv,
					struct ibv_parent_domain_init_attr *attr)
{
	bool allocators = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	bool pd_context = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
	struct mana_pd *pd;

	if (attr->comp_mask & ~PARENT_DOMAIN_MASK)
		return verbs_refuse_null(ibv, EINVAL, "alloc parent domain: unknown comp_mask");
	if (!attr->pd || attr->pd->context != ibv || (attr->td && attr->td->context != ibv))
		return verbs_refuse_null(ibv, EINVAL,
					 "alloc parent domain: needs domains of this context");
	if (allocators && (!attr->alloc || !attr->free))
		return verbs_refuse_null(ibv, EINVAL, "alloc parent domain: needs alloc and free");
	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return verbs_refuse_null(ibv, ENOMEM, "alloc parent domain");

	pd->ibv = *attr->pd;
	pd->base = to_pd(attr->pd)->base;
	pd->parent = (struct ibv_parent_domain_init_attr){
		.td = attr->td,
		.alloc = allocators ? attr->alloc : NULL,
		.free = allocators ? attr->free : NULL,
		.pd_context = pd_context ? attr->pd_context : NULL,
	};
	mana_pd_hold(pd->base);
	if (attr->td)
		to_td(attr->td)->users++;
	return &pd->ibv;
}

int mana_dealloc_pd(struct ibv_pd *ibv)
{
	struct mana_pd *pd = to_pd(ibv);
	int err;

	mana_pool_trim(pd);
	if (pd->users)
		return verbs_refuse(ibv->context, EBUSY, "dealloc PD: objects still use it");
	if (pd->base != pd) {
		mana_pd_release(pd->base);
		if (pd->parent.td)
			to_td(pd->parent.td)->users--;
	} else {
		err = mana_mr_reap_abandoned(pd);
		if (!err)
			err = uverbs_release(&to_context(ibv->context)->kernel,
					     IB_USER_VERBS_CMD_DEALLOC_PD, ibv->handle);
		if (err)
			return verbs_refuse(ibv->context, err, "dealloc PD: the kernel refused");
	}
	free(pd);
	return 0;
}

struct ibv_td *mana_alloc_td(struct ibv_context *ibv, struct ibv_td_init_attr *attr)
{
	struct mana_td *td;

	if (attr->comp_mask)
		return verbs_refuse_null(ibv, EINVAL, "alloc TD: unknown comp_mask");
	td = calloc(1, sizeof(*td));
	if (!td)
		return verbs_refuse_null(ibv, ENOMEM, "alloc TD");
	td->ibv.context = ibv;
	return &td->ibv;
}

int mana_dealloc_td(struct ibv_td *ibv)
{
	if (to_td(ibv)->users)
		return verbs_refuse(ibv->context, EBUSY, "dealloc TD: a parent domain uses it");
	free(to_td(ibv));
	return 0;
}
