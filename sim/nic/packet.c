// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Encodes and decodes transport headers, and hands each arriving packet to its QP. */
#include "sim/nic/internal.h"

enum {
	HEADERS_MAX_BYTES = 32,
	OPCODE_TRANSPORT = 0xe0,
	OPCODE_OPERATION = 0x1f,
	DEFAULT_PKEY = 0xffff,
};

#define BTH_SOLICITED BIT(23)
#define BTH_PADDING BITS(21, 20)
#define BTH_ACK_REQUEST BIT(31)

#define OPCODES(X)                                                                                 \
	X(0, PACKET_SEND | PACKET_FIRST)                                                           \
	X(1, PACKET_SEND)                                                                          \
	X(2, PACKET_SEND | PACKET_LAST)                                                            \
	X(3, PACKET_SEND | PACKET_LAST | PACKET_IMM)                                               \
	X(4, PACKET_SEND | PACKET_ONLY)                                                            \
	X(5, PACKET_SEND | PACKET_ONLY | PACKET_IMM)                                               \
	X(6, PACKET_WRITE | PACKET_FIRST)                                                          \
	X(7, PACKET_WRITE)                                                                         \
	X(8, PACKET_WRITE | PACKET_LAST)                                                           \
	X(9, PACKET_WRITE | PACKET_LAST | PACKET_IMM)                                              \
	X(10, PACKET_WRITE | PACKET_ONLY)                                                          \
	X(11, PACKET_WRITE | PACKET_ONLY | PACKET_IMM)                                             \
	X(12, PACKET_READ | PACKET_ONLY)                                                           \
	X(13, PACKET_READ_RESPONSE | PACKET_FIRST)                                                 \
	X(14, PACKET_READ_RESPONSE)                                                                \
	X(15, PACKET_READ_RESPONSE | PACKET_LAST)                                                  \
	X(16, PACKET_READ_RESPONSE | PACKET_ONLY)                                                  \
	X(17, PACKET_ACK | PACKET_ONLY)                                                            \
	X(22, PACKET_SEND | PACKET_LAST | PACKET_INV)                                              \
	X(23, PACKET_SEND | PACKET_ONLY | PACKET_INV)

#define FLAGS_OF(opcode, flags) [opcode] = (flags),
#define OPCODE_OF(opcode, flags) [flags] = (opcode),
static const uint8_t flags_of[OPCODE_OPERATION + 1] = { OPCODES(FLAGS_OF) };
static const uint8_t opcode_of[128] = { OPCODES(OPCODE_OF) };

static bool has_reth(const struct packet *packet)
{
	uint32_t operation = packet_operation(packet);

	return packet->flags & PACKET_FIRST &&
	       (operation == PACKET_WRITE || operation == PACKET_READ);
}

static bool has_aeth(const struct packet *packet)
{
	return packet_lane(packet) == NIC_LANE_RESPONSE && packet->flags & PACKET_ONLY;
}

static bool has_value(const struct packet *packet)
{
	return packet->flags & (PACKET_IMM | PACKET_INV);
}

static uint32_t header_bytes(const struct packet *packet)
{
	return BTH_BYTES + (packet->transport == TRANSPORT_UD ? 8 : 0) +
	       (has_reth(packet) ? 16 : 0) + (has_aeth(packet) ? 4 : 0) +
	       (has_value(packet) ? 4 : 0);
}

static bool transport_has(enum transport transport, uint32_t flags)
{
	switch (transport) {
	case TRANSPORT_RC:
		return flags;
	case TRANSPORT_UC:
		return flags && flags < PACKET_READ && !(flags & PACKET_INV);
	case TRANSPORT_UD:
		return (flags & ~PACKET_IMM) == (PACKET_SEND | PACKET_ONLY);
	}
	return false;
}

static uint32_t take_word(const uint8_t **at)
{
	*at += 4;
	return get_be(*at - 4, 4);
}

static void put_word(uint8_t **at, uint32_t word)
{
	put_be(*at, 4, word);
	*at += 4;
}

static void parse_extensions(struct packet *packet, const uint8_t *at)
{
	if (packet->transport == TRANSPORT_UD) {
		packet->qkey = take_word(&at);
		packet->src_qpn = take_word(&at) & LOW24;
	}
	if (has_reth(packet)) {
		packet->range.address = (uint64_t)take_word(&at) << 32;
		packet->range.address |= take_word(&at);
		packet->range.key = take_word(&at);
		packet->range.length = take_word(&at);
	}
	if (has_aeth(packet)) {
		uint32_t word = take_word(&at);

		packet->syndrome = field(word, HIGH8);
		packet->msn = word & LOW24;
	}
	if (has_value(packet))
		packet->value = take_word(&at);
}

bool nic_packet_parse(struct packet *packet, const void *bytes, size_t length)
{
	uint8_t headers[HEADERS_MAX_BYTES];
	const uint8_t *at = headers;
	uint32_t first, last, overhead;

	if (length < BTH_BYTES || length > NIC_PACKET_MAX || length % 4)
		return false;
	/* The sender can still write the original, so only the copy is checked and used. */
	memcpy(headers, bytes, MIN(length, sizeof(headers)));

	first = take_word(&at);
	*packet = (struct packet){
		.transport = field(first, HIGH8) & OPCODE_TRANSPORT,
		.flags = flags_of[field(first, HIGH8) & OPCODE_OPERATION],
		.solicited = first & BTH_SOLICITED,
		.dest_qpn = take_word(&at) & LOW24,
	};
	last = take_word(&at);
	packet->psn = last & LOW24;
	packet->ack_request = last & BTH_ACK_REQUEST;

	overhead = header_bytes(packet) + field(first, BTH_PADDING);
	if (!transport_has(packet->transport, packet->flags) || length < overhead)
		return false;
	parse_extensions(packet, at);
	packet->payload = (uint8_t *)bytes + header_bytes(packet);
	packet->length = length - overhead;
	return true;
}

static uint8_t *put_headers(uint8_t *at, const struct packet *packet, uint32_t padding)
{
	put_word(&at, place(packet->transport | opcode_of[packet->flags], HIGH8) |
			      (packet->solicited ? BTH_SOLICITED : 0) |
			      place(padding, BTH_PADDING) | DEFAULT_PKEY);
	put_word(&at, packet->dest_qpn);
	put_word(&at, (packet->ack_request ? BTH_ACK_REQUEST : 0) | packet->psn);
	if (packet->transport == TRANSPORT_UD) {
		put_word(&at, packet->qkey);
		put_word(&at, packet->src_qpn);
	}
	if (has_reth(packet)) {
		put_word(&at, packet->range.address >> 32);
		put_word(&at, packet->range.address);
		put_word(&at, packet->range.key);
		put_word(&at, packet->range.length);
	}
	if (has_aeth(packet))
		put_word(&at, place(packet->syndrome, HIGH8) | packet->msn);
	if (has_value(packet))
		put_word(&at, packet->value);
	return at;
}

static enum transport transport_of(const struct nic_qp *qp)
{
	if (qp->type == NIC_QP_RC)
		return TRANSPORT_RC;
	return qp->type == NIC_QP_UC ? TRANSPORT_UC : TRANSPORT_UD;
}

bool nic_packet_begin(struct nic *nic, const struct nic_qp *qp, const struct nic_route *route,
		      struct packet *packet, struct outgoing *out)
{
	uint32_t padding = -packet->length & 3;

	packet->transport = transport_of(qp);
	packet->dest_qpn = route->dest_qpn;
	out->route = route;
	out->lane = packet_lane(packet);
	out->payload_bytes = packet->length;
	out->length = header_bytes(packet) + packet->length + padding;
	if (nic_wire_is_cut(nic, qp))
		out->bytes = nic->scratch;
	else
		out->bytes = nic->ops.tx_reserve(nic->ctx, route, out->lane, out->length);
	if (!out->bytes)
		return false;

	if (padding)
		put_be(out->bytes + out->length - 4, 4, 0);
	packet->payload = put_headers(out->bytes, packet, padding);
	return true;
}

void nic_packet_send(struct nic *nic, const struct outgoing *out)
{
	nic_count(nic, NIC_STAT_PACKETS);
	nic->stats.port[NIC_PORT_TX_BYTES] += out->payload_bytes;
	nic->seen.packets++;
	if (out->bytes != nic->scratch)
		nic->ops.tx_commit(nic->ctx, out->route, out->lane, out->bytes, out->length);
}

static struct nic_qp *destination(struct nic *nic, const struct packet *packet)
{
	struct nic_wq *rq = nic_table_find(&nic->recv_queues, packet->dest_qpn);

	if (!rq || !rq->qp || rq->kind != NIC_RQ || transport_of(rq->qp) != packet->transport)
		return NULL;
	return rq->qp;
}

static bool receives(const struct nic *nic, const struct nic_qp *qp)
{
	if (nic->removed)
		return false;
	if (qp->state == NIC_QP_ERR)
		return nic_breaks(nic, NIC_ERR_STOPS_DMA);
	return qp->state >= NIC_QP_RTR;
}

static bool deliver(struct nic *nic, struct nic_qp *qp, const struct nic_route *route,
		    const struct packet *packet)
{
	if (!qp || !receives(nic, qp))
		return nic_drop(nic);
	if (packet->transport == TRANSPORT_UD)
		nic_ud_receive(nic, qp, route, packet);
	else if (packet_lane(packet) == NIC_LANE_RESPONSE)
		nic_take_response(nic, qp, packet);
	else if (!nic_take_request(nic, qp, packet))
		return false;
	nic_count(nic, NIC_STAT_PACKETS_RECEIVED);
	nic->stats.port[NIC_PORT_RX_BYTES] += packet->length;
	return true;
}

bool nic_deliver(struct nic *nic, const struct nic_route *route, const void *bytes, size_t length)
{
	struct packet packet;

	if (!nic_packet_parse(&packet, bytes, length))
		return nic_drop(nic);
	return deliver(nic, destination(nic, &packet), route, &packet);
}

static bool is_wake_up(const struct packet *packet)
{
	return packet->flags == (PACKET_WRITE | PACKET_ONLY) && !packet->length &&
	       !packet->range.key;
}

bool nic_receive(struct nic *nic, const struct nic_route *route, const void *bytes, size_t length)
{
	static const struct nic_route unknown;
	struct packet packet;
	struct nic_qp *qp;

	nic_forget_time(nic);
	if (!route)
		route = &unknown;
	if (!nic_packet_parse(&packet, bytes, length))
		return nic_drop(nic);
	qp = destination(nic, &packet);
	if (qp && packet_lane(&packet) == NIC_LANE_REQUEST && !is_wake_up(&packet))
		qp->only_wakes = false;
	if (qp && nic_wire_is_cut(nic, qp))
		return nic_drop(nic);
	if (qp && !nic_qp_is_spared(qp)) {
		if (nic_inject(nic, nic->faults.loss))
			return nic_drop(nic);
		if (nic_delays(nic, packet_lane(&packet)))
			return nic_delay(nic, packet_lane(&packet), route, bytes, length);
	}
	return deliver(nic, qp, route, &packet);
}
