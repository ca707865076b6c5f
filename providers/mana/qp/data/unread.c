// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Work on CQEs that are still in a ring.
 *
 * A QP that is reset or destroyed must take its unread CQEs with it, since its ids and PSNs will be
 * used again. To search the ring for each QP would be quadratic. So unread CQEs are indexed, each
 * once: the QP's reservation names its newest, and ring->links gives the distance from each to the
 * one before. A removed CQE stays in its slot, marked, until it is consumed or the ring is
 * compacted. Compacting moves CQEs, so the index then starts again.
 */
#include "qp/data/data.h"

#include "qp/data/retire.h"
#include "qp/data/stage.h"

/* Returns the QP's reservation in @ring, with no index from before the last compaction, or NULL. */
static struct mana_cq_reservation *reservation_in(struct mana_rc_qp *qp, struct mana_cq_ring *ring)
{
	struct mana_cq_reservation *reservation =
		qp->send_cq_ring == ring ? &qp->send_reservation : &qp->recv_reservation;
	uint32_t compactions = load_relaxed(&ring->compactions);

	if (reservation->ring != ring)
		return NULL;
	if (reservation->compactions != compactions)
		reservation->newest_cqe = reservation->newest_ack = 0;
	reservation->compactions = compactions;
	return reservation;
}

/*
 * Each ACK CQE uses up the QP's armed PSN, and no later send could wake a sleeper, or leave the
 * stage, until we arm again. So we do that here. A program may never poll, and each arm brings
 * another CQE. But these CQEs are cumulative, so we remove all but the newest, which bounds what
 * the QP leaves in the ring. The same goes for a UC QP's while it is staged.
 */
static void index_send_cqe(struct mana_rc_qp *qp, struct mana_cq_reservation *reservation,
			   uint64_t index)
{
	struct mana_cq_ring *ring = reservation->ring;
	struct gdma_cqe *cqe = mana_cq_ring_slot(ring, index);

	if (mana_cqe_reports_sends(qp, cqe) && (cqe->type == GDMA_CQE_ACK || mana_qp_is_staged(qp)))
		mana_sq_note_cqe(qp, cqe);
	if (cqe->type != MANA_CQE_NOTED)
		return;
	if (reservation->newest_ack >= mana_cq_ring_head(ring))
		mana_cq_ring_remove(ring, reservation->newest_ack);
	reservation->newest_ack = index;
}

static void index_new_cqes(struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring), tail = mana_cq_ring_tail(ring);
	uint64_t indexed = load_relaxed(&ring->indexed);

	for (uint64_t index = MAX(indexed, head); index < tail; index++) {
		struct gdma_cqe *cqe = mana_cq_ring_slot(ring, index);
		struct mana_cq_reservation *reservation;
		struct mana_rc_qp *qp;

		if (cqe->type == MANA_CQE_REMOVED)
			continue;
		qp = mana_cq_find_qp(ring->cq, load_relaxed(&cqe->info));
		reservation = qp ? reservation_in(qp, ring) : NULL;
		if (!reservation)
			continue;
		ring->links[cqe - ring->base] =
			reservation->newest_cqe < head ? 0 : index - reservation->newest_cqe;
		reservation->newest_cqe = index;
		if (reservation == &qp->send_reservation)
			index_send_cqe(qp, reservation, index);
	}
	store_relaxed(&ring->indexed, tail);
}

/* Compacts if that frees at least as many CQEs as it moves, or if the QPs may need the room. */
static void compact_if_due(struct mana_cq_ring *ring)
{
	uint64_t removed = load_relaxed(&ring->removed);

	if (removed && (2 * removed >= ring->indexed - mana_cq_ring_head(ring) ||
			mana_cq_ring_room(ring) <= 0))
		mana_cq_ring_compact(ring);
}

void mana_unread_index(struct mana_cq_ring *ring)
{
	index_new_cqes(ring);
	compact_if_due(ring);
}

void mana_unread_remove(struct mana_rc_qp *qp, struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring);
	struct mana_cq_reservation *reservation;

	index_new_cqes(ring);
	reservation = reservation_in(qp, ring);
	for (uint64_t index = reservation->newest_cqe; index >= head;) {
		uint32_t distance = ring->links[mana_cq_ring_slot(ring, index) - ring->base];

		mana_cq_ring_remove(ring, index);
		index = distance ? index - distance : 0;
	}
	reservation->newest_cqe = reservation->newest_ack = 0;
	compact_if_due(ring);
}
