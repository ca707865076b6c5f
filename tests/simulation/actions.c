// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the simulated program does: random steps, and then an orderly end. */
#include "tests/simulation/world.h"

#include <inttypes.h>

#define MAX_POLL 6
#define MAX_ROUNDS 2000

static struct party *any_party(void)
{
	return &world.parties[random_below(world.party_count)];
}

static void report(const struct ibv_wc *wc)
{
	FOR_EACH_PARTY(party) {
		if (party->end->qp->qp_num != wc->qp_num)
			continue;
		if (party_number_of(wc->wr_id) == party->number)
			note_completion(party, wc);
		else if (uses_srq(party))
			note_srq_completion(&world.srq, party, wc);
		else
			break;
		return;
	}
	stop("WR %#" PRIx64 " has the wrong QP number", wc->wr_id);
}

static int poll_once(struct watched_cq *watched)
{
	int room = 1 + random_below(MAX_POLL);
	struct ibv_wc wcs[MAX_POLL];
	int count = one_in(2) ? ibv_poll_cq(watched->cq, room, wcs) :
				poll_extended((struct ibv_cq_ex *)watched->cq, room, wcs);

	require(count >= 0 && count <= room);
	await_provider();
	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		trace("CQ %td: %#" PRIx64 " %s (%#x)\n", watched - world.cqs, wc->wr_id,
		      ibv_wc_status_str(wc->status), wc->vendor_err);
		report(wc);
		world.digest = world.digest * 1000003 + (wc->wr_id << 8 | wc->status);
	}
	return count;
}

static bool poll_dry(struct watched_cq *watched)
{
	bool any = false;

	while (poll_once(watched))
		any = true;
	return any;
}

/* Returns whether the program is awake. */
static bool wake(struct watched_cq *watched)
{
	if (world.removed || (watched->asleep && take_cq_events(watched->cq->channel)))
		watched->asleep = false;
	return !watched->asleep;
}

static void fall_asleep(struct watched_cq *watched)
{
	trace("CQ %td: arm\n", watched - world.cqs);
	pass_time(0);
	take_cq_events(watched->cq->channel);
	assert_ok(ibv_req_notify_cq(watched->cq, 0));
	await_provider();
	poll_dry(watched);
	watched->asleep = true;
}

static void attend_to_a_cq(void)
{
	struct watched_cq *watched = &world.cqs[random_below(world.cq_count)];

	if (watched->asleep)
		pass_time(0);
	if (!wake(watched)) {
		if (poll_once(watched))
			stop("CQ %td had a completion but no event", watched - world.cqs);
	} else if (one_in(6)) {
		fall_asleep(watched);
	} else if (one_in(10)) {
		trace("CQ %td: arm, and go on\n", watched - world.cqs);
		assert_ok(ibv_req_notify_cq(watched->cq, 0));
	} else {
		poll_once(watched);
	}
}

static void stop_party(struct party *party)
{
	trace("QP %u: to ERR\n", party->number);
	move(party->end, IBV_QPS_ERR);
	add_hazard(party, STOPPED);
	party->in_err = true;
}

static bool query(struct party *party)
{
	bool in_err = state_of(party->end) == IBV_QPS_ERR;

	trace("QP %u: is in %s\n", party->number, in_err ? "ERR" : "RTS");
	note_state(party, in_err);
	return in_err;
}

/* The QP must go on as though nothing had been asked. */
static void meet_a_refusal(struct party *party)
{
	uint32_t which = random_below(3);
	int error;

	if (query(party))
		return;
	trace("QP %u: command %u is refused\n", party->number, which);
	mana_sim_fail_command(1, EPROTO);
	error = which ? try_move(party->end, which == 1 ? IBV_QPS_RESET : IBV_QPS_ERR) :
			ibv_destroy_qp(party->end->qp);
	assert_int_equal(error, EPROTO);
}

static void remove_device(void)
{
	trace("the device is removed\n");
	world.removed = true;
	mana_sim_remove_device();
	FOR_EACH_PARTY(party) {
		WAIT_UNTIL(state_of(party->end) == IBV_QPS_ERR);
		add_hazard(party, STOPPED);
		party->in_err = true;
	}
	/* It comes after the provider has seen to every QP. */
	for (struct ibv_async_event event = {}; event.event_type != IBV_EVENT_DEVICE_FATAL;) {
		event = next_async_event();
		ibv_ack_async_event(&event);
	}
}

static void disturb(struct party *party)
{
	bool new_qps = one_in(3);

	if (party->in_err || one_in(8)) {
		trace("QP %u and its peer: %s\n", party->number, new_qps ? "destroy" : "reset");
		renew_connection(party, new_qps);
	} else if (one_in(4)) {
		stop_party(party);
	} else if (one_in(3)) {
		meet_a_refusal(party);
	} else if (one_in(150)) {
		remove_device();
	}
}

static void pass_to_next_timer(void)
{
	uint64_t ns;

	pass_time(0);
	ns = mana_sim_advance(0);
	if (ns != UINT64_MAX)
		pass_time(ns);
}

static void let_time_pass(void)
{
	uint64_t ns = one_in(3) ? 0 : 1ULL << (8 + random_below(11));

	if (one_in(8)) {
		trace("time passes to the next timer\n");
		pass_to_next_timer();
	} else {
		trace("%" PRIu64 " ns pass\n", ns);
		pass_time(ns);
	}
}

void act_at_random(void)
{
	uint32_t draw = random_below(100);

	if (draw < 22) {
		post_random_sends(any_party());
	} else if (draw < 34) {
		post_random_receives(any_party());
	} else if (draw < 73) {
		attend_to_a_cq();
	} else if (draw < 75) {
		query(any_party());
	} else if (draw < 97) {
		let_time_pass();
	} else {
		disturb(any_party());
	}
	await_provider();
}

/* Takes what the CQs have, and moves on to the adapter's next timer. */
static void serve_cqs(bool by_events)
{
	pass_time(0);
	for (struct watched_cq *watched = world.cqs; watched < world.cqs + world.cq_count;
	     watched++) {
		if (by_events && !world.removed) {
			if (wake(watched))
				fall_asleep(watched);
		} else {
			poll_dry(watched);
			watched->asleep = false;
		}
	}
	pass_to_next_timer();
}

static bool awaits_a_receive(struct party *party)
{
	return party->end->attr.type == IBV_QPT_RC && !party->peer->in_err &&
	       unmatched_message(party);
}

static bool is_busy(struct party *party)
{
	/* What an SRQ holds for a sound QP must come out too. */
	return outstanding(&party->sends) ||
	       (awaits_a_receive(party) && !(party->hazards & ~SCRAMBLED));
}

/* With receives to land in, every send must end by itself, well or badly. */
static void finish_sends(bool by_events)
{
	bool marked[MAX_PARTIES] = {};

	for (int round = 0, busy = 1; busy; round++) {
		if (round == MAX_ROUNDS)
			stop("a send queue is stuck");
		serve_cqs(by_events);
		busy = 0;
		FOR_EACH_PARTY(party) {
			marked[party->number] = marked[party->number] || post_marker(party);
			if (awaits_a_receive(party))
				post_roomy_receive(party->peer);
			busy += !marked[party->number] || is_busy(party);
		}
	}
}

void wind_down(void)
{
	bool by_events = one_in(2);

	trace("winding down%s\n", by_events ? ", by events" : "");
	set_faults("%s", world.quirks);
	finish_sends(by_events);
	FOR_EACH_PARTY(party) {
		if (!world.removed)
			stop_party(party);
		post_roomy_receive(party);
	}
	for (int round = 0; round < 3; round++)
		serve_cqs(by_events);
	FOR_EACH_PARTY(party)
		check_aftermath(party);
	note_reset(&world.srq);
	check_aftermath(&world.srq);
}
