// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Room for QPs in a CQ's rings. Everything here needs the control lock. */
#ifndef MANA_CQ_ROOM_H
#define MANA_CQ_ROOM_H

#include "cq/cq.h"

/* Covers the CQEs of one QP that its application does not count. */
#define MANA_UNCOUNTED_CQES 16

/* The entries of a ring that are set aside for one QP's CQEs. */
struct mana_cq_reservation {
	struct mana_cq_ring *ring;
	uint32_t entries;

	/* The consumer's; qp/data/unread.c explains them. */
	uint32_t compactions;
	uint64_t newest_cqe;
	uint64_t newest_ack;
};

/*
 * Reserves @entries in a ring that @handler consumes or, if that is NULL, in one that polls read.
 * If the firmware takes no ring so large, the reservation
 * gets the whole of its largest.
 */
int mana_cq_reserve(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t entries,
		    struct mana_cq_reservation *reservation);

/*
 * Gives @handler an empty ring of @wanted entries, which is a power of two. If memory or the
 * firmware refuses that, it has room for at @least so many.
 */
int mana_cq_handler_ring(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t wanted,
			 uint32_t least, struct mana_cq_ring **found);

/* Does nothing for a reservation that was never made. */
void mana_cq_unreserve(struct mana_cq_reservation *reservation);

/* Makes the first ring before a QP needs it, as near to @entries as the firmware allows. */
int mana_cq_make_first_ring(struct mana_cq *cq, uint32_t entries);

/* Makes the CQ that raw packet queues use, unless it is there. */
int mana_cq_make_ethernet(struct mana_cq *cq);

/* Gives the CQ over to raw packet queues. */
int mana_cq_use_for_ethernet(struct mana_cq *cq);

/* Frees every kernel CQ. After a failure, the next call goes on from there. */
int mana_cq_destroy_kernel_cqs(struct mana_cq *cq);
void mana_cq_free_rings(struct mana_cq *cq);

#endif
