// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Empties a narrow ring, for a poll, a flush or the context's thread. */
#include "qp/data/relay.h"

/* Whether the device had used up its receives, though the application has posted more. */
static bool ran_out(struct mana_cq_relay *relay, uint32_t spare_before)
{
	struct mana_rq *rq = &relay->qp->rq;

	return relay->spare_receives - spare_before == relay->capacity &&
	       rq->rung != load_acquire(&rq->posted);
}

void mana_relay_run(struct mana_cq_relay *relay)
{
	uint32_t spare_before;

	if (mana_cq_relay_is_empty(relay))
		return;
	mana_lock(&relay->lock);
	spare_before = relay->spare_receives;
	mana_cq_relay_copy(relay);
	if (relay->holds_back) {
		if (unlikely(ran_out(relay, spare_before)))
			mana_defer(relay->qp->ctx, &relay->report_full);
		mana_rq_release(relay);
	}
	mana_unlock(&relay->lock);
}
