// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How the simulated program keeps its SRQ. */
#include "tests/simulation/world.h"

#define BYSTANDERS 64

static uint32_t max_wr(void)
{
	return world.srq.end->cap.max_recv_wr;
}

static void set_limit(uint32_t limit)
{
	struct ibv_srq_attr attr = { .srq_limit = limit };

	trace("the SRQ's limit is %u\n", limit);
	take_async_events();
	assert_ok(ibv_modify_srq(world.srq.end->attr.srq, &attr, IBV_SRQ_LIMIT));
	srq_note_limit(limit);
}

/* Posts as many WRs as have completed. */
static void top_up(void)
{
	while (outstanding(&world.srq.receives) < max_wr() && post_roomy_receive(&world.srq))
		;
}

/* Connections that came first and stay silent. The parties are then late QPs. */
static void add_bystanders(void)
{
	struct end_attr attr = { .send_wr = 1, .buffer_bytes = 1, .srq = world.srq.end->attr.srq };

	trace("%d idle QPs are on the SRQ\n", BYSTANDERS);
	attr.send_cq = attr.recv_cq = world.bystanders_cq = make_cq(1000, NULL);
	for (int i = 0; i < BYSTANDERS; i++) {
		struct end *end = make_end(&attr);

		connect_ends(end, end);
	}
	srq_note_bystanders();
}

void add_srq(bool ample)
{
	static const uint32_t depths[] = { 3, 32, MAX_SRQ_WRS };
	uint32_t wanted = 1 + random_below(depths[random_below(COUNT_OF(depths))]);
	struct end *end = own(calloc(1, sizeof(*end)));
	struct ibv_srq_attr granted;

	if (world.calm && one_in(3))
		wanted = MAX_SRQ_WRS - random_below(MAX_SRQ_WRS / 2);
	world.srq.end = end;
	world.srq.peer = &world.srq;
	world.srq.number = SRQ_NUMBER;
	end->attr.type = IBV_QPT_RC;
	end->attr.srq = make_srq(wanted, 1 + random_below(4));
	end->mr = register_rooms(&world.srq, dut.pd);
	assert_ok(ibv_query_srq(end->attr.srq, &granted));
	end->cap = (struct ibv_qp_cap){ .max_recv_wr = granted.max_wr,
					.max_recv_sge = granted.max_sge };
	world.lone_member = one_in(4);
	world.server = world.calm && one_in(2) ? BEFORE_SENDS : random_below(3);
	world.srq_is_low = true;
	trace("an SRQ of %u WRs, server %d, %s memory\n", max_wr(), world.server,
	      ample ? "ample" : "scarce");
	srq_begin(&world.srq, ample);
	if (!world.lone_member && world.calm && max_wr() > 32 && !one_in(4))
		add_bystanders();
	/* A small WR for a greeting, and larger ones once it has connected. */
	if (one_in(8))
		post_short_receive(&world.srq);
}

/* Deregisters the MR of the SRQ's WRs, and registers the same memory again. */
static void renew_key(void)
{
	trace("the SRQ's MR is replaced\n");
	destroy(world.srq.end->mr);
	srq_note_deregistration();
	world.srq.end->mr = register_rooms(&world.srq, dut.pd);
}

void tend_the_srq(void)
{
	if (world.server != ON_LIMIT_EVENT && one_in(2))
		set_limit(random_below(max_wr() + 1));
	else if (!outstanding(&world.srq.receives) || (world.careless && one_in(4)))
		renew_key();
}

/* The party's peer is about to send. */
void expect_messages(struct party *party)
{
	if (uses_srq(party) && world.server == BEFORE_SENDS)
		top_up();
}

void refill_if_low(void)
{
	if (world.server != ON_LIMIT_EVENT || world.removed)
		return;
	take_async_events();
	if (!world.srq_is_low)
		return;
	FOR_EACH_PARTY(party)
		if (uses_srq(party))
			poll_dry(watched_as(party->end->recv_cq));
	top_up();
	set_limit(1 + random_below(max_wr()));
	world.srq_is_low = false;
}
