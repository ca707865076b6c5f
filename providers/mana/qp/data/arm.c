// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms CQs. */
#include "qp/data/arm.h"

#include "cq/feed.h"
#include "cq/source.h"
#include "qp/data/relay.h"
#include "qp/data/unread.h"

int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	struct mana_cq *cq = to_cq(ibv);

	if (mana_cq_is_ethernet(cq))
		return verbs_refuse(ibv->context, EOPNOTSUPP,
				    "arm CQ: raw packet queues are driven through manadv");

	mana_lock(&cq->lock);
	mana_cq_arm(cq, solicited_only);
	if (load_acquire(&cq->slow_path) & MANA_CQ_RELAY)
		mana_relay_run(cq->first.relay);
	for (struct mana_cq_ring *ring = &cq->first; ring; ring = mana_cq_ring_after(ring))
		if (!mana_cq_ring_is_empty(ring) && !ring->for_handler)
			mana_unread_index(ring);
	mana_unlock(&cq->lock);
	mana_cq_tell_feeds_armed(cq);
	mana_run_deferred(cq->ctx);
	return 0;
}
