// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the simulated program ends a connection by a drain, and how it ends the whole run. */
#include <infiniband/drain.h>

#include "tests/simulation/world.h"

#define MAX_ROUNDS 2000
/* Enough for the longest RNR wait, and then for an unpolled SRQ to take in a queue of messages. */
#define UNPOLLED_PATIENCE_NS (1500 * NS_PER_MS)

static void heed_every_cq(void)
{
	FOR_EACH_CQ(watched)
		watched->ignored = false;
}

void drain_party(struct party *party)
{
	struct ibv_drain_attr attr = {};
	/* Without new WRs, the SRQ has to discard in the end. That takes a simulated second. */
	bool refills = !one_in(8);

	trace("QP %u: drain\n", party->number);
	heed_every_cq();
	take_async_events();
	add_hazard(party, STOPPED);
	party->in_err = true;
	if (party->membership.last_wqe_reached)
		attr.flags = IBV_DRAIN_LAST_WQE_SEEN;
	world.drain = ibv_drain_begin(party->end->qp, IBV_DRAIN_SQ | IBV_DRAIN_RQ, &attr);
	require(world.drain);

	for (int round = 0; ibv_drain_status(world.drain) == EINPROGRESS; round++) {
		if (round == MAX_ROUNDS)
			stop("the drain of QP %u is stuck", party->number);
		if (round > 1 && refills && uses_srq(party))
			post_roomy_receive(party);
		else if (round > 1)
			pass_time(100 * NS_PER_MS);
		take_async_events();
		serve_cqs(false);
	}
	assert_ok(ibv_drain_status(world.drain));
	ibv_drain_end(world.drain);
	world.drain = NULL;
	world.drains++;
	note_drained(party);
	if (uses_srq(party))
		srq_note_drained(party);
}

static bool is_sound(const struct party *party)
{
	return !(party->hazards & ~SCRAMBLED);
}

static bool awaits_a_completion(const struct queue *sends)
{
	for (uint32_t index = sends->finished; index < sends->posted; index++)
		if (sends->requests[index].signalled)
			return true;
	return false;
}

static bool any_sender_awaits_the_srq(void)
{
	FOR_EACH_PARTY(party)
		if (uses_srq(party->peer) && is_sound(party) && awaits_a_completion(&party->sends))
			return true;
	return false;
}

/* While the SRQ has WRs for them, sends to it must complete though its CQ is never polled. */
static void finish_sends_to_unpolled_srq(bool by_events)
{
	uint64_t deadline_ns = world.now_ns + UNPOLLED_PATIENCE_NS;

	while (post_roomy_receive(&world.srq))
		;
	while (srq_has_wrs_for_all() && any_sender_awaits_the_srq()) {
		if (world.now_ns > deadline_ns)
			stop("an SRQ that nobody polls takes no messages in");
		serve_cqs(by_events);
		pass_to_next_timer();
		pass_time(NS_PER_MS / 10);
	}
}

static bool awaits_a_receive(struct party *party)
{
	return party->end->attr.type == IBV_QPT_RC && !party->peer->in_err &&
	       unmatched_message(party);
}

static bool is_busy(struct party *party)
{
	/* What an SRQ holds for a sound QP must come out too. */
	return outstanding(&party->sends) || (awaits_a_receive(party) && is_sound(party));
}

/* With receives to land in, every send must end by itself, well or badly. */
static void finish_sends(bool by_events)
{
	bool marked[MAX_PARTIES] = {};

	for (int round = 0, busy = 1; busy; round++) {
		if (round == MAX_ROUNDS)
			stop("a send queue is stuck");
		serve_cqs(by_events);
		pass_to_next_timer();
		busy = 0;
		FOR_EACH_PARTY(party) {
			marked[party->number] = marked[party->number] || post_marker(party);
			if (awaits_a_receive(party))
				post_roomy_receive(party->peer);
			busy += !marked[party->number] || is_busy(party);
		}
	}
}

static bool any_member_awaits_its_last_wqe(void)
{
	FOR_EACH_PARTY(party)
		if (uses_srq(party) && !party->membership.last_wqe_reached)
			return true;
	return false;
}

/* Every QP has failed. Each on the SRQ must deliver what it holds, or say that it could not. */
static void close_members(bool by_events)
{
	bool refills = !one_in(3);

	take_async_events();
	for (int round = 0; any_member_awaits_its_last_wqe(); round++) {
		if (round == MAX_ROUNDS)
			stop("a QP on the SRQ never reaches its last WQE");
		if (!refills || !post_roomy_receive(&world.srq))
			pass_time(100 * NS_PER_MS);
		serve_cqs(by_events);
		take_async_events();
	}
	serve_cqs(false);
	/* Nothing may come for these. */
	post_roomy_receive(&world.srq);
	pass_time(100 * NS_PER_MS);
	serve_cqs(false);
	take_async_events();
	srq_check_aftermath();
}

void wind_down(void)
{
	bool by_events = one_in(2);

	trace("winding down%s\n", by_events ? ", by events" : "");
	set_faults("%s", world.quirks);
	if (world.cqs[world.cq_count - 1].ignored)
		finish_sends_to_unpolled_srq(by_events);
	heed_every_cq();
	finish_sends(by_events);
	FOR_EACH_PARTY(party) {
		if (!world.removed)
			stop_party(party);
		if (!uses_srq(party))
			post_roomy_receive(party);
	}
	for (int round = 0; round < 3; round++) {
		serve_cqs(by_events);
		pass_to_next_timer();
	}
	FOR_EACH_PARTY(party)
		check_aftermath(party);
	if (world.srq.end)
		close_members(by_events);
}
