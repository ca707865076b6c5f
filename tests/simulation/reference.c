// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges posts and completions by the rules of the verbs. */
#include "tests/simulation/reference.h"

#include "tests/ud/fixture.h"

#define ID_RECEIVE (1 << 15)
#define ID_PARTY_SHIFT 16

/* The waits that an end asks for after an RNR NAK. */
#define RNR_WAIT_NS (160 * NS_PER_US)
#define SLOW_RNR_WAIT_NS (655 * NS_PER_MS)

uint64_t request_id(const struct party *party, const struct queue *queue, uint32_t index)
{
	return party->number << ID_PARTY_SHIFT | (queue == &party->receives ? ID_RECEIVE : 0) |
	       index;
}

unsigned int party_number_of(uint64_t id)
{
	return id >> ID_PARTY_SHIFT;
}

uint32_t index_of(uint64_t id)
{
	return id % ID_RECEIVE;
}

bool is_reliable(const struct party *party)
{
	return party->end->attr.type == IBV_QPT_RC;
}

bool is_ud(const struct party *party)
{
	return party->end->attr.type == IBV_QPT_UD;
}

static bool overflows(const struct request *send, const struct request *receive)
{
	return send && receive && !is_write(send) && send->bytes > receive->bytes;
}

bool uses_srq(const struct party *party)
{
	return party->end->attr.srq;
}

struct request *unmatched_message(struct party *sender)
{
	struct queue *sends = &sender->sends;

	for (; sends->matched < sends->posted; sends->matched++)
		if (takes_a_receive(&sends->requests[sends->matched]))
			return &sends->requests[sends->matched];
	return NULL;
}

uint32_t outstanding(const struct queue *queue)
{
	return queue->posted - queue->finished;
}

void add_hazard(struct party *party, enum hazard hazard)
{
	party->hazards |= hazard;
	party->peer->hazards |= hazard;
}

bool is_sound(const struct party *party)
{
	return !(party->hazards & ~SCRAMBLED);
}

bool loses_nothing(const struct party *party)
{
	return is_reliable(party) ? is_sound(party) : !party->hazards;
}

static bool may_arrive_twice(const struct party *party)
{
	return !is_reliable(party) && (party->hazards & SCRAMBLED);
}

uint32_t receives_needed(const struct party *sender)
{
	const struct queue *sends = &sender->sends;
	bool twice = may_arrive_twice(sender);
	uint32_t count = 0;

	FOR_EACH_REQUEST(send, sends, twice ? sends->first : sends->matched)
	count += takes_a_receive(send);
	return twice ? 2 * count : count;
}

void set_has_wr(struct party *sender, struct request *send, bool has_wr)
{
	send->has_wr = has_wr && takes_a_receive(send);
	if (!has_wr && takes_a_receive(send) && is_reliable(sender) &&
	    sender->rnr_retry != RETRY_FOREVER)
		add_hazard(sender, STARVED);
}

/* On RC the nth message meets the nth receive. */
static void pair_up(struct party *sender)
{
	struct queue *receives = &sender->peer->receives;
	struct request *send;

	while (receives->matched < receives->posted && (send = unmatched_message(sender))) {
		sender->sends.matched++;
		send->match = &receives->requests[receives->matched++];
		send->match->match = send;
		if (overflows(send, send->match))
			add_hazard(sender, MISUSED);
	}
}

/*
 * The WRs that the provider cannot have let go of: the oldest signalled one and all after it. On
 * UD, where a send is over at once, only the signalled ones.
 */
static uint32_t certainly_held(const struct party *party, const struct queue *queue)
{
	uint32_t count = 0;

	FOR_EACH_REQUEST(request, queue, queue->finished)
	count += request->signalled || (count && !is_ud(party));
	return count;
}

static void note_send(struct party *party, struct request *send)
{
	send->posted_ns = simulated_ns();
	send->acknowledged = is_ud(party) && !party->hazards;
	if (send->forwards)
		send->forwards->is_forwarded = true;
	if (uses_srq(party->peer))
		return;
	if (is_reliable(party))
		set_has_wr(party, send, send->match);
	else
		set_has_wr(party, send,
			   receives_needed(party) <= outstanding(&party->peer->receives));
}

void note_post(struct party *party, struct queue *queue, uint32_t offered, uint32_t taken,
	       int error)
{
	bool sending = queue == &party->sends;
	uint32_t depth = sending ? party->end->cap.max_send_wr : party->end->cap.max_recv_wr;
	const struct request *first = &queue->requests[queue->posted];

	rule(first, !error || error == ENOMEM, "was refused");
	rule(first, !error || outstanding(queue) + offered > depth,
	     "found no room where there was");
	for (; taken; taken--) {
		struct request *request = &queue->requests[queue->posted++];

		request->posted_at = next_moment();
		if (request->flaw != SOUND ||
		    (!sending && !is_reliable(party) && request->bytes < MAX_BYTES))
			add_hazard(party, MISUSED);
		if (is_reliable(party))
			pair_up(sending ? party : party->peer);
		if (sending)
			note_send(party, request);
	}
	rule(first, certainly_held(party, queue) <= depth, "found room where there was none");
}

static void finish(struct queue *queue, enum outcome outcome)
{
	end_request(&queue->requests[queue->finished++], outcome);
}

static void check_delivered(const struct party *party, const struct request *send)
{
	const struct request *receive = send->match;

	rule(send, send->flaw == SOUND, "succeeded with a bad key");
	if (!is_reliable(party))
		return;
	if (send->opcode == IBV_WR_RDMA_READ)
		rule(send, target_is_right(send), "read the wrong bytes");
	if (is_write(send))
		rule(send, target_is_right(send),
		     send->forwards ? "passed the READ before its fence" :
				      "succeeded but wrote wrongly");
	/* The rules for an SRQ are in srq_reference.c. */
	if (!takes_a_receive(send) || uses_srq(party->peer))
		return;
	rule(send, receive && receive->outcome != FAILED, "succeeded with no receive");
	if (receive->outcome == OUTSTANDING && !is_write(send))
		rule(send, holds_message(receive, 0, send), "succeeded but was not delivered");
}

static void check_send_fields(const struct request *send, const struct ibv_wc *wc)
{
	enum ibv_wc_opcode opcode = is_write(send) ? IBV_WC_RDMA_WRITE : IBV_WC_SEND;

	if (send->opcode == IBV_WR_LOCAL_INV)
		opcode = IBV_WC_LOCAL_INV;
	if (send->opcode == IBV_WR_RDMA_READ) {
		opcode = IBV_WC_RDMA_READ;
		rule(send, wc->byte_len == send->bytes, "has the wrong length");
	}
	rule(send, wc->opcode == opcode, "has the wrong opcode");
	rule(send, send->signalled, "completed though it was not signalled");
}

struct request *find_message(struct party *party, const struct request *receive,
			     const struct ibv_wc *wc)
{
	struct queue *sends = &party->peer->sends;
	struct request *found = NULL;

	rule(receive, !is_ud(party) || wc->src_qp == party->peer->qp_num, "names the wrong sender");
	/* The start of a message that was lost may have dirtied the receive. */
	forget_rest(receive, wc->byte_len);
	FOR_EACH_REQUEST(send, sends, may_arrive_twice(party) ? 0 : sends->matched)
	{
		if (!describes(wc, receive, send))
			rule(send, found || !send->has_wr || !loses_nothing(party),
			     "was dropped though it had a receive");
		else if (found)
			send->has_wr = false; /* Tiny ones look alike, so it may be this one. */
		else
			found = send;
	}
	rule(receive, found, "got a message that was not sent, or got it twice");
	sends->matched = found - sends->requests + 1;
	return found;
}

static struct request *check_received(struct party *party, const struct request *receive,
				      const struct ibv_wc *wc)
{
	struct request *send = receive->match;

	rule(receive, !(wc->wc_flags & IBV_WC_GRH) == !is_ud(party), "is wrong about the GRH");
	if (is_reliable(party))
		rule(receive, send && describes(wc, receive, send), "did not get the next message");
	else
		send = find_message(party, receive, wc);
	send->received = true;
	return send;
}

static bool has_flaw(const struct queue *queue, uint32_t from, enum flaw flaw)
{
	FOR_EACH_REQUEST(request, queue, from)
	if (request->flaw == flaw)
		return true;
	return false;
}

static void check_patience(const struct party *party, const struct request *send)
{
	uint64_t wait_ns = party->peer->end->attr.slow_rnr ? SLOW_RNR_WAIT_NS : RNR_WAIT_NS;

	rule(send, takes_a_receive(send) && party->rnr_retry != RETRY_FOREVER,
	     "cannot have run out of RNR retries");
	rule(send, !send->has_wr, "met RNR though it had a receive");
	rule(send, simulated_ns() - send->posted_ns >= party->rnr_retry * wait_ns,
	     "gave up on RNR sooner than the program had asked");
}

static bool send_may_fail(const struct party *party, const struct request *send,
			  enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_PROT_ERR:
		/* A UC error does not say which WR it is about, so the oldest takes it. */
		return party->end->attr.type == IBV_QPT_UC ?
			       has_flaw(&party->sends, party->sends.finished, BAD_LKEY) :
			       send->flaw == BAD_LKEY;
	case IBV_WC_REM_ACCESS_ERR:
		return send->flaw == BAD_RKEY;
	case IBV_WC_REM_INV_REQ_ERR:
		return overflows(send, send->match) || (party->hazards & INJECTED) ||
		       (uses_srq(party->peer) && (party->hazards & MISUSED));
	case IBV_WC_REM_OP_ERR:
		return (send->match && send->match->flaw != SOUND) || (party->hazards & INJECTED) ||
		       (uses_srq(party->peer) && (party->hazards & MISUSED));
	case IBV_WC_RNR_RETRY_EXC_ERR:
		check_patience(party, send);
		return true;
	case IBV_WC_RETRY_EXC_ERR:
		return !is_sound(party);
	default:
		return false;
	}
}

/* Whether a UC or UD QP may be sent a message that does not fit in @bytes. */
static bool may_meet_more_than(struct party *party, uint32_t bytes)
{
	const struct queue *sends = &party->peer->sends;
	uint32_t header_bytes = is_ud(party) ? GRH_BYTES : 0;

	FOR_EACH_REQUEST(send, sends, may_arrive_twice(party) ? 0 : sends->matched)
	if (takes_a_receive(send) && !is_write(send) && header_bytes + send->bytes > bytes)
		return true;
	return false;
}

static bool receive_may_fail(struct party *party, const struct request *receive,
			     enum ibv_wc_status status)
{
	if (status != IBV_WC_LOC_LEN_ERR)
		return status == IBV_WC_LOC_PROT_ERR && receive->flaw == BAD_LKEY;
	return is_reliable(party) ? overflows(receive->match, receive) :
				    may_meet_more_than(party, receive->bytes);
}

bool spares_the_qp(const struct party *party, const struct ibv_wc *wc)
{
	return is_ud(party) && wc->status == IBV_WC_LOC_LEN_ERR;
}

static void check_failure(struct party *party, struct queue *queue, const struct request *request,
			  const struct ibv_wc *wc)
{
	bool sending = queue == &party->sends;

	rule(request, !request->acknowledged, "was acknowledged, but did not succeed");
	rule(request, !is_sound(party), "failed on a sound connection");
	if (!sending && request->match)
		rule(request, request->match->outcome != SUCCEEDED,
		     "lost a message that succeeded");
	if (wc->status != IBV_WC_WR_FLUSH_ERR) {
		rule(request, !queue->blamed, "is the second to be blamed");
		/* An invalidation may fail while the sends before it are still under way. */
		rule(request, !queue->failed || request->opcode == IBV_WR_LOCAL_INV,
		     "is blamed after a flush");
		if (wc->vendor_err == INJECTED_ERROR)
			rule(request, party->hazards & INJECTED, "has an error nobody injected");
		else
			rule(request,
			     sending ? send_may_fail(party, request, wc->status) :
				       receive_may_fail(party, request, wc->status),
			     "has a status that it did not earn");
		if (spares_the_qp(party, wc))
			return;
		queue->blamed = true;
	}
	queue->failed = true;
	/* A UD QP goes on receiving after a send has failed. */
	party->in_err |= !(sending && is_ud(party));
}

/* The next WR has ended with no completion. */
static void finish_silently(struct party *party, struct queue *queue)
{
	const struct request *silent = &queue->requests[queue->finished];

	rule(silent, !silent->signalled && !queue->failed, "was lost");
	check_delivered(party, silent);
	finish(queue, SUCCEEDED);
}

const struct request *note_completion(struct party *party, const struct ibv_wc *wc)
{
	struct queue *queue = wc->wr_id & ID_RECEIVE ? &party->receives : &party->sends;
	uint32_t index = index_of(wc->wr_id);
	const struct request *request = &queue->requests[index % MAX_WRS], *send = request;

	if (index < queue->finished || index >= queue->posted)
		stop("WR %#" PRIx64 " completed, but is not outstanding", wc->wr_id);
	while (queue->finished < index)
		finish_silently(party, queue);
	if (wc->status != IBV_WC_SUCCESS) {
		check_failure(party, queue, request, wc);
		finish(queue, FAILED);
		return NULL;
	}
	rule(request, !queue->failed, "succeeded after a failure");
	if (queue == &party->sends) {
		check_send_fields(request, wc);
		check_delivered(party, request);
	} else {
		send = check_received(party, request, wc);
	}
	finish(queue, SUCCEEDED);
	return send;
}

void note_acknowledged(struct party *party, uint32_t end)
{
	/* An invalidation has no packet, so only the ACK of a later WR vouches for it. */
	while (end > party->sends.finished &&
	       party->sends.requests[end - 1].opcode == IBV_WR_LOCAL_INV)
		end--;
	for (uint32_t index = party->sends.finished; index < end; index++)
		party->sends.requests[index].acknowledged = true;
}

void note_drained(struct party *party)
{
	while (outstanding(&party->sends))
		finish_silently(party, &party->sends);
	while (outstanding(&party->receives))
		finish_silently(party, &party->receives);
}

void note_state(struct party *party, enum ibv_qp_state state)
{
	bool in_err = state == IBV_QPS_ERR;

	if (in_err ? is_sound(party) : party->in_err)
		stop("QP %u should %sbe in ERR", party->number, in_err ? "not " : "");
	if (state == IBV_QPS_SQE)
		require(is_ud(party) && has_flaw(&party->sends, party->sends.first, BAD_LKEY));
	else
		require(in_err || (state == IBV_QPS_RTS && !party->sends.failed));
	party->in_err = in_err;
}

void note_recovery(struct party *party)
{
	party->sends.failed = party->sends.blamed = false;
}

static void abandon(struct queue *queue)
{
	while (outstanding(queue))
		finish(queue, ABANDONED);
	queue->first = queue->matched = queue->posted;
	queue->failed = queue->blamed = false;
}

void note_reset(struct party *party)
{
	abandon(&party->sends);
	abandon(&party->receives);
	party->hazards &= ~(STARVED | MISUSED | STOPPED);
	party->in_err = false;
	party->membership = (struct membership){};
}

/* The next message that an RC QP has to deliver, if it is certain to have a receive. */
static const struct request *next_arrival(struct party *party)
{
	const struct queue *receives = &party->receives;
	const struct request *send;

	if (!uses_srq(party))
		return outstanding(receives) ? receives->requests[receives->finished].match : NULL;
	send = unmatched_message(party->peer);
	return send && send->has_wr && !party->membership.receive_failed ? send : NULL;
}

void check_order(struct party *other, const struct request *later)
{
	const struct request *earlier = is_reliable(other) ? next_arrival(other) : NULL;

	if (earlier && earlier->outcome == SUCCEEDED)
		rule(later, earlier->ended_at > later->posted_at,
		     "overtook a message that had reached its CQ before it was posted");
}

void check_aftermath(const struct party *party)
{
	FOR_EACH_REQUEST(send, &party->sends, 0)
	check_memory(send);
	FOR_EACH_REQUEST(receive, &party->receives, 0)
	check_memory(receive);
}
