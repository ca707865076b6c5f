// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What travels between adapters, and its framing as RoCE v2 on Ethernet. */
#ifndef SIM_NIC_WIRE_H
#define SIM_NIC_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	NIC_PACKET_MAX = 4096 + 32,	    /* From the BTH to the padding. */
	NIC_FRAME_HEADER_MAX = 14 + 40 + 8, /* Ethernet, IPv6 and UDP. */
	NIC_ICRC_BYTES = 4,
	NIC_ROCE_FRAME_MAX = NIC_FRAME_HEADER_MAX + NIC_PACKET_MAX + NIC_ICRC_BYTES,
	NIC_ROCE_PORT = 4791,
};

/*
 * Taking a request may need room for its ACK; taking a response never needs the wire. A wire of
 * bounded size must therefore queue the two apart, or two full directions would deadlock.
 */
enum nic_lane {
	NIC_LANE_REQUEST,
	NIC_LANE_RESPONSE,
	NIC_LANES,
};

/* Addresses are in wire order. IPs are GIDs: IPv4 is ::ffff:a.b.c.d. */
struct nic_route {
	uint32_t dest_qpn;
	uint8_t src_ip[16];
	uint8_t dest_ip[16];
	uint8_t dest_mac[6];
	uint16_t src_port;
	uint8_t hop_limit;
	uint8_t dscp;
};

/*
 * Writes the packet as an Ethernet frame, with a zero ICRC, and returns the frame's length. The
 * frame needs room for NIC_FRAME_HEADER_MAX + length + NIC_ICRC_BYTES.
 */
size_t nic_frame_build(void *frame, const uint8_t src_mac[6], const struct nic_route *route,
		       const void *packet, size_t length);

/* Returns the packet inside a RoCE v2 frame, with its length and route; null for other frames. */
const void *nic_frame_parse(const void *frame, size_t frame_length, struct nic_route *route,
			    size_t *length);

#endif
