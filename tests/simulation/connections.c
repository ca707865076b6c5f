// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Draws pairs of QPs, and connects them. */
#include "tests/simulation/world.h"
#include "tests/ud/fixture.h"

/* More than most CQs have room for. */
#define DEEP_RECEIVES 520

static uint32_t random_psn(void)
{
	return one_in(2) ? (1 << 24) - 1 - random_below(40) : random_below(1 << 24);
}

static void make_qp(struct party *party, const struct end_attr *attr)
{
	party->end = make_end(attr);
	party->end->mr = register_rooms(party, attr->pd);
	party->qp_num = party->end->qp->qp_num;
	FOR_EACH_CQ(watched)
		if (watched->cq == attr->send_cq || watched->cq == attr->recv_cq)
			watched->may_reorder |= watched->has_grown;
}

static void start_party(struct party *party)
{
	struct ibv_qp_attr attr;
	int mask;

	party->end->peer = party->peer->end;
	if (is_ud(party)) {
		bring_ud_up(party->end);
	} else {
		bring_up(party->end, IBV_QPS_RTR);
		mask = transition_attr(party->end, IBV_QPS_RTS, &attr);
		attr.rnr_retry = party->rnr_retry;
		assert_ok(ibv_modify_qp(party->end->qp, &attr, mask));
	}
	if (uses_srq(party))
		srq_note_new_life(party);
}

static struct ibv_cq *any_polled_cq(void)
{
	return world.cqs[random_below(world.polled_cq_count)].cq;
}

/* The first connection's first QP is always on the SRQ, if there is one. */
static bool joins_srq(const struct party *party)
{
	if (!world.srq.end || !party->number)
		return world.srq.end;
	return !world.lone_member && (party->number % 2 ? one_in(6) : !one_in(6));
}

static void add_party(struct party *party, struct end_attr attr)
{
	bool is_finite = party->rnr_retry != RETRY_FOREVER;

	attr.send_wr = 1 + random_below(one_in(4) ? 64 : 16);
	attr.recv_wr = one_in(4) ? DEEP_RECEIVES : 1 + random_below(16);
	attr.send_sge = 1 + random_below(one_in(3) ? MAX_SEND_SGE : 3);
	/* A queue that can take all of the SRQ's WRs in one burst, or a few more. */
	if (world.srq.end && one_in(2))
		attr.send_wr = world.srq.end->cap.max_recv_wr + (one_in(4) ? random_below(8) : 0);
	/* A queue with no room to spare for the further messages of a long WR. */
	if (world.long_mr && one_in(2)) {
		attr.send_wr = 8;
		attr.send_sge = MAX_SEND_SGE;
	}
	attr.recv_sge = 1 + random_below(one_in(3) ? MAX_RECV_SGE : 3);
	attr.inline_bytes = one_in(2) ? random_below(MAX_INLINE_BYTES + 1) : 0;
	attr.signal_all = one_in(5);
	attr.psn = random_psn();
	attr.srq = joins_srq(party) ? world.srq.end->attr.srq : NULL;
	attr.slow_rnr = attr.srq && one_in(is_finite ? 2 : 4);
	attr.send_cq = world.unpolled_sends && one_in(2) ? world.unpolled_sends : any_polled_cq();
	attr.recv_cq =
		attr.srq && world.unpolled_receives ? world.unpolled_receives : any_polled_cq();
	make_qp(party, &attr);
	if (attr.srq)
		srq_add_member(party);
	trace("QP %u: type %d%s, rnr_retry %u%s, %u sends on CQ %td, %u receives on CQ %td\n",
	      party->number, attr.type, attr.srq ? " on the SRQ" : "", party->rnr_retry,
	      attr.slow_rnr ? ", slow" : "", party->end->cap.max_send_wr,
	      watched_as(attr.send_cq) - world.cqs, party->end->cap.max_recv_wr,
	      watched_as(attr.recv_cq) - world.cqs);
}

static enum ibv_qp_type random_type(void)
{
	if (world.has_datagrams && one_in(2))
		return IBV_QPT_UD;
	return one_in(4) ? IBV_QPT_UC : IBV_QPT_RC;
}

static uint8_t random_rnr_retry(void)
{
	if (!one_in(world.srq.end ? 2 : 6))
		return RETRY_FOREVER;
	return one_in(2) ? 0 : random_below(RETRY_FOREVER);
}

void add_connection(void)
{
	struct party *pair = &world.parties[world.party_count];
	struct end_attr attr = { .buffer_bytes = 1, .pd = world.pd };
	uint8_t rnr_retry = random_rnr_retry();

	attr.type = random_type();
	attr.mtu = world.long_mr ? IBV_MTU_4096 : IBV_MTU_256 + random_below(3);
	attr.impatient = one_in(10);
	if (attr.type == IBV_QPT_UD && !world.ah)
		world.ah = make_ah();
	for (int i = 0; i < 2; i++) {
		pair[i].number = world.party_count + i;
		pair[i].peer = &pair[!i];
		pair[i].rnr_retry = rnr_retry;
		/* The adapter carries no datagrams. */
		pair[i].hazards = attr.type == IBV_QPT_UD ? 0 : world.hazards;
		add_party(&pair[i], attr);
	}
	world.party_count += 2;
	start_party(&pair[0]);
	start_party(&pair[1]);
}

void renew_connection(struct party *party, bool new_qps)
{
	struct party *pair[] = { party, party->peer };

	trace("QP %u and its peer: %s\n", party->number, new_qps ? "destroy" : "reset");
	take_async_events();
	FOR_EACH(each, pair) {
		if (new_qps)
			destroy((*each)->end->qp);
		else
			move((*each)->end, IBV_QPS_RESET);
	}
	/* Whatever is unread by now is about the connection that has ended. */
	take_async_events();
	FOR_EACH(each, pair)
		if (uses_srq(*each))
			srq_note_reset(*each);
	FOR_EACH(each, pair)
		note_reset(*each);
	/* The PSNs may be the same again, so the old packets must be off the wire first. */
	pass_time(NS_PER_MS);
	FOR_EACH(each, pair) {
		if (one_in(2))
			(*each)->end->attr.psn = random_psn();
		if (new_qps)
			make_qp(*each, &(*each)->end->attr);
	}
	FOR_EACH(each, pair)
		start_party(*each);
}
