// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copies CQEs from a narrow ring to the CQ's first ring, writing them as the device would. */
#include "cq/relay.h"

#include "cq/source.h"

void mana_cq_relay_copy(struct mana_cq_relay *relay)
{
	struct mana_cq_ring *narrow = &relay->narrow;
	struct gdma_cqe *cqe;
	uint32_t info;

	/* One lap covers all that was there at the start, however fast more arrives. */
	for (uint32_t left = narrow->kernel.entries; left; left--) {
		bool has_next = mana_cq_ring_has_next(narrow, &cqe, &info);

		if (mana_cq_relay_is_lapped(relay) ||
		    (has_next && !mana_cq_ring_is_new(narrow, info))) {
			mana_cq_overflowed(narrow->cq);
			return;
		}
		if (!has_next)
			return;
		/*
		 * The device writes the owner bits last. Load them before the body, or we could
		 * pair a new owner with the body from the previous lap.
		 */
		dma_read_barrier();
		mana_cq_ring_write(&narrow->cq->first, relay->tail++, cqe);
		mana_cq_relay_note_read(relay, cqe);
		/* This comes last: a poll that finds the narrow ring empty must find the copy. */
		mana_cq_ring_advance(narrow, cqe);
	}
}
