// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the simulated program does, one random step at a time. */
#include "tests/simulation/world.h"
#include "tests/ud/fixture.h"

#include <sched.h>

static struct party *any_party(void)
{
	return &world.parties[random_below(world.party_count)];
}

/* Where there is an SRQ, most of the traffic goes to it. */
static struct party *any_sender(void)
{
	struct party *party = any_party();

	for (int tries = 0; world.srq.end && tries < 3 && !uses_srq(party->peer); tries++)
		party = any_party();
	return party;
}

static void attend_to_a_cq(void)
{
	struct watched_cq *watched = &world.cqs[random_below(world.cq_count)];

	if (watched->ignored)
		return;
	if (watched->asleep)
		pass_time(0);
	if (!wake(watched)) {
		check_sleeper(watched);
	} else if (one_in(6)) {
		fall_asleep(watched);
	} else if (one_in(10)) {
		arm(watched);
	} else if (one_in(50)) {
		resize(watched);
	} else {
		poll_once(watched);
	}
}

static bool query(struct party *party)
{
	enum ibv_qp_state state = state_of(party->end);

	trace("QP %u: is in state %d\n", party->number, state);
	note_state(party, state);
	if (state == IBV_QPS_SQE && !outstanding(&party->sends)) {
		move_ud(party->end, IBV_QPS_RTS);
		note_recovery(party);
	}
	return state == IBV_QPS_ERR;
}

/* The QP must go on as though nothing had been asked. */
static void meet_a_refusal(struct party *party)
{
	uint32_t which = random_below(3);
	int error;

	/* A query takes an SRQ's messages in, and one of those may fail the QP just afterwards. */
	state_of(party->end);
	if (query(party) || is_ud(party))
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
		add_hazard(party, STOPPED);
		party->in_err = true;
	}
	/* The event comes after the provider has seen to every QP. The clock must wait for it. */
	for (take_async_events(); !world.removal_reported; take_async_events())
		sched_yield();
}

static void disturb(struct party *party)
{
	if (party->end->send_cq == world.unpolled_sends && !one_in(4))
		await_unpolled_sends(party, false);
	if (uses_srq(party) && one_in(party->in_err ? 3 : 6))
		close_member(party);
	else if (one_in(party->in_err ? 4 : 9))
		drain_party(party);
	else if (party->in_err || one_in(8))
		renew_connection(party, one_in(3));
	else if (one_in(4))
		stop_party(party);
	else if (one_in(3))
		meet_a_refusal(party);
	else if (one_in(150))
		remove_device();
	else if (world.party_count < MAX_PARTIES && one_in(4) && has_room_for_a_connection())
		add_connection();
}

static void send_something(struct party *party)
{
	expect_messages(party->peer);
	if (one_in(world.server == BEFORE_SENDS ? 5 : 12))
		post_burst(party);
	else
		post_random_sends(party);
}

static void let_time_pass(void)
{
	uint64_t ns = one_in(3) ? 0 : 1ULL << (8 + random_below(11));

	/* Now and then, long enough for the provider's timers. */
	if (one_in(100))
		ns = NS_PER_MS << random_below(7);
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

	if (world.srq.end && one_in(8))
		refill_if_low();
	if (draw < 22) {
		send_something(any_sender());
	} else if (draw < 34) {
		post_random_receives(any_sender()->peer);
	} else if (draw < 69) {
		attend_to_a_cq();
	} else if (draw < 71) {
		take_async_events();
	} else if (draw < 73) {
		if (world.srq.end)
			tend_the_srq();
	} else if (draw < 75) {
		query(any_party());
	} else if (draw < 97) {
		let_time_pass();
	} else {
		disturb(any_party());
	}
	await_provider();
	take_notices();
}
