// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts a member's private receives. Everything here needs the SRQ's lock.
 *
 * The member's RQ always has a WQE for each of its buffers, from the oldest undelivered message on.
 * The doorbell announces only as many of them as the SRQ has WRs. A member with more to announce
 * is listed by how many buffers it is using, so that a post finds those that it can help without
 * looking at the others.
 */
#ifndef MANA_SOFT_SRQ_REFILL_H
#define MANA_SOFT_SRQ_REFILL_H

#include "soft/srq/shared.h"

static_assert(MANA_SRQ_MAX_DEPTH * GDMA_UNIT_BYTES == GDMA_PAGE_BYTES, "private receives");

static inline uint32_t mana_srq_position(uint32_t index)
{
	return MANA_FIRST_POSITION + index * GDMA_UNIT_BYTES;
}

/* The SGE of a private receive. Its ring is the smallest, and so of a constant size. */
static inline struct gdma_sge *mana_srq_slot(const struct mana_srq_member *member, uint32_t index)
{
	uint32_t offset = mana_srq_position(index) % GDMA_PAGE_BYTES;

	return (struct gdma_sge *)(member->first_sge + offset);
}

/*
 * Ends the oldest message's use of its buffer, which goes to the back of the RQ. Returns the
 * message, which stays there until the next doorbell.
 */
static inline const char *mana_srq_rotate(struct mana_srq_member *member)
{
	uint32_t index = member->delivered++;
	struct gdma_sge *back = mana_srq_slot(member, index + member->depth);

	*back = *mana_srq_slot(member, index);
	return address_to_pointer(back->address);
}

static inline uint32_t mana_srq_in_use(const struct mana_srq_member *member)
{
	return member->posted - member->delivered;
}

/* Lists the member anew, after it has opened or closed, or its use of buffers has changed. */
static inline void mana_srq_relist(struct mana_srq_member *member)
{
	uint32_t in_use = mana_srq_in_use(member);

	if (member->short_link.le_prev)
		LIST_REMOVE(member, short_link);
	member->short_link.le_prev = NULL;
	if (in_use < member->depth && member->open)
		LIST_INSERT_HEAD(&member->srq->short_of_wrs[in_use], member, short_link);
}

static inline_always void mana_srq_post_private(struct mana_srq_member *member, uint32_t count)
{
	uint64_t word;

	member->posted += count;
	/* The position is the word's top field, so it wraps as it should. */
	word = member->doorbell_word + gdma_doorbell_word(0, count, 0) +
	       member->posted * gdma_doorbell_word(0, 0, GDMA_UNIT_BYTES);
	/* We must have read the buffers before the device may write to them again. */
	dma_read_barrier();
	mana_doorbell(member->doorbells, GDMA_DB_RECV, word);
}

static inline_always void mana_srq_refill(struct mana_srq_member *member)
{
	uint32_t in_use = mana_srq_in_use(member);
	uint32_t allowed = MIN(member->depth, member->srq->available);
	struct mana_rc_qp *qp = member->qp;

	if (in_use < allowed && likely(member->open)) {
		mana_srq_post_private(member, allowed - in_use);
		if (unlikely(member->rnr_timer_is_long) && allowed == member->depth)
			mana_defer(qp->base.ctx, &member->shorten_rnr_timer);
	}
	mana_srq_relist(member);
}

/* Refills the members that can use the WRs which the SRQ has beyond @available_before. */
static inline_always void mana_srq_refill_all(struct mana_srq *srq, uint32_t available_before)
{
	uint32_t end = MIN(srq->available, MANA_SRQ_MAX_DEPTH);

	for (uint32_t in_use = available_before; in_use < end; in_use++)
		while (!LIST_EMPTY(&srq->short_of_wrs[in_use]))
			mana_srq_refill(LIST_FIRST(&srq->short_of_wrs[in_use]));
}

#endif
