// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Room for QPs in a CQ's rings. Everything here needs the control lock. */
#ifndef MANA_CQ_ROOM_H
#define MANA_CQ_ROOM_H

#include "cq/cq.h"

/* A QP's place on a ring, and the most CQEs that it can leave unread there. */
struct mana_cq_reservation {
	struct mana_cq_ring *ring;
	uint32_t entries;

	/* The consumer's; qp/data/unread.c explains them. */
	uint32_t compactions;
	uint64_t newest_cqe;
	uint64_t newest_ack;
};

/* Finds a ring that polls read, for a QP that can leave @worst_case CQEs unread. */
int mana_cq_reserve(struct mana_cq *cq, uint32_t worst_case,
		    struct mana_cq_reservation *reservation);

/* Whether its QPs cannot overflow the ring while the program keeps within @cqe. */
bool mana_cq_ring_suffices(struct mana_cq_ring *ring, uint32_t cqe);

/* Changes cqe, unless that would let a ring overflow. */
int mana_cq_set_size(struct mana_cq *cq, int cqe);

/*
 * Gives @handler an empty ring of @wanted entries, which is a power of two. If memory or the
 * firmware refuses that, it has room for at @least so many. The handler keeps ring->reserved.
 */
int mana_cq_handler_ring(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t wanted,
			 uint32_t least, struct mana_cq_ring **found);

/* Does nothing for a reservation that was never made. */
void mana_cq_unreserve(struct mana_cq_reservation *reservation);

/* Makes the first ring before a QP needs it. */
int mana_cq_make_first_ring(struct mana_cq *cq);

/* Makes the CQ that raw packet queues use, unless it is there. */
int mana_cq_make_ethernet(struct mana_cq *cq);

/* Gives the CQ over to raw packet queues. */
int mana_cq_use_for_ethernet(struct mana_cq *cq);

/* Frees every kernel CQ. After a failure, the next call goes on from there. */
int mana_cq_destroy_kernel_cqs(struct mana_cq *cq);
void mana_cq_free_rings(struct mana_cq *cq);

#endif
