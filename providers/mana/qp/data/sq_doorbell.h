// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The doorbells of the send side's three queues. Telling the device of the WQEs before @end takes
 * two steps, with a full barrier between them, or it could fetch a WQE that is not yet in memory.
 */
#ifndef MANA_QP_DATA_SQ_DOORBELL_H
#define MANA_QP_DATA_SQ_DOORBELL_H

#include "qp/data/arm.h"

static inline void ring_read_rq(struct mana_sq *sq, uint32_t count, uint32_t position)
{
	sq->rung_read_position = position;
	mana_doorbell(sq->doorbells, GDMA_DB_RECV,
		      gdma_doorbell_word(sq->read_ring.id, count, position));
}

/*
 * Rings the requester RQ, with a flush of its own: a READ must not reach the device before its
 * scatter list. The count is 0 on an extended QP, as the kernel's driver has it. On a legacy one it
 * is the number of new WQEs, as on any other RQ.
 */
static inline_always void mana_sq_ring_reads(struct mana_sq *sq, const struct mana_sq_cursor *end)
{
	uint32_t count = sq->extended ? 0 : end->reads - sq->rung_reads;

	for (; unlikely(count > GDMA_DB_MAX_COUNT); count -= GDMA_DB_MAX_COUNT) {
		uint32_t position = sq->rung_read_position;

		for (int i = 0; i < GDMA_DB_MAX_COUNT; i++)
			position += gdma_bytes_of_recv_wqe(mana_ring_at(&sq->read_ring, position));
		ring_read_rq(sq, GDMA_DB_MAX_COUNT, position);
	}
	if (likely(sq->rung_reads != end->reads)) {
		sq->rung_reads = end->reads;
		ring_read_rq(sq, count, end->read_position);
	}
}

/* The first step. Any READs among the WQEs have been rung. */
static inline void mana_sq_mark_newest(struct mana_sq *sq, const struct mana_sq_cursor *end)
{
	/*
	 * The device may retransmit at any time, and then reads WQEs up to the position in this
	 * word. So the WQEs must be in memory before it is.
	 */
	dma_write_barrier();
	__atomic_store_n(sq->right_units, end->newest_position / GDMA_UNIT_BYTES, __ATOMIC_RELEASE);
}

/* The second step, for the SQ alone. Its doorbell and @arm may arrive in either order. */
static inline void mana_sq_ring_sq(struct mana_sq *sq, const struct mana_sq_cursor *end,
				   uint32_t arm)
{
	uint64_t word = gdma_doorbell_word(sq->ring.id, 0, end->position);

	sq->rung_position = end->position;
	mana_doorbell_store(sq->doorbells, GDMA_DB_SEND, word);
	mana_sq_store_arm(sq, arm);
	mana_doorbell_flush();
}

/* The second step, for whichever queues have new WQEs. The SQ's depend on the MMQ's. */
static inline void mana_sq_ring_queues(struct mana_sq *sq, const struct mana_sq_cursor *end,
				       uint32_t arm)
{
	if (unlikely(sq->rung_mmq_position != end->mmq_position)) {
		sq->rung_mmq_position = end->mmq_position;
		mana_doorbell(sq->doorbells, GDMA_DB_SEND,
			      gdma_doorbell_word(sq->mmq.id, 0, end->mmq_position));
	}
	if (likely(sq->rung_position != end->position)) {
		mana_sq_ring_sq(sq, end, arm);
	} else if (!(arm & MANA_UNARMED)) {
		mana_sq_store_arm(sq, arm);
		mana_doorbell_flush();
	}
}

/* Both steps, for WQEs whose records were published earlier. */
static inline void mana_sq_ring_late(struct mana_sq *sq, const struct mana_sq_cursor *end)
{
	mana_sq_ring_reads(sq, end);
	mana_sq_mark_newest(sq, end);
	mmio_full_barrier();
	mana_sq_ring_queues(sq, end, MANA_UNARMED);
}

#endif
