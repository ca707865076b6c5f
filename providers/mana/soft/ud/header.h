// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The header that starts every datagram, and the format of QP numbers. Both are a protocol between
 * releases, which docs/ud.md describes.
 */
#ifndef MANA_SOFT_UD_HEADER_H
#define MANA_SOFT_UD_HEADER_H

#include <linux/types.h>

#include "base/util.h"

#define MANA_UD_HEADER_BYTES 24
#define MANA_UD_MAX_PAYLOAD_BYTES 4096

#define MANA_UD_IMM BIT(0)
#define MANA_UD_SOLICITED BIT(1)
/* These two are the provider's own. Each stands alone, and has no payload. */
#define MANA_UD_PING BIT(2)
#define MANA_UD_PONG BIT(3)

struct mana_ud_header {
	uint32_t dest_qpn;
	uint32_t src_qpn;
	uint32_t qkey;
	__be32 imm_data;
	uint16_t payload_bytes;
	uint8_t hop_limit;
	uint8_t traffic_class;
	uint8_t flags;
};

void mana_ud_header_write(const struct mana_ud_header *header, void *datagram);
bool mana_ud_header_parse(struct mana_ud_header *header, const void *datagram, size_t bytes);

/*
 * A QP number names the QP's UDP port. Its tag sets it apart from the adapter's numbers, which are
 * multiples of 4, from the GSI's 1 and from multicast's 0xffffff.
 */
#define MANA_UD_QPN_PORT GENMASK(23, 8)
#define MANA_UD_QPN_GENERATION GENMASK(7, 2)
#define MANA_UD_QPN_TAG 2

static inline uint32_t mana_ud_qpn(uint16_t udp_port, uint32_t generation)
{
	return field_put(MANA_UD_QPN_PORT, udp_port) |
	       (field_put(MANA_UD_QPN_GENERATION, generation) & MANA_UD_QPN_GENERATION) |
	       MANA_UD_QPN_TAG;
}

static inline uint16_t mana_ud_qpn_port(uint32_t qpn)
{
	return field_get(MANA_UD_QPN_PORT, qpn);
}

static inline bool mana_ud_qpn_is_valid(uint32_t qpn)
{
	return (qpn & ~(MANA_UD_QPN_PORT | MANA_UD_QPN_GENERATION)) == MANA_UD_QPN_TAG &&
	       mana_ud_qpn_port(qpn);
}

#endif
