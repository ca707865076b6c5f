// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Ethernet, IP, TCP and UDP headers: what RoCE framing and the Ethernet offloads need of them. */
#ifndef SIM_NIC_IP_H
#define SIM_NIC_IP_H

#include "sim/nic/nic.h"

enum {
	MAC_BYTES = 6,
	ETHER_BYTES = 14,
	VLAN_BYTES = 4,
	IPV4_BYTES = 20,
	IPV6_BYTES = 40,
	UDP_BYTES = 8,
	TCP_BYTES = 20,
	ETHER_IPV4 = 0x0800,
	ETHER_VLAN = 0x8100,
	ETHER_IPV6 = 0x86dd,
	PROTOCOL_TCP = 6,
	PROTOCOL_UDP = 17,
};

/* Where things are in an IP frame. All of it lies within the frame. */
struct ip_layout {
	bool ipv6;
	uint32_t protocol; /* 0 for a fragment, or if the transport header is cut short. */
	uint32_t ip;
	uint32_t addresses; /* The source, then the destination. */
	uint32_t address_bytes;
	uint32_t transport;
	uint32_t end;
};

/* Without trust_length the packet is taken to fill the frame, as before segmentation. */
bool nic_ip_parse(struct ip_layout *layout, const uint8_t *frame, size_t length, bool trust_length);

bool nic_route_is_ipv4(const struct nic_route *route);

/* Writes the IP header for a UDP datagram of this size, and returns its size. */
uint32_t nic_ip_build(uint8_t *header, const struct nic_route *route, uint32_t udp_bytes);

/* Both give 0 for a header whose stored checksum is right. */
uint16_t nic_ip_checksum(const uint8_t *header, uint32_t length);
uint16_t nic_transport_checksum(const uint8_t *frame, const struct ip_layout *layout);

/* Fills in the checksums that a transmit WQE's flags ask for. */
void nic_offload_checksums(uint8_t *frame, const struct ip_layout *layout, uint32_t tx_flags);

/* Turns the headers of a large TCP packet into those of one of its segments. */
void nic_offload_segment(uint8_t *frame, const struct ip_layout *layout, uint32_t index,
			 uint32_t offset, bool last);

/* Returns a receive CQE's checksum and hash-type bits, and gives the RSS hash. */
uint32_t nic_offload_receive(const uint8_t *frame, const struct ip_layout *layout,
			     const uint8_t *key, uint32_t *hash);

#endif
