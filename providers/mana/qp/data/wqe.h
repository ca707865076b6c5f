// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The encoder, for both WQE formats and both posting APIs. It checks nothing.
 *
 * A send is written in the two steps of ibv_wr_*(). mana_wqe_open() writes a *draft* into the free
 * part of the rings: all of the WQE and the record that does not depend on the data. Closing the
 * draft adds the data and moves the SQ's cursor past it. A draft that is never closed does no harm.
 */
#ifndef MANA_QP_DATA_WQE_H
#define MANA_QP_DATA_WQE_H

#include "qp/data/rc.h"

#define MANA_SEND_FLAGS_SHIFT 5
static_assert(IBV_SEND_FENCE << MANA_SEND_FLAGS_SHIFT == GDMA_OP_FENCE &&
		      IBV_SEND_SIGNALED << MANA_SEND_FLAGS_SHIFT == GDMA_OP_SIGNALED &&
		      IBV_SEND_SOLICITED << MANA_SEND_FLAGS_SHIFT == GDMA_OP_SOLICITED,
	      "the verbs' flags lie in the device's order");

/* The flags that every op word takes as they are. */
#define MANA_OP_FLAGS (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

/* What a WR has besides its data. Its opcode says which of these count. */
struct mana_operands {
	uint64_t remote_addr;
	uint32_t rkey;
	union {
		__be32 imm_data;
		uint32_t invalidate_rkey;
	};
};

/* The SGEs that mana_put_sges() wrote. */
struct mana_payload {
	uint64_t length;
	size_t count;
	struct gdma_sge *end; /* Just past the last, even if that is the end of the ring. */
};

static const struct gdma_sge mana_dummy_sge = { .address = GDMA_DUMMY_ADDRESS };

static inline uint64_t swap_halves(uint64_t word)
{
	return word << 32 | word >> 32;
}

static inline bool is_second_of_unit(const struct gdma_sge *slot)
{
	return (uintptr_t)slot / sizeof(*slot) % 2;
}

/* Copies an SGE as one vector, with its length and key swapped. */
static inline_always void mana_put_sge(struct gdma_sge *slot, const struct ibv_sge *sge)
{
	typedef uint32_t __attribute__((vector_size(sizeof(*sge)))) four_words;
	four_words words;

	memcpy(&words, sge, sizeof(words));
#ifdef __clang__
	*(four_words *)slot = __builtin_shufflevector(words, words, 0, 1, 3, 2);
#else
	*(four_words *)slot = __builtin_shuffle(words, (four_words){ 0, 1, 3, 2 });
#endif
}

/*
 * Writes SGEs from @slot on, round the ring's end if need be. Nobody knows what the device makes of
 * an empty SGE, so those are left out, and a WQE with no other gets the dummy.
 */
static inline struct mana_payload mana_put_sges(const struct mana_ring *ring, struct gdma_sge *slot,
						const struct ibv_sge *sges, uint32_t count)
{
	struct mana_payload payload = { .end = slot + 1 };

	*slot = mana_dummy_sge;
	for (uint32_t i = 0; i < count; i++) {
		if (!sges[i].length)
			continue;
		if (slot == mana_ring_end(ring))
			slot = (struct gdma_sge *)ring->base;
		payload.length += sges[i].length;
		payload.count++;
		mana_put_sge(slot, &sges[i]);
		payload.end = ++slot;
	}
	payload.count = MAX(payload.count, 1);
	return payload;
}

/* A receive WQE's first SGE shares a unit with its head, so the ring cannot end between them. */
static inline struct gdma_sge *mana_first_recv_slot(struct gdma_recv_head *wqe)
{
	return (struct gdma_sge *)(wqe + 1);
}

static inline uint64_t mana_recv_header(uint32_t sges)
{
	return field_put(GDMA_HDR_OOB, GDMA_OOB_RECV) | field_put(GDMA_HDR_SLOTS, sges);
}

/* Writes a receive of one SGE, which is not empty. Returns the position after it. */
static inline_always uint32_t mana_put_recv_wqe(const struct mana_ring *ring, uint32_t position,
						const struct ibv_sge *sge)
{
	struct gdma_recv_head *wqe = mana_ring_at(ring, position);

	*wqe = (struct gdma_recv_head){ .header = mana_recv_header(1) };
	mana_put_sge(mana_first_recv_slot(wqe), sge);
	return position + gdma_recv_wqe_bytes(1);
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

static inline uint64_t mana_header(const struct mana_sq *sq, enum ibv_wr_opcode opcode)
{
	if (opcode == IBV_WR_RDMA_WRITE)
		return sq->write_header;
	if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		return sq->write_imm_header;
	return opcode == IBV_WR_RDMA_READ ? sq->read_header : sq->send_header;
}

/* The size of a WQE's gdma_send_tail, or 0 if it has the short OOB. */
static inline size_t mana_tail_bytes(const struct mana_sq *sq, enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? sizeof(struct gdma_send_tail) :
						      sq->min_tail_bytes;
}

static inline uint32_t mana_ssn(const struct mana_sq_cursor *next, uint32_t head)
{
	return (head + next->ssn_offset) & GDMA_SSN_MASK;
}

/* Every MMQ WQE has the same size and takes one FSN. */
static inline uint32_t mana_next_fsn(const struct mana_sq_cursor *next)
{
	return MANA_FIRST_FSN + seq_from_number((next->mmq_position - MANA_FIRST_POSITION) /
						sizeof(struct gdma_mmq_wqe));
}

static inline_always void put_operands(struct gdma_send_head *wqe, enum ibv_wr_opcode opcode,
				       struct mana_operands operands)
{
	if (mana_wc_opcode(opcode) != IBV_WC_SEND) {
		wqe->operand = swap_halves(operands.remote_addr);
		wqe->rkey = operands.rkey;
		/*
		 * Closing a draft ANDs this field with the data's length. That sets it for a WRITE
		 * or READ, and leaves a SEND's 0, with no branch.
		 */
		wqe->length = UINT32_MAX;
		return;
	}
	memset(&wqe->operand, 0, sizeof(*wqe) - offsetof(struct gdma_send_head, operand));
	if (opcode == IBV_WR_SEND_WITH_IMM)
		wqe->operand = __builtin_bswap32(operands.imm_data);
	else if (opcode == IBV_WR_SEND_WITH_INV)
		wqe->operand = operands.invalidate_rkey;
}

/* A READ's SGEs go in a second WQE, on the requester RQ. Returns the first slot of that. */
static inline_always struct gdma_sge *open_read_scatter(struct mana_sq *sq)
{
	struct gdma_recv_head *wqe = mana_ring_at(&sq->read_ring, sq->next.read_position);

	*wqe = (struct gdma_recv_head){
		.header = mana_recv_header(1) | GDMA_HDR_CHECK_SN,
		.psn = seq_to_number(sq->next.psn),
		.ssn = sq->extended ? mana_ssn(&sq->next, sq->next.head) : 0,
	};
	return mana_first_recv_slot(wqe);
}

/*
 * Opens a draft, laid out for one SGE and one packet. @flags may have IBV_SEND_SIGNALED and
 * IBV_SEND_SOLICITED; mana_wqe_fence() adds fences.
 */
static inline_always struct mana_draft mana_wqe_open(struct mana_sq *sq, enum ibv_wr_opcode opcode,
						     uint32_t flags, const uint64_t *wr_id,
						     struct mana_operands operands)
{
	const struct mana_sq_cursor *next = &sq->next;
	struct mana_draft draft = {
		.kind = opcode == IBV_WR_RDMA_READ ? MANA_DRAFT_READ : MANA_DRAFT_SEND,
		.wqe = mana_ring_at(&sq->ring, next->position),
	};
	/* A legacy WQE can wrap round the ring after any unit. */
	struct gdma_send_tail *second_unit =
		mana_ring_at(&sq->ring, next->position + GDMA_UNIT_BYTES);
	uint32_t op, head;

	/* Store each word as soon as it is known, or the compiler runs out of registers. */
	put_operands(draft.wqe, opcode, operands);
	draft.wqe->header = mana_header(sq, opcode);
	op = next->psn + (flags << MANA_SEND_FLAGS_SHIFT) + mana_wqe_type(opcode);
	draft.wqe->op = op;
	head = next->head;
	draft.record = mana_send_record(sq, head);
	draft.wqe->ssn = mana_ssn(next, head);
	draft.record->op = op - mana_wqe_type(opcode) + mana_wc_opcode(opcode);
	draft.record->wr_id = *wr_id;

	/* This unit holds the long OOB's tail and an SGE, or an SGE and a slot of padding. */
	memset(second_unit, 0, GDMA_UNIT_BYTES);
	draft.slot = (void *)((char *)second_unit + mana_tail_bytes(sq, opcode));
	if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		second_unit->operands = __builtin_bswap32(operands.imm_data);
	if (opcode == IBV_WR_RDMA_READ) {
		if (sq->extended)
			second_unit->operands = (uint16_t)next->reads;
		draft.slot->address = GDMA_DUMMY_ADDRESS;
		draft.slot = open_read_scatter(sq);
	}
	return draft;
}

/* Adds to a draft what IBV_SEND_FENCE and MANA_SEND_AFTER_MMQ in @flags ask for. */
static inline void mana_wqe_fence(const struct mana_sq *sq, struct mana_draft draft, uint32_t flags)
{
	struct gdma_send_head *wqe = draft.wqe;

	/* An extended WQE has the caller's fence in its header, and the MMQ's in its op word. */
	if (flags & MANA_SEND_AFTER_MMQ) {
		struct gdma_send_tail *tail = (void *)(wqe + 1);

		wqe->header |= GDMA_HDR_FENCE;
		wqe->op |= GDMA_OP_FENCE;
		tail->operands |=
			field_put(GDMA_TAIL_BOUND, seq_to_number(mana_next_fsn(&sq->next)));
	}
	if (!(flags & IBV_SEND_FENCE))
		return;
	draft.record->op |= GDMA_OP_FENCE;
	if (sq->extended)
		wqe->header |=
			flags & MANA_SEND_AFTER_MMQ ? GDMA_HDR_FENCE_EXTENDED : GDMA_HDR_FENCE;
	else
		wqe->op |= GDMA_OP_FENCE;
}

/* The PSNs that a message of @length takes beyond its first. @length is not 0. */
static inline uint32_t mana_more_psns(const struct mana_sq *sq, uint32_t length)
{
	return seq_from_number((length - 1) >> sq->mtu_shift);
}

/* Gives a draft the PSNs of its other packets. It must be closed next. */
static inline void mana_wqe_add_psns(struct mana_sq *sq, struct mana_draft draft,
				     uint32_t more_psns)
{
	draft.record->op += more_psns;
	sq->next.psn += more_psns;
}

static inline_always void advance_sq(struct mana_sq *sq, struct mana_draft draft, uint32_t length,
				     uint32_t wqe_bytes)
{
	struct mana_sq_cursor *next = &sq->next;

	next->head++;
	next->psn += SEQ_ONE;
	next->newest_position = next->position;
	next->position += wqe_bytes;
	draft.record->end_position = next->position;
	draft.wqe->length &= length;
}

static inline_always void advance_read_rq(struct mana_sq *sq, uint32_t sges, uint32_t length)
{
	*mana_read_length(sq, sq->next.head) = length;
	sq->next.read_position += gdma_recv_wqe_bytes(sges);
	sq->next.newest_read = sq->next.head;
	sq->next.reads++;
	sq->needs_more_than_sq = true;
}

/* Closes a draft whose slot has been given one SGE of @length, which is not 0. */
static inline_always void mana_wqe_close(struct mana_sq *sq, struct mana_draft draft,
					 uint32_t length)
{
	if (unlikely(draft.kind == MANA_DRAFT_READ))
		advance_read_rq(sq, 1, length);
	advance_sq(sq, draft, length, sq->min_wqe_bytes);
}

static inline_always struct mana_payload mana_wqe_put_list(struct mana_sq *sq,
							   struct mana_draft draft,
							   const struct ibv_sge *sges,
							   uint32_t count)
{
	const struct mana_ring *ring = draft.kind == MANA_DRAFT_READ ? &sq->read_ring : &sq->ring;

	return mana_put_sges(ring, draft.slot, sges, count);
}

/* Closes a draft with the SGEs that mana_wqe_put_list() wrote. */
static inline_always void mana_wqe_close_list(struct mana_sq *sq, struct mana_draft draft,
					      struct mana_payload payload)
{
	/* The headers count one SGE so far. */
	uint64_t more_sges = payload.count - 1, more_slots;

	if (unlikely(draft.kind == MANA_DRAFT_READ)) {
		struct gdma_recv_head *scatter = (struct gdma_recv_head *)draft.slot - 1;

		scatter->header += field_put(GDMA_HDR_SLOTS, more_sges);
		advance_read_rq(sq, payload.count, payload.length);
		advance_sq(sq, draft, payload.length, sq->min_wqe_bytes);
		return;
	}
	/* An extended WQE has room for them. A legacy one grows by units, and pads with zeros. */
	more_slots = (more_sges + is_second_of_unit(draft.slot)) & sq->growth_mask;
	if (is_second_of_unit(payload.end))
		*payload.end = (struct gdma_sge){ 0 };
	draft.wqe->header += field_put(GDMA_HDR_SLOTS, more_slots) +
			     field_put(GDMA_HDR_PADDING, more_slots - more_sges);
	advance_sq(sq, draft, payload.length,
		   sq->min_wqe_bytes + more_slots * sizeof(struct gdma_sge));
}

/* A LOCAL_INV has no data, so it needs no draft. It goes on the MMQ, but takes an SQ record. */
static inline void mana_put_local_inv_wqe(struct mana_sq *sq, uint32_t flags, uint32_t key)
{
	struct mana_sq_cursor *next = &sq->next;
	struct gdma_mmq_wqe *wqe = mana_ring_at(&sq->mmq, next->mmq_position);

	*wqe = (struct gdma_mmq_wqe){
		.head.header =
			GDMA_HDR_EXTENDED | field_put(GDMA_HDR_OOB, GDMA_OOB_LONG) |
			field_put(GDMA_HDR_SLOTS, 1) |
			(flags & IBV_SEND_FENCE ? GDMA_HDR_FENCE | GDMA_HDR_FENCE_EXTENDED : 0),
		.head.op = (flags & IBV_SEND_SIGNALED ? GDMA_OP_SIGNALED : 0) |
			   mana_next_fsn(next) | GDMA_WQE_LOCAL_INV,
		.head.ssn = mana_ssn(next, next->head),
		.head.operand = key,
		.tail.operands = field_put(GDMA_TAIL_BOUND, seq_to_number(next->psn)),
		.sge = mana_dummy_sge,
	};
	next->mmq_position += sizeof(*wqe);
}

static inline void mana_put_local_inv_record(struct mana_sq *sq, uint32_t flags, uint64_t wr_id)
{
	struct mana_sq_cursor *next = &sq->next;

	*mana_send_record(sq, next->head++) = (struct mana_send_record){
		.wr_id = wr_id,
		.op = (flags & (IBV_SEND_SIGNALED | IBV_SEND_FENCE)) << MANA_SEND_FLAGS_SHIFT |
		      IBV_WC_LOCAL_INV | MANA_RECORD_MMQ | (next->psn - SEQ_ONE),
		.end_position = next->position,
	};
	next->ssn_offset--;
	next->flags |= MANA_SEND_AFTER_MMQ;
	sq->needs_more_than_sq = true;
}

#endif
