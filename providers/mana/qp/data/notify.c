// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms CQs. */
#include "qp/data/data.h"

#include "cq/source.h"

int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct mana_cq *cq = to_cq(ibv);

	if (mana_cq_is_ethernet(cq))
		return verbs_refuse(ibv->context, EOPNOTSUPP,
				    "arm CQ: raw packet queues are driven through manadv");

	mana_lock(&cq->lock);
	mana_cq_arm(cq, solicited_only);
	for (struct mana_cq_ring *ring = &cq->first; ring; ring = mana_cq_ring_after(ring))
		if (!mana_cq_ring_is_empty(ring) && !ring->for_handler)
			mana_unread_index(ring);
	mana_unlock(&cq->lock);
	/*
	 * Whoever sets this flag looks afterwards whether the CQ is armed, so either we see the
	 * flag or they see the arm. The source lock, which guards both, orders the two.
	 */
	if (unlikely(load_relaxed(&cq->slow_path) & MANA_CQ_FEEDS))
		cq->ops->armed(cq);
	mana_run_deferred(cq->ctx);
	return 0;
}
