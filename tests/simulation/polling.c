// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls the CQs and sleeps on them, and tells the reference of each completion. */
#include <infiniband/drain.h>

#include "tests/simulation/world.h"

#define MAX_POLL 6

static void report(const struct ibv_wc *wc)
{
	FOR_EACH_PARTY(party) {
		if (party->qp_num != wc->qp_num)
			continue;
		if (party_number_of(wc->wr_id) == party->number) {
			note_completion(party, wc);
			if (uses_srq(party->peer))
				srq_note_send_completion(party->peer, wc);
		} else if (uses_srq(party)) {
			srq_note_completion(party, wc);
		} else {
			break;
		}
		return;
	}
	stop("WR %#" PRIx64 " has the wrong QP number", wc->wr_id);
}

int poll_once(struct watched_cq *watched)
{
	int room = 1 + random_below(MAX_POLL);
	struct ibv_wc wcs[MAX_POLL];
	int count = one_in(2) ? ibv_poll_cq(watched->cq, room, wcs) :
				poll_extended((struct ibv_cq_ex *)watched->cq, room, wcs);

	require(count >= 0 && count <= room);
	await_provider();
	take_notices();
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		if (world.drain && ibv_drain_is_marker(wc))
			continue;
		trace("CQ %td: %#" PRIx64 " %s (%#x), QP number %u\n", watched - world.cqs,
		      wc->wr_id, ibv_wc_status_str(wc->status), wc->vendor_err, wc->qp_num);
		report(wc);
		world.digest = world.digest * 1000003 + (wc->wr_id << 8 | wc->status);
	}
	if (!count && world.srq.end)
		srq_note_empty_cq(watched->cq);
	if (world.drain)
		ibv_drain_feed_cq(world.drain, watched->cq, wcs, count);
	return count;
}

void poll_dry(struct watched_cq *watched)
{
	while (poll_once(watched))
		;
}

bool wake(struct watched_cq *watched)
{
	if (world.removed || (watched->asleep && take_cq_events(watched->cq->channel)))
		watched->asleep = false;
	return !watched->asleep;
}

void fall_asleep(struct watched_cq *watched)
{
	trace("CQ %td: arm\n", watched - world.cqs);
	pass_time(0);
	take_cq_events(watched->cq->channel);
	assert_ok(ibv_req_notify_cq(watched->cq, 0));
	await_provider();
	poll_dry(watched);
	watched->asleep = true;
}

void serve_cqs(bool by_events)
{
	pass_time(0);
	FOR_EACH_CQ(watched) {
		if (watched->ignored)
			continue;
		if (by_events && !world.removed) {
			if (wake(watched))
				fall_asleep(watched);
		} else {
			poll_dry(watched);
			watched->asleep = false;
		}
	}
}
