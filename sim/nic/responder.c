// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Carries out a peer's RC and UC requests. */
#include "sim/nic/internal.h"

enum {
	ACCESS_REMOTE_WRITE = 2,
	ACCESS_REMOTE_READ = 4,
};

/* What a request packet leaves to be done once its ACK is on the wire. */
struct outcome {
	struct failure failure;
	struct last_byte last;
	uint32_t recv_bytes; /* The size of the receive WQE that it used. */
};

/* Reserves the packet that acknowledges this PSN; the syndrome can be set later. */
static bool begin_ack(struct nic *nic, struct nic_qp *qp, uint32_t psn, struct outgoing *out)
{
	struct packet ack = { .flags = PACKET_ACK | PACKET_ONLY, .psn = psn };

	return nic_packet_begin(nic, qp, &qp->attr.route, &ack, out);
}

static void send_ack(struct nic *nic, const struct nic_qp *qp, const struct outgoing *out,
		     uint32_t syndrome)
{
	put_be(out->bytes + out->length - 4, 4, place(syndrome, HIGH8) | qp->resp.msn);
	nic_packet_send(nic, out);
	if ((syndrome & SYNDROME_KIND) == SYNDROME_RNR)
		nic_count(nic, NIC_STAT_RNR_NAKS);
	else
		nic_count(nic, syndrome & SYNDROME_KIND ? NIC_STAT_NAKS : NIC_STAT_ACKS);
}

static bool answer(struct nic *nic, struct nic_qp *qp, uint32_t psn, uint32_t syndrome)
{
	struct outgoing out;

	if (!begin_ack(nic, qp, psn, &out))
		return false;
	send_ack(nic, qp, &out, syndrome);
	return true;
}

static uint32_t syndrome_of(struct failure failure)
{
	switch (failure.code) {
	case RX_OP_REQ:
	case RX_PKT_LEN:
	case RX_MSG_LEN_OVFL:
		return SYNDROME_INVALID;
	case RX_RKEY_MISCONFIG:
	case RX_RKEY_RIGHT:
	case RX_RKEY_RANGE:
		return SYNDROME_ACCESS;
	default:
		return SYNDROME_OPERATION;
	}
}

/* Sends a fatal NAK and fails the QP; false, with neither done, if the wire is full. */
static bool refuse(struct nic *nic, struct nic_wq *wq, uint32_t psn, struct failure failure)
{
	if (!answer(nic, wq->qp, psn, syndrome_of(failure)))
		return false;
	nic_qp_fail(nic, wq, failure);
	return true;
}

/* As InfiniBand says, the key of an empty request is not looked at. */
static struct failure resolve_remote(struct nic *nic, const struct nic_qp *qp,
				     const struct nic_remote_range *range, enum key_use use,
				     struct nic_view *view)
{
	if (!(qp->attr.access &
	      (use == KEY_REMOTE_READ ? ACCESS_REMOTE_READ : ACCESS_REMOTE_WRITE)))
		return FAILURE(RX_RKEY_RIGHT);
	if (range->length > NIC_MAX_MESSAGE_BYTES)
		return FAILURE(RX_OP_REQ);
	if (!range->length)
		return nic_breaks(nic, NIC_EMPTY_WRITE) ? FAILURE(RX_RKEY_MISCONFIG) : NO_FAILURE;
	return nic_resolve(nic, qp->queues[NIC_RQ].pd, range, use, view);
}

static enum turn send_read_packet(struct nic *nic, struct nic_qp *qp)
{
	struct nic_responder *resp = &qp->resp;
	uint32_t left = resp->read.length - resp->read_offset;
	struct packet packet = {
		.flags = PACKET_READ_RESPONSE | (resp->read_offset ? 0 : PACKET_FIRST),
		.psn = resp->read_psn,
		.syndrome = SYNDROME_ACK,
		.msn = resp->msn,
		.length = MIN(left, 1U << qp->mtu_shift),
	};
	struct nic_view view = { 0 };
	struct failure failure;
	struct outgoing out;

	if (packet.length == left)
		packet.flags |= PACKET_LAST;
	if (!nic_packet_begin(nic, qp, &qp->attr.route, &packet, &out))
		return TURN_BLOCKED;
	/* The key is checked for each packet, since the MR can go at any time. */
	failure = resolve_remote(nic, qp, &resp->read, KEY_REMOTE_READ, &view);
	if (!failure.code &&
	    !nic_read(nic, &view, resp->read_offset, packet.payload, packet.length))
		failure = MISTAKE(RX_PCIE, DMA, "a buffer to be read is not mapped");
	if (failure.code)
		return refuse(nic, &qp->queues[NIC_RESPONDER_SQ], packet.psn, failure) ?
			       TURN_IDLE :
			       TURN_BLOCKED;
	nic_packet_send(nic, &out);
	resp->read_psn = sequence_add(resp->read_psn, 1);
	resp->read_offset += packet.length;
	resp->reading = !(packet.flags & PACKET_LAST);
	return TURN_MORE;
}

enum turn nic_serve_reads(struct nic *nic, struct nic_qp *qp, unsigned int *budget)
{
	for (; qp->resp.reading; --*budget) {
		enum turn turn;

		if (!*budget)
			return TURN_MORE;
		turn = send_read_packet(nic, qp);
		if (turn != TURN_MORE)
			return turn;
	}
	return TURN_IDLE;
}

static void begin_read(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	qp->resp.reading = true;
	qp->resp.read = packet->range;
	qp->resp.read_psn = packet->psn;
	qp->resp.read_offset = 0;
	nic_schedule(nic, &qp->queues[NIC_RESPONDER_SQ]);
}

static bool take_read(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct nic_responder *resp = &qp->resp;

	if (resp->operation || packet->length || !qp->attr.max_dest_reads ||
	    packet->range.length > NIC_MAX_MESSAGE_BYTES)
		return refuse(nic, &qp->queues[NIC_RQ], packet->psn, FAILURE(RX_OP_REQ));
	nic->stats.port[NIC_PORT_RX_READS]++;
	begin_read(nic, qp, packet);
	resp->psn = sequence_add(resp->psn, packet_count(qp, packet->range.length));
	resp->msn = sequence_add(resp->msn, 1);
	resp->nak_sent = false;
	return true;
}

static bool claims_receive(const struct packet *packet)
{
	return packet->flags &
	       (packet_operation(packet) == PACKET_SEND ? PACKET_FIRST : PACKET_IMM);
}

static struct failure read_receive(struct nic *nic, struct nic_qp *qp, const struct packet *packet,
				   struct wqe *wqe)
{
	const struct nic_wq *rq = &qp->queues[NIC_RQ];
	uint32_t injected = 0;

	if (claims_receive(packet))
		injected = nic_inject_wqe(nic, &nic->faults.recv_error, &nic->seen.recv_wqes);
	return injected ? FAILURE(injected) : nic_wqe_read_recv(nic, rq, rq->tail, wqe);
}

static struct failure place_send(struct nic *nic, struct nic_qp *qp, const struct packet *packet,
				 struct outcome *outcome)
{
	uint32_t pd = qp->queues[NIC_RQ].pd, offset = qp->resp.offset;
	struct failure failure;
	struct wqe wqe;

	failure = read_receive(nic, qp, packet, &wqe);
	if (failure.code)
		return failure;
	outcome->recv_bytes = wqe.size_bytes;
	if (offset + packet->length > MIN(wqe.sgl.length, NIC_MAX_MESSAGE_BYTES))
		return FAILURE(RX_MSG_LEN_OVFL);
	failure = nic_scatter(nic, pd, &wqe.sgl, offset, packet->payload, packet->length,
			      packet->flags & PACKET_LAST ? &outcome->last : NULL);
	if (!failure.code && packet->flags & PACKET_INV &&
	    nic_invalidate(nic, pd, packet->value).code)
		return FAILURE(RX_RKEY_MISCONFIG);
	return failure;
}

static struct failure place_write(struct nic *nic, struct nic_qp *qp, const struct packet *packet,
				  struct outcome *outcome)
{
	struct nic_responder *resp = &qp->resp;
	bool last = packet->flags & PACKET_LAST;
	struct nic_view view = { 0 };
	struct failure failure;
	uint32_t left;

	if (packet->flags & PACKET_FIRST)
		resp->write = packet->range;
	left = resp->write.length - resp->offset;
	if (last ? packet->length != left : packet->length >= left)
		return FAILURE(RX_OP_REQ);
	failure = resolve_remote(nic, qp, &resp->write, KEY_REMOTE_WRITE, &view);
	if (failure.code)
		return failure;
	if (packet->flags & PACKET_IMM) {
		struct wqe wqe;

		failure = read_receive(nic, qp, packet, &wqe);
		if (failure.code)
			return failure;
		outcome->recv_bytes = wqe.size_bytes;
	}
	return nic_store(nic, &view, resp->offset, packet->payload, packet->length,
			 last ? &outcome->last : NULL);
}

/* Places all of a SEND or WRITE packet but the message's last byte. */
static struct outcome place_data(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct nic_responder *resp = &qp->resp;
	uint32_t operation = packet_operation(packet), mtu = 1U << qp->mtu_shift;
	bool last = packet->flags & PACKET_LAST;
	struct outcome outcome = { 0 };

	if (packet->flags & PACKET_FIRST)
		resp->offset = 0;
	if (resp->operation != (packet->flags & PACKET_FIRST ? 0 : operation))
		outcome.failure = FAILURE(RX_OP_REQ);
	else if (last ? packet->length > mtu : packet->length != mtu)
		outcome.failure = FAILURE(RX_PKT_LEN);
	else if (operation == PACKET_SEND)
		outcome.failure = place_send(nic, qp, packet, &outcome);
	else
		outcome.failure = place_write(nic, qp, packet, &outcome);
	if (outcome.failure.code)
		return outcome;

	resp->psn = sequence_add(packet->psn, 1);
	resp->msn = sequence_add(resp->msn, last);
	resp->offset += packet->length;
	resp->operation = last ? 0 : operation;
	resp->nak_sent = false;
	return outcome;
}

static uint32_t cqe_type_of(const struct packet *packet)
{
	if (packet_operation(packet) == PACKET_WRITE)
		return CQE_WRITE_IMM;
	if (packet->flags & PACKET_INV)
		return CQE_SEND_INV;
	return packet->flags & PACKET_IMM ? CQE_SEND_IMM : CQE_SEND;
}

/* Lets the program see a message whose last packet this was. */
static void show(struct nic *nic, struct nic_qp *qp, const struct packet *packet,
		 const struct outcome *outcome)
{
	struct nic_wq *rq = &qp->queues[NIC_RQ];
	uint32_t position = rq->tail;

	if (!(packet->flags & PACKET_LAST))
		return;
	nic_count(nic, NIC_STAT_MESSAGES_RECEIVED);
	nic->stats.count[NIC_STAT_BYTES_RECEIVED] += qp->resp.offset;
	nic->stats.port[packet_operation(packet) == PACKET_WRITE ? NIC_PORT_RX_WRITES :
								   NIC_PORT_RX_SENDS]++;
	last_byte_place(&outcome->last);
	if (!outcome->recv_bytes)
		return;
	rq->tail += outcome->recv_bytes;
	nic_complete(nic, rq,
		     (uint32_t[NIC_CQE_WORDS]){ cqe_type_of(packet), qp->resp.offset, packet->psn,
						packet->value, position });
}

static bool lacks_receive(const struct nic_qp *qp, const struct packet *packet)
{
	return claims_receive(packet) && qp->queues[NIC_RQ].head == qp->queues[NIC_RQ].tail;
}

static bool take_reliable(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct outcome outcome;
	struct outgoing ack;

	/* Any packet may need an answer, and nothing can be undone once it is placed. */
	if (!begin_ack(nic, qp, packet->psn, &ack))
		return false;
	if (lacks_receive(qp, packet)) {
		send_ack(nic, qp, &ack, SYNDROME_RNR | qp->attr.min_rnr_timer);
		qp->resp.nak_sent = true;
		return true;
	}
	outcome = place_data(nic, qp, packet);
	if (outcome.failure.code) {
		send_ack(nic, qp, &ack, syndrome_of(outcome.failure));
		nic_qp_fail(nic, &qp->queues[NIC_RQ], outcome.failure);
		return true;
	}
	/* The ACK goes first: a program may exit the moment that it sees the message. */
	if (packet->ack_request || packet->flags & PACKET_LAST)
		send_ack(nic, qp, &ack, SYNDROME_ACK);
	show(nic, qp, packet, &outcome);
	return true;
}

/* UC drops the rest of a message at any gap or fault of the sender's, and starts afresh. */
static void take_unreliable(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct nic_responder *resp = &qp->resp;
	struct outcome outcome = { .failure = FAILURE(RX_OP_REQ) };

	if (packet->flags & PACKET_FIRST || packet->psn != resp->psn)
		resp->operation = 0;
	if (!lacks_receive(qp, packet))
		outcome = place_data(nic, qp, packet);
	if (!outcome.failure.code) {
		show(nic, qp, packet, &outcome);
	} else if (outcome.failure.code == RX_MSG_LEN_OVFL ||
		   syndrome_of(outcome.failure) == SYNDROME_OPERATION) {
		nic_qp_fail(nic, &qp->queues[NIC_RQ], outcome.failure);
	} else {
		resp->operation = 0;
		nic_drop(nic);
	}
}

static bool take_duplicate(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	if (packet_operation(packet) == PACKET_READ)
		begin_read(nic, qp, packet);
	else if (!answer(nic, qp, packet->psn, SYNDROME_ACK))
		return false;
	nic_count(nic, NIC_STAT_DUPLICATES);
	nic->stats.port[NIC_PORT_DUPLICATE_REQUESTS]++;
	nic->stats.port[NIC_PORT_RX_DUPLICATES]++;
	return true;
}

/* Responses go out in order, so a READ is answered in full before the next request is looked at. */
static bool finish_read(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	unsigned int unlimited = UINT_MAX;

	/* The requester has gone back, and will ask for the rest again. */
	if (packet_operation(packet) == PACKET_READ &&
	    sequence_diff(packet->psn, qp->resp.read_psn) <= 0)
		qp->resp.reading = false;
	return nic_serve_reads(nic, qp, &unlimited) == TURN_IDLE;
}

bool nic_take_request(struct nic *nic, struct nic_qp *qp, const struct packet *packet)
{
	struct nic_responder *resp = &qp->resp;
	int32_t ahead = sequence_diff(packet->psn, resp->psn);

	if (qp->type == NIC_QP_UC) {
		take_unreliable(nic, qp, packet);
		return true;
	}
	if (resp->reading) {
		if (!finish_read(nic, qp, packet))
			return false;
		if (qp->state == NIC_QP_ERR)
			return nic_drop(nic);
	}
	if (ahead < 0)
		return take_duplicate(nic, qp, packet);
	if (ahead > 0) {
		if (!resp->nak_sent && !answer(nic, qp, resp->psn, SYNDROME_SEQUENCE))
			return false;
		nic->stats.port[NIC_PORT_OUT_OF_SEQUENCE] += !resp->nak_sent;
		resp->nak_sent = true;
		return nic_drop(nic);
	}
	if (packet_operation(packet) == PACKET_READ)
		return take_read(nic, qp, packet);
	return take_reliable(nic, qp, packet);
}
