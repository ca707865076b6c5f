// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Turns the WQEs of an RC or UC send queue into packets. The model keeps no copy of a WQE: like
 * the hardware it reads the ring again to go on or to retransmit.
 */
#include "sim/nic/internal.h"

enum {
	WINDOW_PACKETS = 256,
	ACK_INTERVAL_PACKETS = 64,
};

#define BAD_SEQUENCE(text) MISTAKE(TX_WQE_FIELD, WQE_SEQUENCE, text)

void nic_sq_count(struct nic *nic, const struct wqe *wqe)
{
	nic_count(nic, NIC_STAT_MESSAGES);
	nic->stats.count[NIC_STAT_BYTES] += wqe->length;
	if (wqe->type == WQE_READ)
		nic_count(nic, NIC_STAT_READS);
	else
		nic_count(nic, wqe->type >= WQE_WRITE ? NIC_STAT_WRITES : NIC_STAT_SENDS);
	nic_count(nic, wqe->words[WQE_FORMAT] & FORMAT_EXTENDED ? NIC_STAT_EXTENDED_WQES :
								  NIC_STAT_LEGACY_WQES);
}

void nic_sq_finish_unreliable(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe)
{
	struct nic_wq *sq = &qp->queues[NIC_SQ];
	/* The position counts units from bit 5, which is to say bytes. */
	uint32_t words[NIC_CQE_WORDS] = { CQE_DATAGRAM, sq->tail };

	sq->tail += wqe->size_bytes;
	nic_sq_count(nic, wqe);
	if (wqe->words[WQE_OPERATION] & OPERATION_SIGNALLED)
		nic_complete(nic, sq, words);
	if (qp->queues[NIC_MMQ].head != qp->queues[NIC_MMQ].tail)
		nic_schedule(nic, &qp->queues[NIC_MMQ]);
}

/* Checks the scatter half of a READ, and gives its size. */
static struct failure check_read(struct nic *nic, const struct nic_qp *qp, const struct wqe *wqe,
				 uint32_t *size_bytes)
{
	const struct nic_wq *rq = &qp->queues[NIC_REQUESTER_RQ];
	uint32_t ssn = qp->fixed_wqe_bytes ? wqe->words[WQE_SSN] : 0;
	struct failure failure;
	struct wqe scatter;

	if (qp->fixed_wqe_bytes && wqe->words[WQE_EXTRA] != qp->req.fetch_rsn)
		return BAD_SEQUENCE("the RSN is not the next one");
	if (qp->req.fetch_read_position == rq->head)
		return MISTAKE(RX_NO_AVAIL_WQE, READ_WQE,
			       "a READ was rung before its scatter list");
	failure = nic_wqe_read_recv(nic, rq, qp->req.fetch_read_position, &scatter);
	if (failure.code)
		return failure;
	if (scatter.psn != wqe->psn ||
	    (scatter.words[WQE_SSN] != ssn && (qp->msn_in_wqe || !qp->fixed_wqe_bytes)))
		return MISTAKE(RX_MALFORMED_WQE, READ_WQE, "the halves of a READ do not match");
	if (scatter.sgl.length != wqe->length)
		return MISTAKE(RX_READRESP_LEN_MISMATCH, READ_WQE,
			       "a READ's length is not its scatter list's");
	*size_bytes = scatter.size_bytes;
	return NO_FAILURE;
}

static bool waits_for_mmq(const struct nic_qp *qp, const struct wqe *wqe)
{
	return qp->fixed_wqe_bytes && wqe->words[WQE_OPERATION] & OPERATION_FENCE &&
	       sequence_diff(qp->req.fsn, wqe->words[WQE_FENCE_BOUND]) < 0;
}

static bool waits_for_reads(const struct nic *nic, const struct nic_qp *qp, const struct wqe *wqe)
{
	bool oob_fence = wqe->words[WQE_OPERATION] & OPERATION_FENCE;

	if (wqe->type == WQE_READ && qp->req.reads >= MAX(qp->attr.max_reads, 1))
		return true;
	if (!qp->req.reads || nic_breaks(nic, NIC_READ_FENCE))
		return false;
	if (!qp->fixed_wqe_bytes)
		return oob_fence && nic_is(nic, NIC_LEGACY_FENCE_WAITS);
	return wqe->words[WQE_HEADER] & (oob_fence ? HEADER_FENCE_EXTENDED : HEADER_FENCE);
}

static bool is_empty_write(const struct wqe *wqe)
{
	return wqe->type == WQE_WRITE && !wqe->length;
}

/* A wake-up is the provider's doing, not a request of the program's. */
static bool counts_for_faults(const struct nic_qp *qp, const struct wqe *wqe)
{
	return !qp->req.fetch_counted && !(nic_qp_is_spared(qp) && is_empty_write(wqe));
}

/* Takes on the WQE at fetch_position, whose fences have cleared. */
static struct failure begin(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe)
{
	struct nic_requester *req = &qp->req;
	struct failure failure = NO_FAILURE;
	uint32_t read_bytes = 0;

	if (!is_empty_write(wqe) || wqe->words[WQE_RKEY])
		qp->only_wakes = false;
	if (counts_for_faults(qp, wqe))
		req->injected_error = nic_inject_send(nic);
	req->fetch_counted = true;
	if (req->injected_error)
		return FAILURE(req->injected_error);
	if (wqe->psn != req->psn)
		return BAD_SEQUENCE("the PSN is not the next one");
	if (wqe->words[WQE_SSN] != req->fetch_ssn)
		return BAD_SEQUENCE("the SSN is not the next one");
	if (waits_for_mmq(qp, wqe))
		return BAD_SEQUENCE("a fence waits for an MMQ WQE that was not rung");
	if (qp->rollback)
		failure = nic_wqe_check_rollback(nic, &qp->queues[NIC_SQ], req->position);
	if (!failure.code && wqe->type == WQE_READ)
		failure = check_read(nic, qp, wqe, &read_bytes);
	if (failure.code)
		return failure;

	if (wqe->type == WQE_READ) {
		req->reads++;
		req->fetch_read_position += read_bytes;
		req->fetch_rsn = (req->fetch_rsn + 1) & RSN_MASK;
	}
	req->fetch_position += wqe->size_bytes;
	req->fetch_ssn = sequence_add(req->fetch_ssn, 1);
	req->fetch_counted = false;
	return NO_FAILURE;
}

/* Describes the packet of this WQE that has the requester's PSN. Returns the PSNs that it uses. */
static uint32_t describe(const struct nic_qp *qp, const struct wqe *wqe, uint32_t offset,
			 struct packet *packet)
{
	static const uint8_t flags[] = {
		[WQE_SEND] = PACKET_SEND,
		[WQE_SEND_IMM] = PACKET_SEND | PACKET_IMM,
		[WQE_SEND_INV] = PACKET_SEND | PACKET_INV,
		[WQE_WRITE] = PACKET_WRITE,
		[WQE_WRITE_IMM] = PACKET_WRITE | PACKET_IMM,
	};
	const uint32_t *words = wqe->words;
	uint64_t address = (uint64_t)words[WQE_VALUE] << 32 | words[WQE_ADDRESS_LOW];
	uint32_t left = wqe->length - offset;

	*packet = (struct packet){
		.psn = qp->req.psn,
		.range = { address + offset, words[WQE_RKEY], left },
	};
	if (wqe->type == WQE_READ) {
		packet->flags = PACKET_READ | PACKET_ONLY;
		return packet_count(qp, left);
	}
	packet->length = MIN(left, 1U << qp->mtu_shift);
	packet->flags = (flags[wqe->type] & PACKET_OPERATION) | (offset ? 0 : PACKET_FIRST);
	if (packet->length == left) {
		packet->flags |= flags[wqe->type] | PACKET_LAST;
		packet->value = words[wqe->type == WQE_WRITE_IMM ? WQE_EXTRA : WQE_VALUE];
		packet->solicited = words[WQE_OPERATION] & OPERATION_SOLICITED;
	}
	packet->ack_request = qp->type == NIC_QP_RC && (packet->flags & PACKET_LAST ||
							!(packet->psn % ACK_INTERVAL_PACKETS));
	return 1;
}

static void advance(struct nic *nic, struct nic_qp *qp, uint32_t psns)
{
	struct nic_requester *req = &qp->req;

	if (req->psn != req->unsent_psn)
		nic_count(nic, NIC_STAT_RETRANSMITS);
	req->psn = sequence_add(req->psn, psns);
	if (sequence_diff(req->psn, req->unsent_psn) > 0)
		req->unsent_psn = req->psn;
	if (qp->type == NIC_QP_UC)
		req->unacked_psn = req->psn;
	else if (qp->deadline == NIC_NEVER)
		nic_retry_timer_start(nic, qp);
}

/* The error CQE vouches for every earlier WQE, so a failure waits until those are acknowledged. */
static enum turn fail_in_order(struct nic *nic, struct nic_qp *qp, struct failure failure)
{
	if (qp->queues[NIC_SQ].tail == qp->req.position)
		nic_qp_fail(nic, &qp->queues[NIC_SQ], failure);
	return TURN_IDLE;
}

static bool window_is_open(const struct nic_requester *req)
{
	return sequence_diff(req->psn, req->unacked_psn) < WINDOW_PACKETS;
}

/* Sends the rest of a WQE, as far as it can. TURN_MORE also means that it finished. */
static enum turn send_packets(struct nic *nic, struct nic_qp *qp, const struct wqe *wqe,
			      unsigned int *budget)
{
	struct nic_requester *req = &qp->req;
	struct packet packet = { 0 };

	while (!(packet.flags & PACKET_LAST)) {
		uint32_t index = (req->psn - wqe->psn) & LOW24, offset = index << qp->mtu_shift;
		struct failure failure;
		struct outgoing out;
		uint32_t psns;

		if (index >= packet_count(qp, wqe->length))
			return fail_in_order(nic, qp, BAD_SEQUENCE("an unfinished WQE changed"));
		if (!*budget)
			return TURN_MORE;
		if (!window_is_open(req))
			return TURN_IDLE;
		psns = describe(qp, wqe, offset, &packet);
		if (!nic_packet_begin(nic, qp, &qp->attr.route, &packet, &out))
			return TURN_BLOCKED;
		failure = nic_gather(nic, qp->queues[NIC_SQ].pd, &wqe->sgl, offset, packet.payload,
				     packet.length);
		if (failure.code)
			return fail_in_order(nic, qp, failure);
		nic_packet_send(nic, &out);
		advance(nic, qp, psns);
		--*budget;
	}
	req->position += wqe->size_bytes;
	if (qp->type == NIC_QP_UC)
		nic_sq_finish_unreliable(nic, qp, wqe);
	return TURN_MORE;
}

static enum turn serve_wqe(struct nic *nic, struct nic_qp *qp, unsigned int *budget)
{
	const struct nic_wq *sq = &qp->queues[NIC_SQ], *mmq = &qp->queues[NIC_MMQ];
	struct nic_requester *req = &qp->req;
	struct failure failure;
	struct wqe wqe;

	failure = nic_wqe_read_send(nic, sq, req->position, &wqe);
	if (!failure.code && req->position == req->fetch_position) {
		if (waits_for_reads(nic, qp, &wqe) ||
		    (waits_for_mmq(qp, &wqe) && mmq->head != mmq->tail))
			return TURN_IDLE;
		failure = begin(nic, qp, &wqe);
	} else if (!failure.code && qp->rollback) {
		failure = nic_wqe_check_rollback(nic, sq, req->position);
	}
	if (nic->removed)
		return TURN_IDLE;
	return failure.code ? fail_in_order(nic, qp, failure) : send_packets(nic, qp, &wqe, budget);
}

enum turn nic_serve_sq(struct nic *nic, struct nic_qp *qp, unsigned int *budget)
{
	const struct nic_wq *sq = &qp->queues[NIC_SQ];
	const struct nic_requester *req = &qp->req;
	enum turn turn = TURN_MORE;

	while (turn == TURN_MORE) {
		if (req->position == sq->head || req->rnr_wait ||
		    (req->rnr_probe && req->position != sq->tail))
			return TURN_IDLE;
		if (!*budget)
			break;
		turn = serve_wqe(nic, qp, budget);
	}
	return turn;
}
