// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* InfiniBand transport packets, decoded. */
#ifndef SIM_NIC_PACKET_H
#define SIM_NIC_PACKET_H

#include "sim/nic/nic.h"

enum {
	BTH_BYTES = 12
};

enum transport {
	TRANSPORT_RC = 0x00,
	TRANSPORT_UC = 0x20,
	TRANSPORT_UD = 0x60,
};

/* An opcode is one operation, its place in the message, and at most one of IMM and INV. */
enum packet_flags {
	PACKET_FIRST = 1 << 0,
	PACKET_LAST = 1 << 1,
	PACKET_IMM = 1 << 2,
	PACKET_INV = 1 << 3,
	PACKET_SEND = 1 << 4,
	PACKET_WRITE = 2 << 4,
	PACKET_READ = 3 << 4,
	PACKET_READ_RESPONSE = 4 << 4,
	PACKET_ACK = 5 << 4,
	PACKET_OPERATION = 7 << 4,
	PACKET_ONLY = PACKET_FIRST | PACKET_LAST,
};

enum syndrome {
	SYNDROME_KIND = 0xe0,
	SYNDROME_CODE = 0x1f,
	SYNDROME_ACK = 0x1f, /* With no credit count. */
	SYNDROME_RNR = 0x20,
	SYNDROME_SEQUENCE = 0x60,
	SYNDROME_INVALID = 0x61,
	SYNDROME_ACCESS = 0x62,
	SYNDROME_OPERATION = 0x63,
};

struct packet {
	enum transport transport;
	uint32_t flags;
	uint32_t dest_qpn;
	uint32_t psn;
	bool solicited;
	bool ack_request;
	uint8_t syndrome;
	uint32_t msn;
	uint32_t value; /* The immediate, or the key to invalidate. */
	uint32_t qkey;
	uint32_t src_qpn;
	struct nic_remote_range range;
	uint32_t length;
	uint8_t *payload; /* In a received packet, only to be read. */
};

static inline uint32_t packet_operation(const struct packet *packet)
{
	return packet->flags & PACKET_OPERATION;
}

static inline enum nic_lane packet_lane(const struct packet *packet)
{
	return packet_operation(packet) >= PACKET_READ_RESPONSE ? NIC_LANE_RESPONSE :
								  NIC_LANE_REQUEST;
}

bool nic_packet_parse(struct packet *packet, const void *bytes, size_t length);

/* A packet that has its place on the wire. */
struct outgoing {
	const struct nic_route *route;
	enum nic_lane lane;
	uint8_t *bytes;
	size_t length;
	uint32_t payload_bytes;
};

/* Reserves room, writes the headers and sets packet->payload. False if the wire is full. */
bool nic_packet_begin(struct nic *nic, const struct nic_qp *qp, const struct nic_route *route,
		      struct packet *packet, struct outgoing *out);
void nic_packet_send(struct nic *nic, const struct outgoing *out);

#endif
