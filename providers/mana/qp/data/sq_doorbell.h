// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The doorbells of the send side's three queues. */
#ifndef MANA_QP_DATA_SQ_DOORBELL_H
#define MANA_QP_DATA_SQ_DOORBELL_H

#include "qp/data/rc.h"

/* Returns the doorbell for the SQ's WQEs before @end. */
static inline uint64_t mana_sq_release_wqes(struct mana_sq *sq, const struct mana_sq_cursor *end)
{
	uint32_t position = end->position;

	/*
	 * The device may retransmit at any time, and then reads WQEs up to the position in this
	 * word. So the WQEs must be in memory before it is.
	 */
	dma_write_barrier();
	__atomic_store_n(sq->right_units, end->newest_position / GDMA_UNIT_BYTES, __ATOMIC_RELEASE);
	sq->rung_position = position;
	return gdma_doorbell_word(sq->ring.id, 0, position);
}

/*
 * Rings the requester RQ as the driver that is known to use the QP's format does: rdma-core once
 * for each READ on a legacy QP, and the kernel once for each batch on an extended one.
 */
static inline_always void ring_reads(struct mana_rc_qp *qp, uint32_t position)
{
	struct mana_sq *sq = &qp->sq;

	while (sq->rung_read_position != position) {
		if (sq->extended)
			sq->rung_read_position = position;
		else
			sq->rung_read_position += gdma_bytes_of_recv_wqe(
				mana_ring_at(&sq->read_ring, sq->rung_read_position));
		mana_doorbell(sq->doorbells, GDMA_DB_RECV,
			      gdma_doorbell_word(sq->read_ring.id, !sq->extended,
						 sq->rung_read_position));
	}
}

/*
 * Tells the device of every WQE before @end that it has not heard of. The SQ comes last, as its
 * WQEs depend on the others'.
 */
static inline_always void mana_sq_ring_up_to(struct mana_rc_qp *qp,
					     const struct mana_sq_cursor *end)
{
	struct mana_sq *sq = &qp->sq;

	ring_reads(qp, end->read_position);
	if (sq->rung_mmq_position != end->mmq_position) {
		sq->rung_mmq_position = end->mmq_position;
		mana_doorbell(sq->doorbells, GDMA_DB_SEND,
			      gdma_doorbell_word(sq->mmq.id, 0, end->mmq_position));
	}
	if (sq->rung_position != end->position)
		mana_doorbell(sq->doorbells, GDMA_DB_SEND, mana_sq_release_wqes(sq, end));
}

#endif
