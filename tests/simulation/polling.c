// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls the CQs and sleeps on them, and tells the reference of each completion. */
#include <infiniband/drain.h>

#include "tests/simulation/world.h"

#define MAX_POLL 6

struct watched_cq *watched_as(const struct ibv_cq *cq)
{
	FOR_EACH_CQ(watched)
		if (watched->cq == cq)
			return watched;
	abort();
}

/*
 * Completions that the adapter makes come in the order of their arrival, whatever their QP. Those
 * of the SRQ's WRs are in order among themselves.
 */
static void check_overtaking(const struct watched_cq *watched, const struct ibv_wc *wc,
			     const struct request *send)
{
	bool of_srq = party_number_of(wc->wr_id) == SRQ_NUMBER;

	if (!send || is_ud(party_numbered(wc->qp_num)) || watched->may_reorder)
		return;
	FOR_EACH_PARTY(other)
		if (other->end->recv_cq == watched->cq && uses_srq(other) == of_srq)
			check_order(other, send);
}

static void report(const struct watched_cq *watched, const struct ibv_wc *wc)
{
	struct party *party = party_numbered(wc->qp_num);
	const struct request *send;

	if (party_number_of(wc->wr_id) == party->number) {
		send = note_completion(party, wc);
		if (uses_srq(party->peer))
			srq_note_send_completion(party->peer, wc);
	} else if (uses_srq(party)) {
		send = srq_note_completion(party, wc);
	} else {
		stop("WR %#" PRIx64 " has the wrong QP number", wc->wr_id);
	}
	check_overtaking(watched, wc, send);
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
		report(watched, wc);
		world.completions++;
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

void arm(struct watched_cq *watched)
{
	trace("CQ %td: arm\n", watched - world.cqs);
	assert_ok(ibv_req_notify_cq(watched->cq, 0));
	await_provider();
}

bool wake(struct watched_cq *watched)
{
	if (world.removed || (watched->asleep && take_cq_events(watched->cq->channel)))
		watched->asleep = false;
	return !watched->asleep;
}

void check_sleeper(struct watched_cq *watched)
{
	bool wire_may_be_full = world.delays || (world.hazards & SCRAMBLED);

	if (wake(watched) || !poll_once(watched))
		return;
	/* The event for a completion that software made has to queue behind the wire's packets. */
	if (wire_may_be_full)
		pass_time(NS_PER_MS);
	if (!wire_may_be_full || !wake(watched))
		stop("CQ %td had a completion but no event", watched - world.cqs);
}

/*
 * Real time decides which thread reads a datagram, and so at which poll it completes. So the
 * program takes all that the CQ has, and the run goes on alike however many polls that took.
 */
void take_datagrams(struct watched_cq *watched)
{
	uint64_t random_state = world.random_state, before;

	await_datagrams();
	pass_time(0);
	check_sleeper(watched);
	for (int empty = 0; empty < 2; empty = before == world.completions ? empty + 1 : 0) {
		before = world.completions;
		poll_dry(watched);
		await_datagrams();
	}
	world.random_state = random_state;
}

void fall_asleep(struct watched_cq *watched)
{
	pass_time(0);
	take_cq_events(watched->cq->channel);
	arm(watched);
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
