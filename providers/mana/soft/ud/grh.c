// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes the GRH as a RoCE v2 adapter would: the packet's IPv6 header, or 20 zero bytes and then its
 * IPv4 header. ibv_create_ah_from_wc() and UCX both read it.
 */
#include "soft/ud/ud.h"

#include <assert.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <string.h>

#define IPV6_FIRST_VERSION GENMASK(31, 28)
#define IPV6_FIRST_TRAFFIC_CLASS GENMASK(27, 20)

#define SERVICE_LEVEL_IPV4 2

static_assert(sizeof(struct ibv_grh) == MANA_UD_HEADROOM_BYTES + MANA_UD_HEADER_BYTES,
	      "a GRH at the start of a datagram's buffer ends where the payload begins");

static uint16_t udp_bytes(const struct mana_ud_header *header)
{
	return sizeof(struct udphdr) + MANA_UD_HEADER_BYTES + header->payload_bytes;
}

static uint16_t checksum(const struct iphdr *ip)
{
	uint16_t words[sizeof(*ip) / sizeof(uint16_t)];
	uint32_t sum = 0;

	memcpy(words, ip, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	sum = (sum & UINT16_MAX) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static void write_ipv4(struct ibv_grh *grh, const struct mana_ud_path *path,
		       const struct mana_ud_header *header)
{
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / sizeof(uint32_t),
		.tos = header->traffic_class,
		.tot_len = htons(sizeof(ip) + udp_bytes(header)),
		.ttl = header->hop_limit,
		.protocol = IPPROTO_UDP,
		.saddr = path->source.s6_addr32[3],
		.daddr = path->dest.s6_addr32[3],
	};

	ip.check = checksum(&ip);
	memset(grh, 0, sizeof(*grh));
	memcpy((char *)(grh + 1) - sizeof(ip), &ip, sizeof(ip));
}

static void write_ipv6(struct ibv_grh *grh, const struct mana_ud_path *path,
		       const struct mana_ud_header *header)
{
	grh->version_tclass_flow =
		htonl(field_put(IPV6_FIRST_VERSION, 6) |
		      field_put(IPV6_FIRST_TRAFFIC_CLASS, header->traffic_class));
	grh->paylen = htons(udp_bytes(header));
	grh->next_hdr = IPPROTO_UDP;
	grh->hop_limit = header->hop_limit;
	memcpy(&grh->sgid, &path->source, sizeof(grh->sgid));
	memcpy(&grh->dgid, &path->dest, sizeof(grh->dgid));
}

void mana_ud_grh_write(struct ibv_grh *grh, const struct mana_ud_path *path,
		       const struct mana_ud_header *header)
{
	if (IN6_IS_ADDR_V4MAPPED(&path->dest))
		write_ipv4(grh, path, header);
	else
		write_ipv6(grh, path, header);
}

/* UCX 1.13 learns from a completion's service level which form the GRH has, and hangs otherwise. */
uint8_t mana_ud_service_level(const struct mana_ud_path *path)
{
	return IN6_IS_ADDR_V4MAPPED(&path->dest) ? SERVICE_LEVEL_IPV4 : 0;
}
