// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the simulated program does, one random step at a time. */
#include "tests/simulation/world.h"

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
		if (poll_once(watched))
			stop("CQ %td had a completion but no event", watched - world.cqs);
	} else if (one_in(6)) {
		fall_asleep(watched);
	} else if (one_in(10)) {
		trace("CQ %td: arm, and go on\n", watched - world.cqs);
		assert_ok(ibv_req_notify_cq(watched->cq, 0));
	} else if (one_in(50)) {
		resize(watched);
	} else {
		poll_once(watched);
	}
}

void stop_party(struct party *party)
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

	/* A query takes an SRQ's messages in, and one of those may fail the QP just afterwards. */
	state_of(party->end);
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
		add_hazard(party, STOPPED);
		party->in_err = true;
	}
	/* The event comes after the provider has seen to every QP. The clock must wait for it. */
	for (take_async_events(); !world.removal_reported; take_async_events())
		sched_yield();
}

static void disturb(struct party *party)
{
	bool new_qps = one_in(3);

	if (one_in(party->in_err ? 4 : 9)) {
		drain_party(party);
	} else if (party->in_err || one_in(8)) {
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

static void tend_the_srq(void)
{
	struct ibv_srq_attr attr = { .srq_limit =
					     random_below(world.srq.end->cap.max_recv_wr + 1) };

	if (one_in(2)) {
		trace("the SRQ's limit is %u\n", attr.srq_limit);
		take_async_events();
		assert_ok(ibv_modify_srq(world.srq.end->attr.srq, &attr, IBV_SRQ_LIMIT));
		srq_note_limit(attr.srq_limit);
	} else if (!outstanding(&world.srq.receives) || (world.careless && one_in(4))) {
		trace("the SRQ's MR is replaced\n");
		renew_srq_key();
	}
}

void act_at_random(void)
{
	uint32_t draw = random_below(100);

	if (draw < 22) {
		post_random_sends(any_sender());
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
