// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. Only software UD sends with one, so the kernel never hears of them. */
#include "core/ah.h"

#include <stdlib.h>

/* Returns what is wrong with an address, or NULL. */
const char *mana_address_problem(struct mana_context *ctx, const struct ibv_ah_attr *attr)
{
	if (!attr->port_num || attr->port_num > ctx->attr.orig_attr.phys_port_cnt)
		return "the address names no port of this device";
	if (!attr->is_global)
		return "RoCE needs a GRH: set is_global and a GID index";
	return NULL;
}

struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	const char *problem = mana_address_problem(to_context(pd->context), attr);
	static const union ibv_gid unused;
	union ibv_gid gid;
	struct mana_ah *ah;

	if (problem)
		return verbs_refuse_null(pd->context, EINVAL, "create AH: %s", problem);
	if (ibv_query_gid(pd->context, attr->port_num, attr->grh.sgid_index, &gid) ||
	    !memcmp(gid.raw, unused.raw, sizeof(gid.raw)))
		return verbs_refuse_null(pd->context, EINVAL, "create AH: there is no GID %u",
					 attr->grh.sgid_index);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return verbs_refuse_null(pd->context, ENOMEM, "create AH");
	ah->sgid = gid;
	ah->dgid = attr->grh.dgid;
	ah->port = attr->port_num;
	ah->hop_limit = attr->grh.hop_limit;
	ah->traffic_class = attr->grh.traffic_class;
	mana_pd_hold(to_pd(pd));
	return &ah->ibv;
}

int mana_destroy_ah(struct ibv_ah *ah)
{
	mana_pd_release(to_pd(ah->pd));
	free(to_ah(ah));
	return 0;
}
