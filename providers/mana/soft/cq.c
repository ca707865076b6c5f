// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Allocates a CQ together with what the features in software keep for it. */
#include "soft/context.h"

#include <stdlib.h>

struct mana_cq *mana_soft_cq_create(struct mana_context *ctx,
				    const struct ibv_cq_init_attr_ex *attr,
				    const struct mana_cq_ops *ops, struct mana_cq *visible)
{
	struct mana_soft_cq *cq = mana_zalloc_aligned(sizeof(*cq));
	int err;

	if (!cq)
		return verbs_refuse_null(to_ibv_context(ctx), ENOMEM, "create CQ");
	cq->feeds.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	TAILQ_INIT(&cq->feeds.qps);
	err = mana_cq_init(&cq->core, ctx, attr, ops, visible);
	if (!err)
		return &cq->core;
	free(cq);
	errno = err;
	return NULL;
}
