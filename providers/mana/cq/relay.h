// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A relay lets a QP be much deeper than its CQ, without pinning a ring of the QP's size.
 *
 * The device writes to a *narrow* ring, and its CQEs are copied to a ring in plain memory that has
 * room for the QP's worst case. Polls, flushes and scans work on the copy.
 *
 * For an RC QP the relay also *holds back* receives: the device is told of no more than the narrow
 * ring can hold, so a sender that gets further ahead meets RNR, and nothing is overwritten. A UC
 * sender cannot be made to wait, so a program that overruns its CQ can overflow that ring.
 */
#ifndef MANA_CQ_RELAY_H
#define MANA_CQ_RELAY_H

#include "cq/cq.h"

struct mana_cq_relay {
	struct mana_cq_ring narrow; /* Whoever holds the lock is its consumer. */
	uint32_t capacity;	    /* Its entries, less MANA_UNCOUNTED_CQES. */

	/* Under the lock, which also guards the RQ's doorbell while receives are held back. */
	struct mana_lock lock;
	bool holds_back;
	struct gdma_cqe *_Atomic last_read;
	uint64_t tail;		 /* Where the next copy goes. */
	struct mana_qp *qp;	 /* NULL between QPs. Set under the control lock too. */
	uint32_t spare_receives; /* How many more the device may be told of now. */

	struct mana_deferred report_full;
	LIST_ENTRY(mana_cq_relay) link; /* Under the control lock, while it holds back. */
};

/* Returns the ring that the device writes: @ring itself, unless that is a relay's copy. */
static inline struct mana_cq_ring *mana_cq_device_ring(struct mana_cq_ring *ring)
{
	return ring->relay ? &ring->relay->narrow : ring;
}

/*
 * A QP's worst case may be more laps of a narrow ring than the owner bits can tell apart. So the
 * CQE last read is given queue id 0, which no RDMA queue has. If that is gone, the device has come
 * all the way round. Without the lock, this may also be true of a ring that is just being read.
 */
static inline bool mana_cq_relay_is_lapped(struct mana_cq_relay *relay)
{
	return load_relaxed(&load_acquire(&relay->last_read)->info) & GDMA_CQE_QUEUE;
}

static inline bool mana_cq_relay_is_empty(struct mana_cq_relay *relay)
{
	return mana_cq_ring_is_empty(&relay->narrow) && !mana_cq_relay_is_lapped(relay);
}

/* The rest need the relay's lock. Call this one for each CQE that leaves the narrow ring. */
static inline void mana_cq_relay_note_read(struct mana_cq_relay *relay, struct gdma_cqe *cqe)
{
	/* The bound is for a stale CQE, which has used no receive. */
	if (gdma_cqe_is_receive(cqe) && relay->spare_receives < relay->capacity)
		relay->spare_receives++;
	store_release(&cqe->info, load_relaxed(&cqe->info) & GDMA_CQE_OWNER);
	store_release(&relay->last_read, cqe);
}

void mana_cq_relay_copy(struct mana_cq_relay *relay);

#endif
