// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows. The kernel makes them, but no public source shows the WQE that binds one. */
#include "core/core.h"
#include "core/pd.h"

#include <stdlib.h>

struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ib_uverbs_alloc_mw req = { .pd_handle = pd->handle, .mw_type = type };
	struct ib_uverbs_alloc_mw_resp resp = { 0 };
	struct ibv_mw *mw;
	int err;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return verbs_refuse_null(pd->context, EINVAL, "alloc MW: unknown type %d", type);
	mw = malloc(sizeof(*mw));
	if (!mw)
		return verbs_refuse_null(pd->context, ENOMEM, "alloc MW");
	err = uverbs_cmd(&to_context(pd->context)->kernel, IB_USER_VERBS_CMD_ALLOC_MW,
			 .request = UVERBS_SPAN(req), .response = UVERBS_SPAN(resp));
	if (err) {
		free(mw);
		return verbs_refuse_null(pd->context, err, "alloc MW: the kernel refused");
	}
	*mw = (struct ibv_mw){
		.context = pd->context,
		.pd = pd,
		.rkey = resp.rkey,
		.handle = resp.mw_handle,
		.type = type,
	};
	mana_pd_hold(to_pd(pd));
	return mw;
}

int mana_dealloc_mw(struct ibv_mw *mw)
{
	int err = uverbs_release(&to_context(mw->context)->kernel, IB_USER_VERBS_CMD_DEALLOC_MW,
				 mw->handle);

	if (err)
		return verbs_refuse(mw->context, err, "dealloc MW: the kernel refused");
	mana_pd_release(to_pd(mw->pd));
	free(mw);
	return 0;
}
