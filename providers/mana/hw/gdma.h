// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The adapter's formats: doorbells, WQEs and CQEs. docs/hardware-interface.md describes them and
 * says which facts are inferred.
 */
#ifndef MANA_GDMA_H
#define MANA_GDMA_H

#include <assert.h>

#include "base/util.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	      "the device's words are stored as they are");

#define GDMA_PAGE_BYTES 4096 /* The doorbell page, and the smallest ring. */
#define GDMA_UNIT_BYTES 32   /* WQEs are whole units. */
#define GDMA_MAX_MESSAGE_BYTES (UINT32_C(16) << 20)
#define GDMA_MAX_SEND_SGE 29 /* What fits 512 bytes in every format. */
#define GDMA_MAX_RECV_SGE 15 /* What fits 256 bytes; also the limit of a READ. */

/*
 * PSNs and FSNs have 24 bits. We keep them in the top of a 32-bit word: that is where a WQE wants
 * them, and there they wrap and compare by plain arithmetic.
 */
#define SEQ_MASK ((uint32_t)GENMASK(31, 8))
#define SEQ_ONE UINT32_C(0x100)

static inline uint32_t seq_from_number(uint32_t number)
{
	return number << 8;
}

static inline uint32_t seq_to_number(uint32_t seq)
{
	return seq >> 8;
}

/* Two PSNs can be ordered only if they are less than this apart, so fewer may be outstanding. */
#define GDMA_PSN_WINDOW (UINT32_C(1) << 23)

#define GDMA_SSN_MASK ((uint32_t)GENMASK(23, 0))

/* Doorbells: 64-bit stores at these offsets of the page. */
enum gdma_doorbell {
	GDMA_DB_SEND = 0x000,
	GDMA_DB_RECV = 0x400,
	GDMA_DB_PSN = 0x408,
	GDMA_DB_CQ = 0x800,
};

#define GDMA_DB_ID GENMASK(23, 0)
#define GDMA_DB_COUNT GENMASK(31, 24)
#define GDMA_DB_VALUE GENMASK(63, 32) /* A position in bytes, a PSN or a CQ index. */
#define GDMA_DB_CQ_ARM BIT(63)
#define GDMA_DB_MAX_COUNT 255

static inline uint64_t gdma_doorbell_word(uint64_t id, uint32_t count, uint32_t value)
{
	return id | field_put(GDMA_DB_COUNT, count) | field_put(GDMA_DB_VALUE, value);
}

/* The first eight bytes of every WQE. */
#define GDMA_HDR_PADDING GENMASK(4, 0)
#define GDMA_HDR_EXTENDED BIT(5)
#define GDMA_HDR_SLOTS GENMASK(39, 32)
#define GDMA_HDR_OOB GENMASK(42, 40)
#define GDMA_HDR_CHECK_RSN BIT(44)
#define GDMA_HDR_FENCE BIT(45)
#define GDMA_HDR_FENCE_EXTENDED BIT(46)
#define GDMA_HDR_MTU GENMASK(61, 48)
#define GDMA_HDR_CHECK_SN BIT(62)

enum gdma_oob_code {
	GDMA_OOB_RECV = 2,
	GDMA_OOB_SHORT = 6,
	GDMA_OOB_LONG = 7,
};

/* The word that follows the header of a send WQE; the first PSN, or the FSN, fills SEQ_MASK. */
#define GDMA_OP_TYPE ((uint32_t)GENMASK(3, 0))
#define GDMA_OP_FENCE ((uint32_t)BIT(5))
#define GDMA_OP_SIGNALED ((uint32_t)BIT(6))
#define GDMA_OP_SOLICITED ((uint32_t)BIT(7))

enum gdma_wqe_type {
	GDMA_WQE_SEND = 2,
	GDMA_WQE_SEND_IMM = 3,
	GDMA_WQE_SEND_INV = 4,
	GDMA_WQE_WRITE = 5,
	GDMA_WQE_WRITE_IMM = 6,
	GDMA_WQE_READ = 7,
	GDMA_WQE_LOCAL_INV = 12,
};

struct gdma_sge {
	uint64_t address;
	uint32_t key; /* These two are the other way round from struct ibv_sge. */
	uint32_t length;
};

/* A WQE needs one SGE even when it has no data. */
#define GDMA_DUMMY_ADDRESS 1

/* The first unit of a send WQE, which never wraps round the ring. */
struct gdma_send_head {
	uint64_t header;
	uint32_t op;
	uint32_t ssn;
	uint64_t operand; /* A remote address with its halves swapped, an immediate or a key. */
	uint32_t rkey;
	uint32_t length;
};

/* With GDMA_OOB_LONG, this takes the place of a first SGE. */
struct gdma_send_tail {
	uint64_t operands; /* An immediate or an RSN in the low half, and GDMA_TAIL_BOUND. */
	uint64_t reserved;
};

#define GDMA_TAIL_BOUND GENMASK(55, 32)

struct gdma_recv_head {
	uint64_t header;
	uint32_t psn; /* On the requester RQ, these name the READ. */
	uint32_t ssn;
};

struct gdma_mmq_wqe {
	struct gdma_send_head head;
	struct gdma_send_tail tail;
	struct gdma_sge sge;
};

static inline uint32_t gdma_recv_wqe_bytes(uint32_t sges)
{
	return roundup(sizeof(struct gdma_recv_head) + sges * sizeof(struct gdma_sge),
		       GDMA_UNIT_BYTES);
}

static inline uint32_t gdma_bytes_of_recv_wqe(const struct gdma_recv_head *wqe)
{
	return gdma_recv_wqe_bytes(field_get(GDMA_HDR_SLOTS, wqe->header));
}

static inline uint32_t gdma_send_wqe_bytes(uint32_t sges, bool long_oob)
{
	return roundup(sizeof(struct gdma_send_head) + (long_oob + sges) * sizeof(struct gdma_sge),
		       GDMA_UNIT_BYTES);
}

/* The kernel computes this size for the device and does not return it, so we must agree. */
static inline uint32_t gdma_extended_wqe_bytes(uint32_t max_send_sge)
{
	return roundup_pow2(roundup(40 + max_send_sge * sizeof(struct gdma_sge), GDMA_UNIT_BYTES));
}

/* Follows a legacy RC SQ, and tells the device where WQEs lie when it must retransmit. */
struct gdma_rollback {
	uint32_t magic;
	uint32_t size_bytes;
	uint32_t left_units;  /* Just past the last WQE retired. */
	uint32_t right_units; /* The start of the newest WQE. */
};

#define GDMA_ROLLBACK_MAGIC 0x4b424c52

enum gdma_cqe_type {
	GDMA_CQE_UC_SEND = 1,
	GDMA_CQE_RECV = 3,
	GDMA_CQE_RECV_IMM = 4,
	GDMA_CQE_RECV_INV = 5,
	GDMA_CQE_RECV_WRITE_IMM = 6,
	GDMA_CQE_ACK = 7,
	GDMA_CQE_MMQ = 8,
	GDMA_CQE_ERROR = 34,
};

struct gdma_cqe {
	uint8_t type;
	uint8_t vendor_err[2];
	uint8_t reserved;
	union {
		uint32_t length;      /* Receives. */
		uint32_t aeth;	      /* GDMA_CQE_ACK. */
		uint32_t uc_position; /* GDMA_CQE_UC_SEND. */
	};
	uint32_t sequence;	 /* A PSN or an FSN, in the low 24 bits. */
	uint32_t operand;	 /* An immediate, byte-reversed, or an invalidated key. */
	uint32_t position_bytes; /* Of the receive WQE. */
	uint32_t unused[10];
	_Atomic uint32_t info; /* Written last. */
};

#define GDMA_CQE_VENDOR_ERR GENMASK(9, 0)
#define GDMA_CQE_UC_VENDOR_ERR GENMASK(8, 0)
#define GDMA_CQE_AETH_NAK GENMASK(31, 29)
#define GDMA_CQE_QUEUE_ID GENMASK(23, 0)
#define GDMA_CQE_IS_SEND BIT(24)
#define GDMA_CQE_QUEUE (GDMA_CQE_IS_SEND | GDMA_CQE_QUEUE_ID)
#define GDMA_CQE_OWNER GENMASK(31, 29)
#define GDMA_CQ_LAPS 8

/* The queues of one QP and one kind have ids that differ in these bits alone. */
#define GDMA_QUEUE_ROLE GENMASK(1, 0)

/* Compares a CQE's position with ours, in those bits that the device is known to report. */
static inline bool gdma_same_position(uint32_t a_bytes, uint32_t b_bytes)
{
	return !((a_bytes ^ b_bytes) & GENMASK(28, 5));
}

static inline bool gdma_cqe_is_receive(const struct gdma_cqe *cqe)
{
	return cqe->type >= GDMA_CQE_RECV && cqe->type <= GDMA_CQE_RECV_WRITE_IMM;
}

static inline bool gdma_cqe_is_uc_send(const struct gdma_cqe *cqe)
{
	return cqe->type == GDMA_CQE_UC_SEND && (load_relaxed(&cqe->info) & GDMA_CQE_IS_SEND);
}

static inline uint32_t gdma_cqe_vendor_err(const struct gdma_cqe *cqe)
{
	return (cqe->vendor_err[0] | cqe->vendor_err[1] << 8) &
	       (cqe->type == GDMA_CQE_UC_SEND ? GDMA_CQE_UC_VENDOR_ERR : GDMA_CQE_VENDOR_ERR);
}

static inline bool gdma_cqe_is_error(const struct gdma_cqe *cqe)
{
	return cqe->type == GDMA_CQE_ERROR ||
	       (gdma_cqe_is_uc_send(cqe) && gdma_cqe_vendor_err(cqe));
}

static_assert(sizeof(struct gdma_sge) == 16, "SGE");
static_assert(sizeof(struct gdma_send_head) == GDMA_UNIT_BYTES, "send WQE");
static_assert(offsetof(struct gdma_send_head, length) == 28, "send WQE");
static_assert(sizeof(struct gdma_send_tail) == sizeof(struct gdma_sge), "long OOB");
static_assert(sizeof(struct gdma_mmq_wqe) == 64, "MMQ WQE");
static_assert(sizeof(struct gdma_recv_head) == 16, "receive WQE");
static_assert(sizeof(struct gdma_rollback) == 16, "rollback area");
static_assert(sizeof(struct gdma_cqe) == 64, "CQE");
static_assert(offsetof(struct gdma_cqe, position_bytes) == 16, "CQE");
static_assert(offsetof(struct gdma_cqe, info) == 60, "CQE");

#endif
