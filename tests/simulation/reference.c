// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges posts, completions and memory by the rules of the verbs. */
#include "tests/simulation/reference.h"

#define BLANK 0x00
/* What a program does with memory that it has been given back. */
#define REUSED 0xee

#define ID_RECEIVE (1 << 15)
#define ID_PARTY_SHIFT 16

uint64_t next_moment(void)
{
	static uint64_t moment;

	return ++moment;
}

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

static bool is_reliable(const struct party *party)
{
	return party->end->attr.type == IBV_QPT_RC;
}

bool is_write(const struct request *send)
{
	return send->opcode == IBV_WR_RDMA_WRITE || send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool has_immediate(const struct request *send)
{
	return send->opcode == IBV_WR_SEND_WITH_IMM || send->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool takes_a_receive(const struct request *send)
{
	return has_immediate(send) || send->opcode == IBV_WR_SEND ||
	       send->opcode == IBV_WR_SEND_WITH_INV;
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

static bool is_all(const uint8_t *memory, size_t bytes, uint8_t value)
{
	return !bytes || (*memory == value && !memcmp(memory, memory + 1, bytes - 1));
}

static bool holds_payload(const uint8_t *memory, const struct request *send)
{
	uint8_t payload[MAX_BYTES];

	fill_pattern(payload, send->bytes, send->id);
	return !memcmp(memory, payload, send->bytes) &&
	       is_all(memory + send->bytes, ROOM_BYTES - send->bytes, BLANK);
}

void prepare_send(const struct request *send)
{
	memset(send->local, BLANK, ROOM_BYTES);
	memset(send->remote, BLANK, ROOM_BYTES);
	fill_pattern(send->opcode == IBV_WR_RDMA_READ ? send->remote : send->local, send->bytes,
		     send->id);
}

void prepare_receive(const struct request *receive)
{
	memset(receive->local, BLANK, ROOM_BYTES);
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

/* The WRs that the provider cannot have let go of: the oldest signalled one and all after it. */
static uint32_t certainly_held(const struct queue *queue)
{
	uint32_t index = queue->finished;

	while (index < queue->posted && !queue->requests[index].signalled)
		index++;
	return queue->posted - index;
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
		if (request->flaw != SOUND)
			add_hazard(party, MISUSED);
	}
	rule(first, certainly_held(queue) <= depth, "found room where there was none");
	if (is_reliable(party))
		pair_up(sending ? party : party->peer);
}

void end_request(struct request *request, enum outcome outcome)
{
	request->outcome = outcome;
	memset(request->local, REUSED, ROOM_BYTES);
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
		rule(send, holds_payload(send->local, send), "read the wrong bytes");
	if (is_write(send))
		rule(send, holds_payload(send->remote, send), "succeeded but wrote wrongly");
	/* The rules for an SRQ are in srq_reference.c. */
	if (!takes_a_receive(send) || uses_srq(party->peer))
		return;
	rule(send, receive && receive->outcome != FAILED, "succeeded with no receive");
	if (receive->outcome == OUTSTANDING && !is_write(send))
		rule(send, holds_payload(receive->local, send), "succeeded but was not delivered");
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

bool describes(const struct ibv_wc *wc, const struct request *receive, const struct request *send)
{
	unsigned int flags = has_immediate(send) ? IBV_WC_WITH_IMM : 0;

	if (send->opcode == IBV_WR_SEND_WITH_INV)
		flags = IBV_WC_WITH_INV;
	if (!takes_a_receive(send) || wc->byte_len != send->bytes || wc->wc_flags != flags ||
	    (flags == IBV_WC_WITH_IMM && wc->imm_data != immediate_of(send->id)) ||
	    (flags == IBV_WC_WITH_INV && wc->invalidated_rkey != send->key))
		return false;
	if (is_write(send))
		return wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM && holds_payload(send->remote, send);
	return wc->opcode == IBV_WC_RECV && holds_payload(receive->local, send);
}

void forget_rest(const struct request *receive, uint32_t bytes)
{
	if (bytes < ROOM_BYTES)
		memset(receive->local + bytes, BLANK, ROOM_BYTES - bytes);
}

static void check_received(struct party *party, const struct request *receive,
			   const struct ibv_wc *wc)
{
	struct queue *sends = &party->peer->sends;

	if (is_reliable(party)) {
		rule(receive, receive->match && describes(wc, receive, receive->match),
		     "did not get the next message");
		return;
	}
	/* UC may lose a message, or the start of one may dirty the receive that the next takes. */
	forget_rest(receive, wc->byte_len);
	if (party->hazards & SCRAMBLED)
		sends->matched = 0;
	while (sends->matched < sends->posted)
		if (describes(wc, receive, &sends->requests[sends->matched++]))
			return;
	rule(receive, false, "got a message that was not sent, or got it twice");
}

static bool has_flaw(const struct queue *queue, enum flaw flaw)
{
	for (uint32_t index = queue->finished; index < queue->posted; index++)
		if (queue->requests[index].flaw == flaw)
			return true;
	return false;
}

static bool send_may_fail(const struct party *party, const struct request *send,
			  enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_PROT_ERR:
		/* A UC error does not say which WR it is about, so the oldest takes it. */
		return is_reliable(party) ? send->flaw == BAD_LKEY :
					    has_flaw(&party->sends, BAD_LKEY);
	case IBV_WC_REM_ACCESS_ERR:
		return send->flaw == BAD_RKEY;
	case IBV_WC_REM_INV_REQ_ERR:
		return overflows(send, send->match) || (party->hazards & INJECTED);
	case IBV_WC_REM_OP_ERR:
		return (send->match && send->match->flaw != SOUND) || (party->hazards & INJECTED);
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return takes_a_receive(send) && (party->hazards & IMPATIENT) && !send->has_wr;
	case IBV_WC_RETRY_EXC_ERR:
		return party->hazards & ~SCRAMBLED;
	default:
		return false;
	}
}

static bool receive_may_fail(const struct request *receive, enum ibv_wc_status status)
{
	if (status == IBV_WC_LOC_LEN_ERR)
		return overflows(receive->match, receive);
	return status == IBV_WC_LOC_PROT_ERR && receive->flaw == BAD_LKEY;
}

static void check_failure(struct party *party, struct queue *queue, const struct request *request,
			  const struct ibv_wc *wc)
{
	bool sending = queue == &party->sends;

	rule(request, party->hazards & ~SCRAMBLED, "failed on a sound connection");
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
				       receive_may_fail(request, wc->status),
			     "has a status that it did not earn");
		queue->blamed = true;
	}
	queue->failed = party->in_err = true;
}

/* The next WR has ended with no completion. */
static void finish_silently(struct party *party, struct queue *queue)
{
	const struct request *silent = &queue->requests[queue->finished];

	rule(silent, !silent->signalled && !queue->failed, "was lost");
	check_delivered(party, silent);
	finish(queue, SUCCEEDED);
}

void note_completion(struct party *party, const struct ibv_wc *wc)
{
	struct queue *queue = wc->wr_id & ID_RECEIVE ? &party->receives : &party->sends;
	uint32_t index = index_of(wc->wr_id);
	const struct request *request = &queue->requests[index % MAX_WRS];

	if (index < queue->finished || index >= queue->posted)
		stop("WR %#" PRIx64 " completed, but is not outstanding", wc->wr_id);
	while (queue->finished < index)
		finish_silently(party, queue);
	if (wc->status != IBV_WC_SUCCESS) {
		check_failure(party, queue, request, wc);
		finish(queue, FAILED);
		return;
	}
	rule(request, !queue->failed, "succeeded after a failure");
	if (queue == &party->sends) {
		check_send_fields(request, wc);
		check_delivered(party, request);
	} else {
		check_received(party, request, wc);
	}
	finish(queue, SUCCEEDED);
}

void note_drained(struct party *party)
{
	while (outstanding(&party->sends))
		finish_silently(party, &party->sends);
	while (outstanding(&party->receives))
		finish_silently(party, &party->receives);
}

void note_state(struct party *party, bool in_err)
{
	if (in_err ? !(party->hazards & ~SCRAMBLED) : party->in_err)
		stop("QP %u should %sbe in ERR", party->number, in_err ? "not " : "");
	party->in_err = in_err;
}

static void abandon(struct queue *queue)
{
	while (outstanding(queue))
		finish(queue, ABANDONED);
	queue->matched = queue->posted;
	queue->failed = queue->blamed = false;
}

void note_reset(struct party *party)
{
	abandon(&party->sends);
	abandon(&party->receives);
	party->hazards &= ~(MISUSED | STOPPED);
	party->in_err = false;
	party->membership = (struct membership){};
}

/* A WRITE that did not succeed may have been carried out in part. */
static void check_target(const struct request *send)
{
	uint8_t payload[ROOM_BYTES] = {};

	if (holds_payload(send->remote, send) && send->flaw != BAD_RKEY)
		return;
	if (send->flaw != BAD_RKEY)
		fill_pattern(payload, send->bytes, send->id);
	for (size_t i = 0; i < ROOM_BYTES; i++)
		rule(send, send->remote[i] == BLANK || send->remote[i] == payload[i],
		     "wrote bytes that were not its own");
}

void check_aftermath(const struct party *party)
{
	const struct queue *queues[] = { &party->sends, &party->receives };

	FOR_EACH(queue, queues) {
		for (uint32_t index = 0; index < (*queue)->posted; index++) {
			const struct request *request = &(*queue)->requests[index];

			rule(request, request->outcome != OUTSTANDING, "never completed");
			rule(request, is_all(request->local, ROOM_BYTES, REUSED),
			     "had its buffer written after it had ended");
			if (*queue == &party->sends && is_write(request))
				check_target(request);
		}
	}
}
