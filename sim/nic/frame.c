// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Builds and takes apart IP frames, and RoCE v2 within them. */
#include "sim/nic/internal.h"
#include "sim/nic/ip.h"

enum {
	IPV4_DONT_FRAGMENT = 0x4000,
	IPV4_FRAGMENT = 0x3fff,
};

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, 0xff };

bool nic_route_is_ipv4(const struct nic_route *route)
{
	return !memcmp(route->dest_ip, ipv4_prefix, sizeof(ipv4_prefix));
}

uint32_t nic_ip_build(uint8_t *header, const struct nic_route *route, uint32_t udp_bytes)
{
	if (!nic_route_is_ipv4(route)) {
		put_be(header, 4, 6U << 28 | place(route->dscp, BITS(27, 22)));
		put_be(header + 4, 2, udp_bytes);
		header[6] = PROTOCOL_UDP;
		header[7] = route->hop_limit;
		memcpy(header + 8, route->src_ip, 16);
		memcpy(header + 24, route->dest_ip, 16);
		return IPV6_BYTES;
	}
	header[0] = 0x45;
	header[1] = route->dscp << 2;
	put_be(header + 2, 2, IPV4_BYTES + udp_bytes);
	put_be(header + 4, 4, IPV4_DONT_FRAGMENT);
	header[8] = route->hop_limit;
	header[9] = PROTOCOL_UDP;
	put_be(header + 10, 2, 0);
	memcpy(header + 12, route->src_ip + 12, 4);
	memcpy(header + 16, route->dest_ip + 12, 4);
	put_be(header + 10, 2, nic_ip_checksum(header, IPV4_BYTES));
	return IPV4_BYTES;
}

bool nic_ip_parse(struct ip_layout *layout, const uint8_t *frame, size_t length, bool trust_length)
{
	uint32_t ip = ETHER_BYTES, type;

	if (length < ETHER_BYTES + IPV4_BYTES || length > NIC_FRAME_MAX)
		return false;
	if (get_be(frame + ip - 2, 2) == ETHER_VLAN)
		ip += VLAN_BYTES;
	type = get_be(frame + ip - 2, 2);
	if (type == ETHER_IPV4 && frame[ip] >= 0x45 && frame[ip] <= 0x4f)
		*layout = (struct ip_layout){
			.protocol = get_be(frame + ip + 6, 2) & IPV4_FRAGMENT ? 0 : frame[ip + 9],
			.addresses = ip + 12,
			.address_bytes = 4,
			.transport = ip + (frame[ip] & 0xf) * 4,
			.end = ip + get_be(frame + ip + 2, 2),
		};
	else if (type == ETHER_IPV6)
		*layout = (struct ip_layout){
			.ipv6 = true,
			.protocol = frame[ip + 6],
			.addresses = ip + 8,
			.address_bytes = 16,
			.transport = ip + IPV6_BYTES,
			.end = ip + IPV6_BYTES + get_be(frame + ip + 4, 2),
		};
	else
		return false;
	layout->ip = ip;
	if (!trust_length)
		layout->end = length;
	if (layout->end > length || layout->transport > layout->end)
		return false;
	if (layout->end - layout->transport <
	    (layout->protocol == PROTOCOL_TCP ? TCP_BYTES : UDP_BYTES))
		layout->protocol = 0;
	return true;
}

size_t nic_frame_build(void *frame, const uint8_t src_mac[6], const struct nic_route *route,
		       const void *packet, size_t length)
{
	uint32_t udp_bytes = UDP_BYTES + length + NIC_ICRC_BYTES;
	uint8_t *start = frame, *udp;

	memcpy(start, route->dest_mac, MAC_BYTES);
	memcpy(start + MAC_BYTES, src_mac, MAC_BYTES);
	put_be(start + 2 * MAC_BYTES, 2, nic_route_is_ipv4(route) ? ETHER_IPV4 : ETHER_IPV6);
	udp = start + ETHER_BYTES + nic_ip_build(start + ETHER_BYTES, route, udp_bytes);
	put_be(udp, 2, route->src_port);
	put_be(udp + 2, 2, NIC_ROCE_PORT);
	put_be(udp + 4, 2, udp_bytes);
	put_be(udp + 6, 2, 0);
	memcpy(udp + UDP_BYTES, packet, length);
	memset(udp + UDP_BYTES + length, 0, NIC_ICRC_BYTES);
	return udp + udp_bytes - start;
}

static void take_address(uint8_t *gid, const uint8_t *address, uint32_t bytes)
{
	memcpy(gid, ipv4_prefix, sizeof(ipv4_prefix));
	memcpy(gid + 16 - bytes, address, bytes);
}

const void *nic_frame_parse(const void *frame, size_t frame_length, struct nic_route *route,
			    size_t *length)
{
	const uint8_t *start = frame, *ip, *udp;
	struct ip_layout layout;

	if (!nic_ip_parse(&layout, start, frame_length, true) || layout.protocol != PROTOCOL_UDP)
		return NULL;
	ip = start + layout.ip;
	udp = start + layout.transport;
	if (get_be(udp + 2, 2) != NIC_ROCE_PORT ||
	    layout.end - layout.transport < UDP_BYTES + BTH_BYTES + NIC_ICRC_BYTES)
		return NULL;

	*route = (struct nic_route){
		.dest_qpn = get_be(udp + UDP_BYTES + 5, 3),
		.src_port = get_be(udp, 2),
		.hop_limit = ip[layout.ipv6 ? 7 : 8],
		.dscp = layout.ipv6 ? field(get_be(ip, 4), BITS(27, 22)) : ip[1] >> 2U,
	};
	memcpy(route->dest_mac, start, MAC_BYTES);
	take_address(route->src_ip, start + layout.addresses, layout.address_bytes);
	take_address(route->dest_ip, start + layout.addresses + layout.address_bytes,
		     layout.address_bytes);
	*length = layout.end - layout.transport - UDP_BYTES - NIC_ICRC_BYTES;
	return udp + UDP_BYTES;
}
