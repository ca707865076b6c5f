// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The encoder: turns a checked WR into its WQEs and its record. Every way of posting uses it, and
 * the common cases inline it with constants, which leaves little but the stores.
 */
#ifndef MANA_WQE_H
#define MANA_WQE_H

#include "qp/data/qp.h"

#define MANA_SEND_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)
#define MANA_SEND_FLAGS_SHIFT 5
static_assert(IBV_SEND_FENCE << MANA_SEND_FLAGS_SHIFT == GDMA_OP_FENCE &&
		      IBV_SEND_SIGNALED << MANA_SEND_FLAGS_SHIFT == GDMA_OP_SIGNALED &&
		      IBV_SEND_SOLICITED << MANA_SEND_FLAGS_SHIFT == GDMA_OP_SOLICITED,
	      "the verbs' flags lie in the device's order");

/* A WR's data: at least one SGE, and none that is empty but a lone dummy. */
struct mana_payload {
	const struct ibv_sge *sges;
	uint32_t count;
	uint32_t length;
};

static const struct ibv_sge mana_dummy_sge = { .addr = GDMA_DUMMY_ADDRESS };
static const struct mana_payload mana_no_payload = { &mana_dummy_sge, 1, 0 };

/*
 * Copies the SGEs that are not empty to @kept, as nobody knows what the device makes of the others.
 * Returns false if they add up to more than @max_bytes.
 */
static inline bool mana_payload_gather(struct mana_payload *payload, struct ibv_sge *kept,
				       const struct ibv_sge *sges, uint32_t count,
				       uint32_t max_bytes)
{
	uint64_t length = 0;
	uint32_t used = 0;

	for (const struct ibv_sge *sge = sges; count--; sge++) {
		length += sge->length;
		if (sge->length)
			kept[used++] = *sge;
	}
	*payload = used ? (struct mana_payload){ kept, used, length } : mana_no_payload;
	return length <= max_bytes;
}

static inline uint64_t swap_halves(uint64_t word)
{
	return word << 32 | word >> 32;
}

static inline_always void put_sge(struct gdma_sge *to, const struct ibv_sge *from)
{
	uint64_t length_key;

	memcpy(&length_key, (const char *)from + offsetof(struct ibv_sge, length),
	       sizeof(length_key));
	to->key_length = swap_halves(length_key);
	to->address = from->addr;
}

/*
 * Writes the SGEs after the slot at @position, and returns the last slot. A unit holds two slots,
 * and the ring can end only between units.
 */
static inline_always struct gdma_sge *put_sges(const struct mana_ring *ring, struct gdma_sge *slot,
					       uint32_t position, bool slot_is_first_of_unit,
					       struct mana_payload payload)
{
	for (uint32_t i = 0; i < payload.count; i++) {
		position += sizeof(*slot);
		slot = slot_is_first_of_unit ? slot + 1 : mana_ring_at(ring, position);
		slot_is_first_of_unit = !slot_is_first_of_unit;
		put_sge(slot, &payload.sges[i]);
	}
	return slot;
}

/* Returns the position after the WQE. */
static inline_always uint32_t mana_put_recv_wqe(const struct mana_ring *ring, uint32_t position,
						struct gdma_recv_head head,
						struct mana_payload payload)
{
	struct gdma_recv_head *wqe = mana_ring_at(ring, position);

	head.header |=
		field_put(GDMA_HDR_OOB, GDMA_OOB_RECV) | field_put(GDMA_HDR_SLOTS, payload.count);
	*wqe = head;
	put_sges(ring, (struct gdma_sge *)wqe, position, true, payload);
	return position + gdma_recv_wqe_bytes(payload.count);
}

static inline enum gdma_wqe_type mana_wqe_type(enum ibv_wr_opcode opcode)
{
	static const uint8_t types[MANA_SQ_OPCODES] = {
		[IBV_WR_RDMA_WRITE] = GDMA_WQE_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = GDMA_WQE_WRITE_IMM,
		[IBV_WR_SEND] = GDMA_WQE_SEND,
		[IBV_WR_SEND_WITH_IMM] = GDMA_WQE_SEND_IMM,
		[IBV_WR_RDMA_READ] = GDMA_WQE_READ,

		[IBV_WR_SEND_WITH_INV] = GDMA_WQE_SEND_INV,
	};

	return types[opcode];
}

static inline enum ibv_wc_opcode mana_wc_opcode(enum ibv_wr_opcode opcode)
{
	if (opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		return IBV_WC_RDMA_WRITE;
	return opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ : IBV_WC_SEND;
}

static inline bool mana_has_long_oob(enum ibv_wr_opcode opcode, bool extended)
{
	return extended || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static inline uint32_t mana_send_wqe_bytes(const struct mana_sq *sq, enum ibv_wr_opcode opcode,
					   uint32_t sges, bool extended)
{
	return extended ? sq->wqe_bytes :
			  gdma_send_wqe_bytes(sges, mana_has_long_oob(opcode, extended));
}

/* The fields of a header that depend on the number of SGEs. */
static inline uint64_t mana_header_slots(const struct mana_sq *sq, enum ibv_wr_opcode opcode,
					 uint32_t sges, bool extended)
{
	uint32_t bytes = mana_send_wqe_bytes(sq, opcode, sges, extended);
	uint64_t slots = (bytes - sizeof(struct gdma_send_head)) / sizeof(struct gdma_sge) -
			 mana_has_long_oob(opcode, extended);

	return field_put(GDMA_HDR_SLOTS, slots) + field_put(GDMA_HDR_PADDING, slots - sges);
}

static inline_always void put_operands(struct gdma_send_head *wqe, const struct ibv_send_wr *wr,
				       enum ibv_wr_opcode opcode, uint32_t length)
{
	bool is_send = opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
		       opcode == IBV_WR_SEND_WITH_INV;

	if (!is_send)
		wqe->operand = swap_halves(wr->wr.rdma.remote_addr);
	else if (opcode == IBV_WR_SEND_WITH_IMM)
		wqe->operand = __builtin_bswap32(wr->imm_data);
	else
		wqe->operand = opcode == IBV_WR_SEND_WITH_INV ? wr->invalidate_rkey : 0;
	wqe->rkey = is_send ? 0 : wr->wr.rdma.rkey;
	wqe->length = is_send ? 0 : length;
}

static inline uint32_t mana_next_ssn(const struct mana_sq_cursor *next)
{
	return (next->head + next->ssn_offset) & GDMA_SSN_MASK;
}

/* A READ's scatter list goes on the requester RQ. Returns what the long OOB says of the READ. */
static inline uint32_t put_read_scatter(struct mana_sq *sq, struct mana_payload payload,
					bool extended)
{
	struct mana_sq_cursor *next = &sq->next;
	struct gdma_recv_head head = {
		.header = GDMA_HDR_CHECK_SN,
		.psn = seq_to_number(next->psn),
		.ssn = extended ? mana_next_ssn(next) : 0,
	};

	next->read_position = mana_put_recv_wqe(&sq->read_ring, next->read_position, head, payload);
	return next->rsn++;
}

/* Ends a WR, which took @wqe_bytes of the SQ. */
static inline_always void put_record(struct mana_sq *sq, uint64_t wr_id, uint32_t op,
				     uint32_t position, uint32_t wqe_bytes)
{
	uint32_t head = sq->next.head;

	*mana_send_record(sq, head) = (struct mana_send_record){ wr_id, op, position + wqe_bytes };
	sq->next.head = head + 1;
	sq->next.position = position + wqe_bytes;
}

/*
 * Appends a WR to the SQ. @flags are among MANA_SEND_FLAGS, and @last_psn is that of the message's
 * last packet. @after_mmq says that the MMQ has had a WQE since the SQ last did.
 */
static inline_always void mana_put_send(struct mana_sq *sq, const struct ibv_send_wr *wr,
					enum ibv_wr_opcode opcode, uint32_t flags,
					struct mana_payload payload, uint32_t last_psn,
					bool extended, bool after_mmq)
{
	struct mana_sq_cursor *next = &sq->next;
	bool long_oob = mana_has_long_oob(opcode, extended);
	uint32_t op = (flags | sq->forced_flags) << MANA_SEND_FLAGS_SHIFT;
	uint32_t position = next->position, length = payload.length;
	struct gdma_send_head *wqe = mana_ring_at(&sq->ring, position);
	struct gdma_send_tail tail = { 0 };
	struct gdma_sge *slot = NULL;
	uint64_t header; /* What to add to that for one SGE and no fence. */

	if (opcode == IBV_WR_RDMA_READ) {
		tail.operands = put_read_scatter(sq, payload, extended);
		payload = mana_no_payload;
	} else if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		tail.operands = __builtin_bswap32(wr->imm_data);
	}

	header = mana_header_slots(sq, opcode, payload.count, extended) -
		 mana_header_slots(sq, opcode, 1, extended);
	/* In the extended format the caller's fence is the header's, and the op word's is the
	 * MMQ's. */
	if (extended && (flags & IBV_SEND_FENCE)) {
		header += after_mmq ? GDMA_HDR_FENCE_EXTENDED : GDMA_HDR_FENCE;
		op &= ~GDMA_OP_FENCE;
	}
	if (after_mmq) {
		header += GDMA_HDR_FENCE;
		op |= GDMA_OP_FENCE;
		tail.operands |= field_put(GDMA_TAIL_BOUND, seq_to_number(next->fsn));
		next->after_mmq = false;
	}

	put_operands(wqe, wr, opcode, length);
	wqe->header = sq->headers[opcode] + header;
	wqe->op = op + next->psn + mana_wqe_type(opcode);
	next->psn = last_psn + SEQ_ONE;
	op += last_psn + mana_wc_opcode(opcode);
	wqe->ssn = mana_next_ssn(next);
	if (long_oob) {
		slot = extended ? (void *)(wqe + 1) :
				  mana_ring_at(&sq->ring, position + sizeof(*wqe));
		memcpy(slot, &tail, sizeof(tail));
	}
	slot = put_sges(&sq->ring, slot, position + sizeof(*wqe) - (long_oob ? 0 : sizeof(*slot)),
			long_oob, payload);
	/* The extended format ignores its padding; the legacy one has at most a slot, of zeros. */
	if (!extended && (long_oob + payload.count) % 2)
		slot[1] = (struct gdma_sge){ 0 };

	put_record(sq, wr->wr_id, op, position,
		   mana_send_wqe_bytes(sq, opcode, payload.count, extended));
	next->newest_position = position;
}

static inline void mana_put_local_inv(struct mana_sq *sq, const struct ibv_send_wr *wr)
{
	struct mana_sq_cursor *next = &sq->next;
	uint32_t flags = wr->send_flags | sq->forced_flags;
	uint32_t op = flags & IBV_SEND_SIGNALED ? GDMA_OP_SIGNALED : 0;
	bool fenced = flags & IBV_SEND_FENCE;
	struct gdma_mmq_wqe *wqe = mana_ring_at(&sq->mmq, next->mmq_position);

	*wqe = (struct gdma_mmq_wqe){
		.head.header = GDMA_HDR_EXTENDED | field_put(GDMA_HDR_OOB, GDMA_OOB_LONG) |
			       field_put(GDMA_HDR_SLOTS, 1) |
			       (fenced ? GDMA_HDR_FENCE | GDMA_HDR_FENCE_EXTENDED : 0),
		.head.op = op | next->fsn | GDMA_WQE_LOCAL_INV,
		.head.ssn = mana_next_ssn(next),
		.head.operand = wr->invalidate_rkey,
		.tail.operands = field_put(GDMA_TAIL_BOUND, seq_to_number(next->psn)),
		.sge.address = GDMA_DUMMY_ADDRESS,
	};
	next->mmq_position += sizeof(*wqe);
	next->fsn += SEQ_ONE;
	next->ssn_offset--;
	next->after_mmq = true;
	put_record(sq, wr->wr_id,
		   op | IBV_WC_LOCAL_INV | MANA_RECORD_MMQ | (fenced ? GDMA_OP_FENCE : 0) |
			   (next->psn - SEQ_ONE),
		   next->position, 0);
}

#endif
