// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges an SRQ, and the QPs that receive through it. */
#include "tests/simulation/srq_reference.h"

/* A failed QP's messages wait so long after the SRQ's last post, less the clock's rounding. */
#define DISCARD_AFTER_NS (998 * NS_PER_MS)

#define qp_rule(member, holds, broken)                                                             \
	do {                                                                                       \
		if (!(holds))                                                                      \
			stop("QP %u %s", (member)->number, broken);                                \
	} while (0)

#define FOR_EACH_MEMBER(item)                                                                      \
	for (__typeof__ (&*srq.members)(item) = srq.members;                                       \
	     (item) < srq.members + srq.member_count; (item)++)

static struct {
	struct party *party;
	struct queue *wrs;
	bool deep;
	struct party *members[MAX_PARTIES];
	unsigned int member_count;

	/*
	 * A QP that is reset or destroyed gives back the WRs of its unread completions. Those
	 * before this index may therefore have been written to, and may be taken in any order.
	 */
	uint32_t first_unused;
	uint64_t last_post_ns;

	uint32_t limit; /* 0 once its event has come. */
	uint64_t limit_set_at;
	bool limit_event_allowed;
	bool limit_event_due;
} srq;

void srq_begin(struct party *party, bool deep)
{
	memset(&srq, 0, sizeof(srq));
	srq.party = party;
	srq.wrs = &party->receives;
	srq.deep = deep;
}

void srq_add_member(struct party *member)
{
	srq.members[srq.member_count++] = member;
}

/* Counts the messages that the member has not delivered, of those before the send at @end. */
static uint32_t undelivered_before(const struct party *member, uint32_t end)
{
	const struct queue *sends = &member->peer->sends;
	uint32_t count = 0;

	for (uint32_t index = sends->matched; index < end; index++)
		count += takes_a_receive(&sends->requests[index]);
	return count;
}

/* Each of these may have taken a WR, whose completion the program has not seen. */
static uint32_t in_flight(const struct party *member)
{
	if (member->membership.closed)
		return 0;
	return undelivered_before(member, member->peer->sends.posted);
}

/* Messages that the sender has seen succeed, and the receiver has not seen at all. */
static uint32_t acknowledged_only(const struct party *member)
{
	const struct queue *sends = &member->peer->sends;
	uint32_t end = sends->matched;

	while (end < sends->finished && sends->requests[end].outcome == SUCCEEDED)
		end++;
	return undelivered_before(member, end);
}

/* The fewest WRs that can be left once every message has had one. It may be negative. */
static int fewest_wrs_left(void)
{
	int left = (int)outstanding(srq.wrs);

	FOR_EACH_MEMBER(member)
		left -= (int)in_flight(*member);
	return left;
}

bool srq_is_full(void)
{
	return fewest_wrs_left() >= (int)srq.party->end->cap.max_recv_wr;
}

bool srq_has_wrs_for_all(void)
{
	return fewest_wrs_left() >= 0;
}

static bool is_lone(void)
{
	return srq.member_count == 1;
}

/* Nobody can tell which member a flawed WR will fail. */
static void spread_hazard(void)
{
	for (const struct request *wr = srq.wrs->requests; wr < srq.wrs->requests + srq.wrs->posted;
	     wr++) {
		if (wr->outcome == OUTSTANDING &&
		    (wr->flaw != SOUND || wr->deregistered_at || wr->bytes < MAX_BYTES)) {
			FOR_EACH_MEMBER(member)
				add_hazard(*member, MISUSED);
			return;
		}
	}
}

void srq_note_post(uint32_t offered, uint32_t taken, int error, uint64_t now_ns)
{
	const struct request *first = &srq.wrs->requests[srq.wrs->posted];
	uint32_t depth = srq.party->end->cap.max_recv_wr;

	rule(first, !error || error == ENOMEM, "was refused");
	rule(first, !error || outstanding(srq.wrs) + offered > depth,
	     "found no room where there was");
	srq.wrs->posted += taken;
	rule(first, !taken || fewest_wrs_left() <= (int)depth, "found room where there was none");
	if (taken)
		srq.last_post_ns = now_ns;
	spread_hazard();
}

void srq_note_deregistration(void)
{
	for (struct request *wr = srq.wrs->requests; wr < srq.wrs->requests + srq.wrs->posted; wr++)
		if (!wr->deregistered_at)
			wr->deregistered_at = next_moment();
	spread_hazard();
}

void srq_note_limit(uint32_t limit)
{
	srq.limit = limit;
	srq.limit_set_at = next_moment();
	srq.limit_event_allowed = fewest_wrs_left() < (int)limit;
	srq.limit_event_due = false;
}

void srq_note_sends(struct party *member, uint32_t taken)
{
	struct queue *sends = &member->peer->sends;
	/* WRs that a reset gives back can take the SRQ beyond max_wr, but a burst may not. */
	bool has_wr = is_lone() && srq.deep && srq_has_wrs_for_all() &&
		      in_flight(member) <= srq.party->end->cap.max_recv_wr;

	for (uint32_t index = sends->posted - taken; index < sends->posted; index++)
		sends->requests[index].has_wr = has_wr;
	srq.limit_event_allowed |= fewest_wrs_left() < (int)srq.limit;
}

/* Once a member has delivered all that it will, this must hold however late the sender polls. */
static void check_nothing_lost(const struct party *member)
{
	const struct membership *known = &member->membership;

	qp_rule(member, !acknowledged_only(member) || known->discarded,
		"lost a message that it had acknowledged, and said nothing");
	qp_rule(member, !known->discarded || known->receive_failed || known->starved,
		"discarded messages that could have had WRs");
	qp_rule(member, !known->refused_a_message || known->error_reported,
		"refused a message, and told the program of no error");
}

void srq_note_send_completion(struct party *member, const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_REM_OP_ERR || wc->status == IBV_WC_REM_INV_REQ_ERR)
		member->membership.refused_a_message |= wc->vendor_err != INJECTED_ERROR;
	if (is_lone() && !member->membership.closed)
		qp_rule(member, acknowledged_only(member) <= outstanding(srq.wrs),
			"is alone on the SRQ, but acknowledged a message that had no WR");
	if (member->membership.closed)
		check_nothing_lost(member);
}

/* The status that @wr must or may give @send. */
static bool status_fits(const struct request *wr, const struct request *send,
			enum ibv_wc_status status)
{
	bool writes = !is_write(send) && send->bytes;
	bool too_long = writes && send->bytes > wr->bytes;
	bool bad_key = wr->flaw == BAD_LKEY ||
		       (wr->deregistered_at && wr->deregistered_at < send->posted_at);

	switch (status) {
	case IBV_WC_SUCCESS:
		return !too_long && !(writes && bad_key);
	case IBV_WC_LOC_LEN_ERR:
		return too_long;
	case IBV_WC_LOC_PROT_ERR:
		return writes && (bad_key || wr->deregistered_at);
	default:
		return false;
	}
}

void srq_note_completion(struct party *member, const struct ibv_wc *wc)
{
	struct membership *known = &member->membership;
	const struct request *send = unmatched_message(member->peer);
	uint32_t index = index_of(wc->wr_id);
	struct request *wr = &srq.wrs->requests[index % MAX_WRS];
	bool succeeded = wc->status == IBV_WC_SUCCESS, fresh = index >= srq.first_unused;

	if (index >= srq.wrs->posted || wr->id != wc->wr_id || wr->outcome != OUTSTANDING)
		stop("WR %#" PRIx64 " completed, but is not in the SRQ", wc->wr_id);
	rule(wr, !fresh || index >= known->next_wr, "completed after a later one of the same QP");
	rule(wr, !known->receive_failed, "completed after its QP's receive had failed");
	rule(wr, !known->closed, "completed after its QP had been drained");
	rule(wr, send, "was taken with no message");
	if (!succeeded && wc->vendor_err == INJECTED_ERROR)
		rule(wr, member->hazards & INJECTED, "has an error nobody injected");
	else
		rule(wr, status_fits(wr, send, wc->status), "has a status that it did not earn");
	if (succeeded && !fresh)
		forget_rest(wr, wc->byte_len);
	if (succeeded)
		rule(wr, describes(wc, wr, send), "did not get the next message");

	/* WRs are taken oldest first, so no more than those behind this one were left. */
	if (!srq.first_unused && send->posted_at > srq.limit_set_at &&
	    srq.wrs->posted - index - 1 < srq.limit)
		srq.limit_event_due = true;
	member->peer->sends.matched++;
	known->next_wr = index + 1;
	if (!succeeded)
		known->receive_failed = known->error_reported = member->in_err = true;
	srq.wrs->finished++;
	end_request(wr, succeeded ? SUCCEEDED : FAILED);
}

void srq_note_drained(struct party *member)
{
	qp_rule(member, member->membership.last_wqe_reached, "was drained before its last WQE");
	member->membership.closed = true;
	check_nothing_lost(member);
}

void srq_note_empty_cq(const struct ibv_cq *cq)
{
	FOR_EACH_MEMBER(member)
		if ((*member)->end->recv_cq == cq && (*member)->membership.last_wqe_reached)
			srq_note_drained(*member);
}

void srq_note_event(struct party *member, enum ibv_event_type type)
{
	if (type == IBV_EVENT_SRQ_LIMIT_REACHED) {
		if (!srq.limit || !srq.limit_event_allowed)
			stop("the SRQ's limit event came without cause");
		srq_note_limit(0);
	} else if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		qp_rule(member, !member->membership.last_wqe_reached, "reached its last WQE twice");
		member->membership.last_wqe_reached = true;
	} else {
		member->membership.error_reported = true;
	}
}

void srq_note_no_more_events(void)
{
	if (srq.limit_event_due)
		stop("the SRQ fell below its limit with no event");
}

void srq_note_discard(struct party *member, uint64_t now_ns)
{
	struct membership *known = &member->membership;

	qp_rule(member, !known->discarded, "reported its discarded messages twice");
	qp_rule(member, in_flight(member), "discarded a message that it cannot have had");
	known->discarded = true;
	known->starved = !is_lone() && !srq_has_wrs_for_all() &&
			 now_ns - srq.last_post_ns >= DISCARD_AFTER_NS;
}

void srq_note_reset(struct party *member)
{
	if (in_flight(member))
		srq.first_unused = srq.wrs->posted;
	member->membership.closed = true;
}

void srq_note_new_life(void)
{
	spread_hazard();
}

void srq_check_aftermath(void)
{
	bool passed_over = false;

	for (struct request *wr = srq.wrs->requests; wr < srq.wrs->requests + srq.wrs->posted;
	     wr++) {
		if (wr->outcome == OUTSTANDING) {
			passed_over |= index_of(wr->id) >= srq.first_unused;
			end_request(wr, ABANDONED);
		} else {
			rule(wr, !passed_over, "was taken before an older one");
		}
	}
	check_aftermath(srq.party);
}
