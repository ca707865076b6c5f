// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sizes a member's RQ, and finds it room in a CQ ring. Both are fixed when the QP is created, and
 * only on its way to RTS does an RC QP say whether it needs a buffer for every WR.
 *
 * The device overwrites a full CQ ring, so a member reserves a CQE for each of its buffers. Members
 * share a ring while it has that room, which keeps their messages in order of arrival.
 */
#include <stdlib.h>

#include "cq/source.h"
#include "soft/srq/srq.h"

/* A new ring has room for so many members that start with few buffers, if the budget allows. */
#define MEMBERS_EXPECTED 16
#define MAX_RING_ENTRIES 65536
/* Each ring slows an empty poll, so beyond these we add none for a need that we only guess at. */
#define MAX_GUESSED_RINGS 16

static uint32_t entries_for(uint32_t depth)
{
	return depth + MANA_RECV_ERROR_CQES;
}

static uint64_t cq_ring_bytes(uint64_t entries)
{
	return mana_ring_bytes(entries * sizeof(struct gdma_cqe));
}

static bool surely_needs_depth(const struct mana_srq_member *member)
{
	return member->cannot_retry || member->srq->retries == MANA_SRQ_RETRIES_FINITE;
}

static uint64_t offer_bytes(const struct mana_srq_member *member)
{
	return mana_budget_offer_bytes(surely_needs_depth(member) ? MANA_NEED_WORST_BURST :
								    MANA_NEED_POSSIBLE);
}

static void size_rq(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	uint32_t fixed_depth = mana_srq_config(srq)->fixed_depth;
	uint32_t depth = MIN(fixed_depth ?: srq->max_wr, srq->max_depth);
	uint64_t bytes = mana_ring_bytes((uint64_t)depth * GDMA_UNIT_BYTES);
	uint64_t offer = fixed_depth ? bytes : offer_bytes(member);

	while (bytes > GDMA_PAGE_BYTES + offer)
		bytes /= 2;
	member->qp->soft_receives = MIN(fixed_depth ?: bytes / GDMA_UNIT_BYTES, srq->max_depth);
	member->charged_bytes = bytes - GDMA_PAGE_BYTES;
	mana_budget_charge(member->charged_bytes);
}

static struct mana_srq_outlet *find_outlet(struct mana_srq *srq, struct mana_cq *cq)
{
	struct mana_srq_outlet *outlet;

	LIST_FOREACH(outlet, &srq->outlets, link)
		if (outlet->cq == cq)
			return outlet;
	outlet = calloc(1, sizeof(*outlet));
	if (!outlet)
		return NULL;
	outlet->handler.poll = mana_srq_poll_ring;
	outlet->source.poll = mana_srq_poll_queued;
	outlet->srq = srq;
	outlet->cq = cq;
	TAILQ_INIT(&outlet->completed);
	LIST_INSERT_HEAD(&srq->outlets, outlet, link);
	return outlet;
}

/* A member that @may_grow goes only where a quarter of the ring stays free for that. */
static struct mana_cq_ring *find_ring(struct mana_srq_outlet *outlet, uint32_t depth, bool may_grow)
{
	const struct mana_srq_ring *ours;

	LIST_FOREACH(ours, &outlet->rings, link) {
		uint32_t size = ours->ring->kernel.entries, reserved = ours->ring->reserved;

		if (reserved ? reserved + entries_for(depth) + (may_grow ? size / 4 : 0) <= size :
			       size >= MIN(entries_for(depth), outlet->srq->max_depth))
			return ours->ring;
	}
	return NULL;
}

/*
 * The member must have room for @least receives, is to have it for @depth, and could use @most.
 * A later ring has room for as many members again, and the budget pays for anything beyond that.
 */
static int add_ring(struct mana_srq_member *member, uint32_t least, uint32_t depth, uint32_t most,
		    struct mana_cq_ring **ring)
{
	struct mana_srq_outlet *outlet = member->outlet;
	uint64_t members = outlet->member_count, offer = offer_bytes(member);
	uint64_t needed = MIN(members * entries_for(least), MAX_RING_ENTRIES);
	uint64_t roomy = MEMBERS_EXPECTED * entries_for(least) + 2 * members * entries_for(most);
	uint64_t free_bytes = cq_ring_bytes(needed), bytes;
	struct mana_srq_ring *ours = calloc(1, sizeof(*ours));
	int err;

	if (!ours)
		return verbs_refuse(member->srq->ibv.context, ENOMEM, "create QP");
	bytes = cq_ring_bytes(MIN(MAX(roomy, (uint64_t)outlet->cq->ibv.cqe), MAX_RING_ENTRIES));
	while (bytes > free_bytes + offer)
		bytes /= 2;
	bytes = MAX(bytes, cq_ring_bytes(entries_for(depth)));
	err = mana_cq_handler_ring(outlet->cq, &outlet->handler, bytes / sizeof(struct gdma_cqe),
				   entries_for(least), ring);
	if (err) {
		free(ours);
		return err;
	}
	ours->ring = *ring;
	ours->charged_bytes =
		MAX(cq_ring_bytes(ours->ring->kernel.entries), free_bytes) - free_bytes;
	mana_budget_charge(ours->charged_bytes);
	LIST_INSERT_HEAD(&outlet->rings, ours, link);
	outlet->ring_count++;
	return 0;
}

static int choose_ring(struct mana_srq_member *member)
{
	struct mana_cq_reservation *reservation = &member->qp->recv_reservation;
	struct mana_srq *srq = member->srq;
	uint32_t fixed_depth = mana_srq_config(srq)->fixed_depth;
	uint32_t most = MIN(srq->max_wr, member->qp->soft_receives);
	uint32_t least = fixed_depth ? most : MIN(most, MANA_SRQ_FIRST_DEPTH), depth = least;
	struct mana_cq_ring *ring;
	int err = 0;

	if (surely_needs_depth(member) || (srq->retries == MANA_SRQ_RETRIES_UNKNOWN &&
					   member->outlet->ring_count < MAX_GUESSED_RINGS))
		depth = most;
	while (!(ring = find_ring(member->outlet, depth, depth < most)) && depth > least &&
	       cq_ring_bytes(entries_for(depth)) > offer_bytes(member))
		depth = MAX(depth / 2, least);
	if (!ring)
		err = add_ring(member, least, depth, most, &ring);
	if (err)
		return err;
	reservation->ring = ring;
	mana_srq_rings_reserve(member, depth);
	return 0;
}

int mana_srq_rings_join(struct mana_srq_member *member)
{
	int err;

	member->outlet = find_outlet(member->srq, mana_recv_cq(&member->qp->base));
	if (!member->outlet)
		return verbs_refuse(member->srq->ibv.context, ENOMEM, "create QP");
	member->outlet->member_count++;
	size_rq(member);
	err = choose_ring(member);
	if (err)
		mana_srq_rings_leave(member);
	return err;
}

/* The rings stay with their CQ, which may give them to another SRQ. */
void mana_srq_rings_leave(struct mana_srq_member *member)
{
	struct mana_srq_outlet *outlet = member->outlet;
	struct mana_srq_ring *ours, *next;

	mana_budget_charge(-member->charged_bytes);
	if (--outlet->member_count)
		return;
	mana_lock_as_guest(&outlet->cq->lock);
	mana_cq_remove_source(outlet->cq, &outlet->source);
	LIST_FOREACH(ours, &outlet->rings, link)
		store_release(&ours->ring->handler, NULL);
	mana_unlock_as_guest(&outlet->cq->lock);
	for (ours = LIST_FIRST(&outlet->rings); ours; ours = next) {
		next = LIST_NEXT(ours, link);
		mana_budget_charge(-ours->charged_bytes);
		free(ours);
	}
	LIST_REMOVE(outlet, link);
	free(outlet);
}

static void set_reservation(struct mana_cq_reservation *reservation, uint32_t entries)
{
	reservation->ring->reserved += entries - reservation->entries;
	reservation->entries = entries;
}

uint32_t mana_srq_rings_reserve(struct mana_srq_member *member, uint32_t depth)
{
	struct mana_cq_reservation *reservation = &member->qp->recv_reservation;
	struct mana_cq_ring *ring = reservation->ring;
	uint32_t most = reservation->entries + ring->kernel.entries - ring->reserved;

	depth = MIN(depth, member->qp->soft_receives);
	set_reservation(reservation, MAX(reservation->entries, MIN(entries_for(depth), most)));
	/* Like a plain QP's, the deepest RQ may fill a ring and leave no room for an error. */
	if (reservation->entries >= member->srq->max_depth)
		return depth;
	return MIN(depth, reservation->entries - MANA_RECV_ERROR_CQES);
}

void mana_srq_rings_release(struct mana_srq_member *member, uint32_t depth)
{
	struct mana_cq_reservation *reservation = &member->qp->recv_reservation;

	set_reservation(reservation, MIN(reservation->entries, entries_for(depth)));
}
