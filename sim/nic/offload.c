// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The Ethernet offloads: checksums, TCP segmentation and the Toeplitz hash. */
#include "sim/nic/internal.h"
#include "sim/nic/ip.h"

enum {
	TCP_FIN = 0x01,
	TCP_PSH = 0x08,
	TCP_CWR = 0x80,

	/* As Linux's driver reads a CQE. Those of IPv6 are three bits up. */
	HASH_IP = 1 << 0,
	HASH_TCP = 1 << 1,
	HASH_UDP = 1 << 2,
	HASH_IPV6_SHIFT = 3,
};

static uint32_t add_bytes(uint32_t sum, const uint8_t *bytes, uint32_t length)
{
	for (uint32_t i = 0; i + 1 < length; i += 2)
		sum += get_be(bytes + i, 2);
	return length & 1 ? sum + (bytes[length - 1] << 8) : sum;
}

static uint16_t fold(uint32_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

uint16_t nic_ip_checksum(const uint8_t *header, uint32_t length)
{
	return fold(add_bytes(0, header, length));
}

uint16_t nic_transport_checksum(const uint8_t *frame, const struct ip_layout *layout)
{
	uint32_t length = layout->end - layout->transport;
	uint32_t sum = add_bytes(layout->protocol + length, frame + layout->addresses,
				 2 * layout->address_bytes);

	return fold(add_bytes(sum, frame + layout->transport, length));
}

void nic_offload_checksums(uint8_t *frame, const struct ip_layout *layout, uint32_t tx_flags)
{
	uint8_t *ip = frame + layout->ip, *stored;
	uint16_t checksum;

	if (tx_flags & TX_IP_CHECKSUM && !layout->ipv6) {
		put_be(ip + 10, 2, 0);
		put_be(ip + 10, 2, nic_ip_checksum(ip, layout->transport - layout->ip));
	}
	if (tx_flags & TX_TCP_CHECKSUM && layout->protocol == PROTOCOL_TCP)
		stored = frame + layout->transport + 16;
	else if (tx_flags & TX_UDP_CHECKSUM && layout->protocol == PROTOCOL_UDP)
		stored = frame + layout->transport + 6;
	else
		return;
	put_be(stored, 2, 0);
	checksum = nic_transport_checksum(frame, layout);
	/* For UDP, 0 would mean that there is none. */
	put_be(stored, 2, checksum || layout->protocol == PROTOCOL_TCP ? checksum : 0xffff);
}

void nic_offload_segment(uint8_t *frame, const struct ip_layout *layout, uint32_t index,
			 uint32_t offset, bool last)
{
	uint8_t *ip = frame + layout->ip, *tcp = frame + layout->transport;

	if (layout->ipv6) {
		put_be(ip + 4, 2, layout->end - layout->ip - IPV6_BYTES);
	} else {
		put_be(ip + 2, 2, layout->end - layout->ip);
		put_be(ip + 4, 2, get_be(ip + 4, 2) + index);
	}
	put_be(tcp + 4, 4, get_be(tcp + 4, 4) + offset);
	if (index)
		tcp[13] &= ~TCP_CWR;
	if (!last)
		tcp[13] &= ~(TCP_FIN | TCP_PSH);
}

/* Hashes bytes that stand at this offset of the input. */
static uint32_t toeplitz(const uint8_t *key, uint32_t offset, const uint8_t *bytes, uint32_t length)
{
	uint32_t hash = 0;

	for (uint32_t i = 0; i < length; i++) {
		uint64_t window = get_be(key + offset + i, 5);

		for (int bit = 0; bit < 8; bit++)
			if (bytes[i] & 0x80 >> bit)
				hash ^= window >> (8 - bit);
	}
	return hash;
}

static uint32_t verdict(uint32_t good, uint16_t checksum)
{
	return checksum ? good << 1 : good;
}

uint32_t nic_offload_receive(const uint8_t *frame, const struct ip_layout *layout,
			     const uint8_t *key, uint32_t *hash)
{
	const uint8_t *transport = frame + layout->transport;
	uint32_t flags = 0, type = HASH_IP;

	if (!layout->ipv6)
		flags = verdict(RX_IP_GOOD, nic_ip_checksum(frame + layout->ip,
							    layout->transport - layout->ip));
	if (layout->protocol == PROTOCOL_TCP) {
		type = HASH_TCP;
		flags |= verdict(RX_TCP_GOOD, nic_transport_checksum(frame, layout));
	} else if (layout->protocol == PROTOCOL_UDP) {
		type = HASH_UDP;
		if (get_be(transport + 6, 2))
			flags |= verdict(RX_UDP_GOOD, nic_transport_checksum(frame, layout));
	}
	*hash = toeplitz(key, 0, frame + layout->addresses, 2 * layout->address_bytes);
	if (type != HASH_IP)
		*hash ^= toeplitz(key, 2 * layout->address_bytes, transport, 4);
	return flags | place(layout->ipv6 ? type << HASH_IPV6_SHIFT : type, RX_HASH_TYPE);
}
