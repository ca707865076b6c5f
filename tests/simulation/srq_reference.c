// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Judges an SRQ, and the QPs that receive through it. */
#include "tests/simulation/srq_reference.h"

#include <sys/param.h>

#include "tests/ud/fixture.h"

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
	bool ample;
	struct party *members[MAX_PARTIES];
	unsigned int member_count;
	bool has_bystanders;
	uint32_t largest_bytes; /* Of the WRs so far. */

	/*
	 * A QP that is reset or destroyed gives back the WRs of its unread completions. Those
	 * before this index may therefore have been written to, and may be taken in any order.
	 */
	uint32_t first_unused;

	uint32_t limit; /* 0 once its event has come. */
	uint64_t limit_set_at;
	bool limit_event_allowed;
	bool limit_event_due;
} srq;

void srq_begin(struct party *party, bool ample)
{
	memset(&srq, 0, sizeof(srq));
	srq.party = party;
	srq.wrs = &party->receives;
	srq.ample = ample;
}

void srq_add_member(struct party *member)
{
	srq.members[srq.member_count++] = member;
}

void srq_note_bystanders(void)
{
	srq.has_bystanders = true;
}

static uint32_t max_wr(void)
{
	return srq.party->end->cap.max_recv_wr;
}

/* Each of these may have taken a WR, whose completion the program has not seen. */
static uint32_t in_flight(const struct party *member)
{
	return member->membership.closed ? 0 : receives_needed(member->peer);
}

/* Messages that an RC sender has seen succeed, and the receiver has not seen at all. */
static uint32_t acknowledged_only(const struct party *member)
{
	const struct queue *sends = &member->peer->sends;
	uint32_t count = 0;

	FOR_EACH_REQUEST(send, sends, sends->matched)
	count += takes_a_receive(send) && send->outcome == SUCCEEDED;
	return is_reliable(member) ? count : 0;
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
	return fewest_wrs_left() >= (int)max_wr();
}

bool srq_has_wrs_for_all(void)
{
	return fewest_wrs_left() >= 0;
}

bool srq_has_a_spare_wr(void)
{
	return fewest_wrs_left() > 0;
}

/* The largest message that needs no more than a WR that is large enough. */
static uint32_t sure_to_fit(const struct party *member)
{
	if ((srq.member_count == 1 && !srq.has_bystanders) || is_ud(member) || !srq.wrs->posted)
		return MAX_BYTES;
	return member->membership.least_bytes;
}

/* Nobody can tell which member a flawed WR will fail. */
static void spread_hazard(void)
{
	FOR_EACH_MEMBER(member)
		if (sure_to_fit(*member) < MAX_BYTES)
			add_hazard(*member, MISUSED);
	FOR_EACH_REQUEST(wr, srq.wrs, 0)
	{
		if (wr->outcome == OUTSTANDING && (wr->deregistered_at || wr->bytes < MAX_BYTES)) {
			FOR_EACH_MEMBER(member)
				add_hazard(*member, MISUSED);
			return;
		}
	}
}

static void wake_members(void)
{
	FOR_EACH_MEMBER(member)
		(*member)->membership.is_idle = false;
}

void srq_note_post(uint32_t offered, uint32_t taken, int error)
{
	const struct request *refused = &srq.wrs->requests[srq.wrs->posted + taken];

	rule(refused, !error || error == ENOMEM || (error == EINVAL && refused->flaw != SOUND),
	     "was refused by the SRQ");
	rule(refused, error != ENOMEM || outstanding(srq.wrs) + offered > max_wr(),
	     "found no room where there was");
	if (!taken)
		return;
	for (; taken; taken--) {
		struct request *wr = &srq.wrs->requests[srq.wrs->posted++];

		rule(wr, wr->flaw == SOUND, "was accepted with a bad key");
		wr->posted_at = next_moment();
		srq.largest_bytes = MAX(srq.largest_bytes, wr->bytes);
		if (srq.wrs->posted == 1)
			FOR_EACH_MEMBER(member)
				(*member)->membership.least_bytes = wr->bytes;
	}
	rule(refused - 1, fewest_wrs_left() <= (int)max_wr(), "found room where there was none");
	wake_members();
	spread_hazard();
}

void srq_note_deregistration(void)
{
	FOR_EACH_REQUEST(wr, srq.wrs, 0)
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

/* The new messages of @member may take the WRs that earlier ones of other QPs counted on. */
static void note_competition(const struct party *member)
{
	FOR_EACH_MEMBER(other) {
		struct party *sender = (*other)->peer;

		if (*other != member)
			FOR_EACH_REQUEST(send, &sender->sends, sender->sends.matched)
		set_has_wr(sender, send, false);
	}
}

void srq_note_sends(struct party *member, uint32_t taken)
{
	struct party *sender = member->peer;
	/* WRs that a reset gives back can take the SRQ beyond max_wr, but a burst may not. */
	bool has_wr = srq.ample && srq_has_wrs_for_all() && in_flight(member) <= max_wr();

	FOR_EACH_REQUEST(send, &sender->sends, sender->sends.posted - taken)
	set_has_wr(sender, send, has_wr);
	if (taken && !srq_has_wrs_for_all())
		note_competition(member);
	srq.limit_event_allowed |= fewest_wrs_left() < (int)srq.limit;
}

/* Once a member has delivered all that it will, this must hold however late the sender polls. */
static void check_nothing_lost(const struct party *member)
{
	const struct membership *known = &member->membership;

	qp_rule(member, !acknowledged_only(member) || known->receive_failed,
		"lost a message that it had acknowledged");
	qp_rule(member, !acknowledged_only(member) || known->discarded,
		"dropped the messages behind a failed receive, and said nothing");
	qp_rule(member, !known->refused_a_message || known->error_reported,
		"refused a message, and told the program of no error");
}

void srq_note_send_completion(struct party *member, const struct ibv_wc *wc)
{
	if (wc->status == IBV_WC_REM_OP_ERR || wc->status == IBV_WC_REM_INV_REQ_ERR)
		member->membership.refused_a_message |= wc->vendor_err != INJECTED_ERROR;
	if (member->membership.closed)
		check_nothing_lost(member);
	else if (srq.member_count == 1 && !member->membership.receive_failed)
		qp_rule(member, acknowledged_only(member) <= outstanding(srq.wrs),
			"is alone on the SRQ, but acknowledged a message that had no WR");
}

/* The status that @wr must or may give @send. */
static bool status_fits(const struct party *member, const struct request *wr,
			const struct request *send, enum ibv_wc_status status)
{
	uint32_t bytes = (is_write(send) ? 0 : send->bytes) + (is_ud(member) ? GRH_BYTES : 0);
	bool bad_key = wr->deregistered_at && wr->deregistered_at < send->posted_at;

	switch (status) {
	case IBV_WC_SUCCESS:
		return bytes <= wr->bytes && !(bytes && bad_key);
	case IBV_WC_LOC_LEN_ERR:
		return bytes > wr->bytes || bytes > sure_to_fit(member);
	case IBV_WC_LOC_PROT_ERR:
		return bytes && wr->deregistered_at;
	default:
		return false;
	}
}

static void check_failed_wr(struct party *member, const struct request *wr, const struct ibv_wc *wc)
{
	struct queue *sends = &member->peer->sends;
	struct request *next = unmatched_message(member->peer);
	bool earned = wc->vendor_err == INJECTED_ERROR && (member->hazards & INJECTED);

	if (is_reliable(member)) {
		rule(wr, next, "was taken with no message");
		earned |= status_fits(member, wr, next, wc->status);
		sends->matched++;
	} else {
		FOR_EACH_REQUEST(send, sends, sends->first)
		earned |= takes_a_receive(send) && status_fits(member, wr, send, wc->status);
	}
	rule(wr, earned, "has a status that it did not earn");
	if (spares_the_qp(member, wc))
		return;
	member->membership.receive_failed = member->membership.error_reported = true;
	member->in_err = true;
}

static struct request *check_filled_wr(struct party *member, const struct request *wr,
				       const struct ibv_wc *wc)
{
	struct request *send;

	rule(wr, !(wc->wc_flags & IBV_WC_GRH) == !is_ud(member), "is wrong about the GRH");
	if (index_of(wr->id) < srq.first_unused)
		forget_rest(wr, wc->byte_len);
	if (is_reliable(member)) {
		send = unmatched_message(member->peer);
		rule(wr, send && describes(wc, wr, send), "did not get the next message");
		member->peer->sends.matched++;
	} else {
		send = find_message(member, wr, wc);
	}
	rule(wr, status_fits(member, wr, send, wc->status), "has a status that it did not earn");
	send->received = true;

	/* WRs are taken oldest first, so no more than those behind this one were left. */
	if (!srq.first_unused && send->posted_at > srq.limit_set_at &&
	    srq.wrs->posted - index_of(wr->id) - 1 < srq.limit)
		srq.limit_event_due = true;
	return send;
}

/* A failed QP's messages get the next WRs first, so that it can be destroyed. */
static void check_precedence(const struct party *member, const struct request *taken)
{
	uint64_t failed_at = member->membership.last_wqe_at;

	FOR_EACH_REQUEST(wr, srq.wrs, srq.first_unused)
	if (failed_at && wr < taken && wr->posted_at > failed_at)
		rule(wr, !wr->went_to_sound_qp, "passed over a failed QP that was waiting");
}

const struct request *srq_note_completion(struct party *member, const struct ibv_wc *wc)
{
	struct membership *known = &member->membership;
	uint32_t index = index_of(wc->wr_id);
	struct request *wr = &srq.wrs->requests[index % MAX_WRS];
	const struct request *send = NULL;

	if (index >= srq.wrs->posted || wr->id != wc->wr_id || wr->outcome != OUTSTANDING)
		stop("WR %#" PRIx64 " completed, but is not in the SRQ", wc->wr_id);
	rule(wr, index < srq.first_unused || index >= known->next_wr,
	     "completed after a later one of the same QP");
	rule(wr, !known->receive_failed, "completed after its QP's receive had failed");
	rule(wr, !known->closed, "completed after its QP had been drained");
	check_precedence(member, wr);
	if (wc->status == IBV_WC_SUCCESS)
		send = check_filled_wr(member, wr, wc);
	else
		check_failed_wr(member, wr, wc);

	known->next_wr = index + 1;
	wr->went_to_sound_qp = is_sound(member);
	srq.wrs->finished++;
	end_request(wr, send ? SUCCEEDED : FAILED);
	return send;
}

/* Whether a WR is certain to be unused. An idle member has taken none. */
static bool has_a_free_wr(void)
{
	int left = (int)outstanding(srq.wrs);

	FOR_EACH_MEMBER(member)
		if (!(*member)->membership.is_idle)
			left -= (int)in_flight(*member);
	return left > 0;
}

static void close_if_done(struct party *member)
{
	struct membership *known = &member->membership;

	/* After Last WQE Reached, only a message that has been waiting for a WR may come. */
	if (known->last_wqe_at && known->is_idle && (known->receive_failed || has_a_free_wr())) {
		known->closed = true;
		check_nothing_lost(member);
	}
}

void srq_note_empty_cq(const struct ibv_cq *cq)
{
	int left = (int)outstanding(srq.wrs);

	FOR_EACH_MEMBER(member) {
		if ((*member)->end->recv_cq == cq)
			(*member)->membership.is_idle = true;
		else
			left -= (int)in_flight(*member);
	}
	FOR_EACH_MEMBER(member) {
		close_if_done(*member);
		if (left > 0 && (*member)->end->recv_cq == cq && is_sound(*member))
			qp_rule(*member, !acknowledged_only(*member),
				"keeps a message back though the SRQ has a WR");
	}
}

void srq_note_drained(struct party *member)
{
	qp_rule(member, member->membership.last_wqe_at, "was drained before its last WQE");
	qp_rule(member, member->membership.closed || !srq_has_wrs_for_all() || !in_flight(member),
		"was drained before its CQ was empty");
}

void srq_note_event(struct party *member, enum ibv_event_type type)
{
	if (type == IBV_EVENT_SRQ_LIMIT_REACHED) {
		if (!srq.limit || !srq.limit_event_allowed)
			stop("the SRQ's limit event came without cause");
		srq_note_limit(0);
	} else if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		qp_rule(member, !member->membership.last_wqe_at, "reached its last WQE twice");
		member->membership.last_wqe_at = next_moment();
		wake_members();
	} else {
		member->membership.error_reported = true;
	}
}

void srq_note_no_more_events(void)
{
	if (srq.limit_event_due)
		stop("the SRQ fell below its limit with no event");
}

void srq_note_discard(struct party *member)
{
	qp_rule(member, !member->membership.discarded, "reported its discarded messages twice");
	qp_rule(member, in_flight(member), "discarded a message that it cannot have had");
	member->membership.discarded = true;
}

void srq_note_reset(struct party *member)
{
	if (in_flight(member))
		srq.first_unused = srq.wrs->posted;
	wake_members();
}

void srq_note_new_life(struct party *member)
{
	member->membership.least_bytes = srq.largest_bytes;
	spread_hazard();
}

void srq_check_aftermath(void)
{
	bool passed_over = false;

	FOR_EACH_REQUEST(wr, srq.wrs, 0)
	{
		if (wr->outcome == OUTSTANDING) {
			passed_over |= index_of(wr->id) >= srq.first_unused;
			end_request(wr, ABANDONED);
		} else {
			rule(wr, !passed_over, "was taken before an older one");
		}
	}
	check_aftermath(srq.party);
}
