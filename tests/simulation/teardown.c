// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ways in which the simulated program stops a QP and takes what is left of its work. */
#include <infiniband/drain.h>

#include "tests/simulation/world.h"

/* A second, and the steps of two clocks. */
#define LAST_WQE_WITHIN_NS (1200 * NS_PER_MS)

static const struct request *last_to_arrive(const struct queue *sends)
{
	const struct request *last = NULL;

	FOR_EACH_REQUEST(send, sends, sends->finished)
	if (has_arrived(send))
		last = send;
	return last;
}

/* Now and then, waits for the ACKs of what has arrived. It does not poll for them. */
static void prepare_to_stop(struct party *party)
{
	const struct request *last = last_to_arrive(&party->sends);

	if (last && is_reliable(party) && !(party->hazards & LOSSY) && !one_in(4)) {
		/* An ACK may queue behind a few windows of the responses to a long READ. */
		pass_time((world.long_mr ? 20 : 2) * LONGEST_DELAY_US * NS_PER_US);
		/* An adapter that answers with a NAK leaves its last packet in doubt. */
		if (is_sound(party))
			note_acknowledged(party,
					  index_of(last->id) + !strstr(world.quirks, "nak-cqes"));
	}
	add_hazard(party, STOPPED);
	party->in_err = true;
}

void stop_party(struct party *party)
{
	prepare_to_stop(party);
	trace("QP %u: to ERR\n", party->number);
	move(party->end, IBV_QPS_ERR);
}

static void poll_both_cqs(const struct party *party)
{
	poll_dry(watched_as(party->end->send_cq));
	poll_dry(watched_as(party->end->recv_cq));
}

void drain_party(struct party *party)
{
	struct ibv_drain_attr attr = {};
	bool refills = uses_srq(party) && !one_in(8);
	struct wait wait = {};

	prepare_to_stop(party);
	trace("QP %u: drain\n", party->number);
	take_async_events();
	if (party->membership.last_wqe_at)
		attr.flags = IBV_DRAIN_LAST_WQE_SEEN;
	world.drain = ibv_drain_begin(party->end->qp, IBV_DRAIN_SQ | IBV_DRAIN_RQ, &attr);
	require(world.drain);

	while (ibv_drain_status(world.drain) == EINPROGRESS) {
		wait_on(&wait, "a drain is stuck");
		if (refills && wait.idle_ns > NS_PER_MS / 20)
			post_roomy_receive(party);
		take_async_events();
		serve_cqs(false);
		poll_both_cqs(party);
	}
	assert_ok(ibv_drain_status(world.drain));
	ibv_drain_end(world.drain);
	world.drain = NULL;
	world.teardowns++;
	note_drained(party);
	if (uses_srq(party))
		srq_note_drained(party);
}

/* The program does nothing else meanwhile, so the SRQ gets no WRs. */
static void await_last_wqe(const struct party *member, uint64_t stopped_ns)
{
	struct wait wait = {};

	for (take_async_events(); !member->membership.last_wqe_at; take_async_events()) {
		if (world.now_ns - stopped_ns > LAST_WQE_WITHIN_NS)
			stop("QP %u is late in reaching its last WQE", member->number);
		wait_on(&wait, "");
	}
}

/* Polls the members' CQs until all are empty, posting a WR for each one that completes. */
static void poll_and_repost(void)
{
	const struct queue *wrs = &world.srq.receives;
	uint32_t replaced = wrs->finished;

	do {
		for (; replaced < wrs->finished; replaced++)
			post_roomy_receive(&world.srq);
		if (!outstanding(wrs))
			post_roomy_receive(&world.srq);
		FOR_EACH_PARTY(party)
			if (uses_srq(party))
				poll_dry(watched_as(party->end->recv_cq));
	} while (replaced < wrs->finished);
}

void close_member(struct party *member)
{
	/* The specification has it wait for the event. Many programs do not. */
	bool waits = !one_in(3);

	stop_party(member);
	if (waits) {
		await_last_wqe(member, world.now_ns);
		poll_and_repost();
		require(member->membership.closed);
	} else {
		poll_both_cqs(member);
	}
	/* What the client has been told shows whether a message was lost. */
	poll_dry(watched_as(member->peer->end->send_cq));
	world.teardowns++;
	renew_connection(member, true);
}

void close_all_members(bool by_events)
{
	uint64_t stopped_ns = world.now_ns;

	if (one_in(2))
		poll_and_repost();
	FOR_EACH_PARTY(party)
		if (uses_srq(party))
			await_last_wqe(party, stopped_ns);
	/* A sleeper must be woken for a message that gets its WR this late. */
	serve_cqs(by_events);
	post_roomy_receive(&world.srq);
	serve_cqs(by_events);
	FOR_EACH_CQ(watched)
		check_sleeper(watched);
	poll_and_repost();
	/* Nothing may come for the WRs that are left. */
	pass_time(100 * NS_PER_MS);
	serve_cqs(false);
	take_async_events();
	srq_check_aftermath();
}
