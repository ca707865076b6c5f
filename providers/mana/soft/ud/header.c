// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes and parses the header of a datagram. Anyone who can reach the port can feed the parser. */
#include "soft/ud/header.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#define MAGIC 0x4d415544 /* "MAUD" */
#define VERSION 1

#define DEST_HOP_LIMIT GENMASK(31, 24)
#define DEST_QPN GENMASK(23, 0)
#define SOURCE_TRAFFIC_CLASS GENMASK(31, 24)
#define SOURCE_QPN GENMASK(23, 0)

struct wire_header {
	__be32 magic;
	uint8_t version;
	uint8_t flags;
	__be16 payload_bytes;
	__be32 dest;
	__be32 source;
	__be32 qkey;
	__be32 imm_data;
};

static_assert(sizeof(struct wire_header) == MANA_UD_HEADER_BYTES, "the header has no padding");

void mana_ud_header_write(const struct mana_ud_header *header, void *datagram)
{
	struct wire_header wire = {
		.magic = htobe32(MAGIC),
		.version = VERSION,
		.flags = header->flags,
		.payload_bytes = htobe16(header->payload_bytes),
		.dest = htobe32(field_put(DEST_HOP_LIMIT, header->hop_limit) |
				field_put(DEST_QPN, header->dest_qpn)),
		.source = htobe32(field_put(SOURCE_TRAFFIC_CLASS, header->traffic_class) |
				  field_put(SOURCE_QPN, header->src_qpn)),
		.qkey = htobe32(header->qkey),
		.imm_data = header->flags & MANA_UD_IMM ? header->imm_data : 0,
	};

	memcpy(datagram, &wire, sizeof(wire));
}

static bool has_valid_flags(const struct wire_header *wire)
{
	if (wire->imm_data && !(wire->flags & MANA_UD_IMM))
		return false;
	if (wire->flags == MANA_UD_PING || wire->flags == MANA_UD_PONG)
		return !wire->payload_bytes;
	return !(wire->flags & ~(MANA_UD_IMM | MANA_UD_SOLICITED));
}

/* Returns false unless @bytes are a whole datagram that mana_ud_header_write() could have begun. */
bool mana_ud_header_parse(struct mana_ud_header *header, const void *datagram, size_t bytes)
{
	struct wire_header wire;

	if (bytes < sizeof(wire) || bytes > sizeof(wire) + MANA_UD_MAX_PAYLOAD_BYTES)
		return false;
	memcpy(&wire, datagram, sizeof(wire));
	if (be32toh(wire.magic) != MAGIC || wire.version != VERSION || !has_valid_flags(&wire))
		return false;

	*header = (struct mana_ud_header){
		.dest_qpn = field_get(DEST_QPN, be32toh(wire.dest)),
		.src_qpn = field_get(SOURCE_QPN, be32toh(wire.source)),
		.qkey = be32toh(wire.qkey),
		.imm_data = wire.imm_data,
		.payload_bytes = be16toh(wire.payload_bytes),
		.hop_limit = field_get(DEST_HOP_LIMIT, be32toh(wire.dest)),
		.traffic_class = field_get(SOURCE_TRAFFIC_CLASS, be32toh(wire.source)),
		.flags = wire.flags,
	};
	return header->payload_bytes == bytes - sizeof(wire) &&
	       mana_ud_qpn_is_valid(header->dest_qpn) && mana_ud_qpn_is_valid(header->src_qpn);
}
