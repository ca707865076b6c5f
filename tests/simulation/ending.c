// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ends a run. Given receives, everything that was posted has to finish. */
#include "tests/simulation/world.h"

static bool is_ignored(const struct ibv_cq *cq)
{
	return watched_as(cq)->ignored;
}

static bool awaits_a_receive(struct party *party)
{
	return is_reliable(party) && !party->peer->in_err && unmatched_message(party);
}

static void supply_receives(void)
{
	refill_if_low();
	FOR_EACH_PARTY(party)
		if (awaits_a_receive(party) &&
		    !(uses_srq(party->peer) && world.server == ON_LIMIT_EVENT))
			post_roomy_receive(party->peer);
}

static bool is_due(const struct party *party, const struct request *send)
{
	return loses_nothing(party) &&
	       (is_reliable(party) || send->has_wr || !takes_a_receive(send));
}

/* Whether the program, which ignores some CQs, can tell that a send is not over. */
static bool is_seen_unfinished(const struct party *party, const struct request *send)
{
	if (!is_ignored(party->end->send_cq))
		return send->signalled;
	if (takes_a_receive(send) && !is_ignored(party->peer->end->recv_cq))
		return !send->received;
	return is_visible(send) && !has_arrived(send);
}

static bool has_unfinished_sends(const struct party *party)
{
	/* The program cannot refill an SRQ without knowing what has completed. */
	if (is_ignored(party->peer->end->recv_cq) && !srq_has_wrs_for_all())
		return false;
	FOR_EACH_REQUEST(send, &party->sends, party->sends.finished)
	if (is_due(party, send) && is_seen_unfinished(party, send))
		return true;
	return false;
}

void await_unpolled_sends(struct party *party, bool by_events)
{
	struct wait wait = {};

	while (has_unfinished_sends(party)) {
		supply_receives();
		wait_on(&wait, is_ignored(party->end->send_cq) ?
				       "a send waits for a poll of its CQ" :
				       "a send is stuck while some CQs are not polled");
		serve_cqs(by_events);
	}
}

static void finish_sends_unpolled(bool by_events)
{
	while (world.unpolled_receives && world.server != ON_LIMIT_EVENT &&
	       post_roomy_receive(&world.srq))
		;
	FOR_EACH_PARTY(party)
		await_unpolled_sends(party, by_events);
}

static bool has_undelivered_messages(struct party *party)
{
	FOR_EACH_REQUEST(send, &party->sends, party->sends.matched)
	if (takes_a_receive(send) && is_due(party, send))
		return true;
	return false;
}

/* Every send must end by itself, well or badly. Returns what is amiss so far, if anything. */
static const char *what_is_left(bool marked[MAX_PARTIES])
{
	const char *left = NULL;

	FOR_EACH_PARTY(party) {
		marked[party->number] = marked[party->number] || post_marker(party);
		if (!marked[party->number] || outstanding(&party->sends))
			left = "a send queue is stuck";
		else if (!left && has_undelivered_messages(party))
			left = is_reliable(party) ? "a message is never delivered" :
						    "a message was dropped though it had a receive";
	}
	return left;
}

static void finish_sends(bool by_events)
{
	bool marked[MAX_PARTIES] = {};
	struct wait wait = {};
	const char *left;

	while ((left = what_is_left(marked))) {
		supply_receives();
		wait_on(&wait, left);
		serve_cqs(by_events);
	}
}

void wind_down(void)
{
	bool by_events = one_in(2);

	trace("winding down%s\n", by_events ? ", by events" : "");
	set_faults("%s", world.quirks);
	if (world.unpolled_sends || world.unpolled_receives)
		finish_sends_unpolled(by_events);
	FOR_EACH_CQ(watched)
		watched->ignored = false;
	finish_sends(by_events);
	FOR_EACH_PARTY(party) {
		if (!world.removed)
			stop_party(party);
		if (!uses_srq(party))
			post_roomy_receive(party);
	}
	for (int round = 0; round < 3; round++) {
		serve_cqs(by_events);
		pass_time(NS_PER_MS);
	}
	FOR_EACH_PARTY(party)
		check_aftermath(party);
	if (world.srq.end)
		close_all_members(by_events);
}
