// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Doorbells, WQEs and CQEs as the device reads and writes them. These are written apart from the
 * provider's definitions, so that one slip cannot hide in both.
 */
#ifndef SIM_NIC_FORMATS_H
#define SIM_NIC_FORMATS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define BITS(high, low) ((UINT32_MAX >> (31 - (high))) & (UINT32_MAX << (low)))
#define BIT(n) (1U << (n))

static inline uint32_t field(uint32_t word, uint32_t mask)
{
	return (word & mask) >> __builtin_ctz(mask);
}

static inline uint32_t place(uint32_t value, uint32_t mask)
{
	return (value << __builtin_ctz(mask)) & mask;
}

/* Numbers of up to 8 bytes in network order. */
static inline uint64_t get_be(const uint8_t *at, size_t bytes)
{
	uint64_t value = 0;

	memcpy((uint8_t *)&value + 8 - bytes, at, bytes);
	return be64toh(value);
}

static inline void put_be(uint8_t *at, size_t bytes, uint64_t value)
{
	value = htobe64(value);
	memcpy(at, (uint8_t *)&value + 8 - bytes, bytes);
}

#define LOW24 BITS(23, 0) /* Ids, PSNs, SSNs, FSNs and MSNs. */
#define HIGH8 BITS(31, 24)

enum {
	UNIT_BYTES = 32,
	PAGE_SHIFT_MIN = 12,
	RING_MIN_BYTES = 4096,
	SGE_BYTES = 16,
	CQE_BYTES = 64,
	CQ_OWNERS = 8,
	SEND_WQE_MAX_BYTES = 512,
	RECV_WQE_MAX_BYTES = 256,
	MMQ_WQE_BYTES = 64,
	GRH_BYTES = 40,
};

/* Doorbells. The low word is an id and, in HIGH8, a count; the high word is a position. */
enum {
	DB_SEND = 0x000,
	DB_RECV = 0x400,
	DB_PSN = 0x408,
	DB_CQ = 0x800,
	DB_MODERATION = 0x820,
	DB_SHORT = 0x010, /* Added to DB_SEND, DB_RECV or DB_CQ. */
};

#define DB_CQ_INDEX BITS(30, 0)
#define DB_CQ_ARM BIT(31)
#define DB_SHORT_STEP BITS(15, 0)
#define DB_SHORT_ID BITS(27, 16)

/* WQEs, by 32-bit word. */
enum {
	WQE_FORMAT,
	WQE_HEADER,
	WQE_OPERATION,
	WQE_SSN,
	WQE_VALUE, /* An immediate, a key, a Q_Key, or the remote address's high half. */
	WQE_ADDRESS_LOW,
	WQE_RKEY,
	WQE_LENGTH,
	WQE_EXTRA, /* A WRITE's immediate, or an RSN. */
	WQE_FENCE_BOUND,
	WQE_RESERVED_0,
	WQE_RESERVED_1,
};

#define FORMAT_PADDING BITS(4, 0)
#define FORMAT_EXTENDED BIT(5)

#define HEADER_SLOTS BITS(7, 0)
#define HEADER_OOB BITS(10, 8)
#define HEADER_OOB_IN_SGL BIT(11)
#define HEADER_CHECK_RSN BIT(12)
#define HEADER_FENCE BIT(13)
#define HEADER_FENCE_EXTENDED BIT(14)
#define HEADER_DATA_UNIT BITS(29, 16)
#define HEADER_CHECK_SN BIT(30)

enum {
	OOB_SMALL = 2,
	OOB_LARGE = 6,
	OOB_EXTRA = 7,
};

#define OPERATION_TYPE BITS(4, 0)
#define OPERATION_FENCE BIT(5)
#define OPERATION_SIGNALLED BIT(6)
#define OPERATION_SOLICITED BIT(7)
#define OPERATION_PSN BITS(31, 8)

#define RSN_MASK BITS(15, 0)

enum wqe_type {
	WQE_UD_SEND = 0,
	WQE_UD_SEND_IMM = 1,
	WQE_SEND = 2,
	WQE_SEND_IMM = 3,
	WQE_SEND_INV = 4,
	WQE_WRITE = 5,
	WQE_WRITE_IMM = 6,
	WQE_READ = 7,
	WQE_REG_MR = 10,
	WQE_LOCAL_INV = 12,
};

/* After the ring of an RC SQ. Left and right count units. */
enum {
	ROLLBACK_SIGNATURE = 0x4b424c52,
	ROLLBACK_BYTES = 16,
};

/* The end of a REG_MR payload. */
#define FAST_PAGE_SIZE BITS(12, 8)
#define FAST_RIGHTS BITS(23, 16)
#define FAST_ADDRESS_TYPE BITS(25, 24)

enum {
	FAST_DESCRIPTOR_BYTES = 64,
	FAST_RIGHTS_ALWAYS = 0xc1,
	FAST_ADDRESS_VIRTUAL = 2,
};

/* Ethernet transmit WQEs. */
enum {
	TX_FLAGS = 2,
	TX_OFFSETS,
	TX_VLAN,
};

#define TX_FORMAT BITS(1, 0)
#define TX_IPV4 BIT(2)
#define TX_IPV6 BIT(3)
#define TX_IP_CHECKSUM BIT(4)
#define TX_TCP_CHECKSUM BIT(5)
#define TX_UDP_CHECKSUM BIT(6)
#define TX_SUPPRESS_CQE BIT(7)
#define TX_CQ_ID BITS(31, 8)
#define TX_TRANSPORT_OFFSET BITS(9, 0)
#define TX_SQ_FRAME BITS(23, 10)
#define TX_INSERT_VLAN BIT(3)
#define TX_VLAN_PRIORITY BITS(18, 16)
#define TX_VLAN_DEI BIT(19)
#define TX_VLAN_ID BITS(31, 20)

/* CQEs. */
enum cqe_type {
	CQE_NOP = 0,
	CQE_DATAGRAM = 1,
	CQE_DATAGRAM_IMM = 2,
	CQE_SEND = 3,
	CQE_SEND_IMM = 4,
	CQE_SEND_INV = 5,
	CQE_WRITE_IMM = 6,
	CQE_ARMED = 7,
	CQE_LOCAL = 8,
	CQE_FENCE = 9,
	CQE_ERROR = 34,

	CQE_ETH_RECEIVED = 1,
	CQE_ETH_FENCE = 3,
	CQE_ETH_TRUNCATED = 4,
	CQE_ETH_SENT = 32,
	CQE_ETH_INVALID_OOB = 35,
	CQE_ETH_GDMA_ERROR = 41,
};

#define CQE_VENDOR_ERROR BITS(17, 8)
#define CQE_IS_SEND BIT(24)
#define CQE_OWNER BITS(31, 29)
#define CQE_ETH_CLIENT BIT(6)
#define CQE_ETH_VENDOR_ERROR BITS(31, 8)

#define RX_HASH_TYPE BITS(24, 16)
#define RX_IP_GOOD BIT(25) /* Each "bad" is the next bit up. */
#define RX_TCP_GOOD BIT(27)
#define RX_UDP_GOOD BIT(29)

/* Which fault gives which code is inferred from the names that drivers give them. */
enum vendor_error {
	RX_OP_REQ = 0x003,
	RX_PKT_LEN = 0x005,
	RX_RKEY_MISCONFIG = 0x043,
	RX_RKEY_RIGHT = 0x083,
	RX_RKEY_RANGE = 0x0c3,
	RX_MSG_LEN_OVFL = 0x102,
	RX_MISBEHAVING_CLIENT = 0x108,
	RX_MALFORMED_WQE = 0x109,
	RX_PCIE = 0x10c,
	RX_READRESP_LEN_MISMATCH = 0x10f,
	RX_NO_AVAIL_WQE = 0x111,
	RX_SGE_MISCONFIG = 0x143,
	RX_INVALID_REQ_NAK = 0x161,
	RX_REMOTE_ACCESS_NAK = 0x162,
	RX_REMOTE_OP_NAK = 0x163,
	RX_RNR_NAK = 0x164,
	RX_SGE_RIGHT = 0x183,
	RX_SGE_RANGE = 0x1c3,
	TX_RETRY_LIMIT = 0x1c6,
	RX_NOT_EMPTY_ON_DISABLE = 0x1c7,
	TX_CORRUPTED_WQE = 0x201,
	TX_PCIE_WQE = 0x205,
	TX_MSG_ACCESS = 0x206,
	TX_MSG_RANGE = 0x207,
	TX_MSG_CONFIG = 0x208,
	TX_PCIE_MSG = 0x209,
	TX_MISBEHAVING_CLIENT = 0x20b,
	TX_WQE_SIZE = 0x210,
	TX_WQE_FIELD = 0x211,
	TX_WQE_UNSUPPORTED = 0x215,
	TX_WQE_LENGTH = 0x216,
	TX_MTU = 0x217,
	CMD_MISS = 0x220,
	CMD_TAG_MISMATCH = 0x222,
	CMD_PD_MISMATCH = 0x223,
	CMD_RIGHTS = 0x224,
	CMD_PAGES_OVERFLOW = 0x225,
	CMD_PAGES_MISMATCH = 0x226,
	CMD_ILLEGAL = 0x227,
	VENDOR_ERROR_MAX = 0x3ff,
};

#endif
