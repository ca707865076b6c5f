// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One hardware ring of a CQ. */
#include "cq/ring.h"

#include "core/doorbell.h"

static uint32_t owner_at(const struct mana_cq_ring *ring, uint64_t index)
{
	return (index >> __builtin_ctz(ring->kernel.entries)) % GDMA_CQ_LAPS;
}

static uint32_t owner_in_slot(const struct mana_cq_ring *ring, uint64_t index)
{
	return field_get(GDMA_CQE_OWNER, load_acquire(&mana_cq_ring_slot(ring, index)->info));
}

static bool is_written(struct mana_cq_ring *ring, uint64_t index)
{
	return owner_in_slot(ring, index) != owner_at(ring, index - ring->kernel.entries);
}

static void start_lap(struct mana_cq_ring *ring, uint64_t index)
{
	ring->owner = owner_at(ring, index);
	store_release(&ring->next, ring->base);
	/*
	 * These two come after next. A reader with no lock that sees the new lap must not still see
	 * next pointing at the old lap's last CQE.
	 */
	store_release(&ring->lap_start, index);
	store_release(&ring->stale_owner, owner_at(ring, index - 1));
}

void mana_cq_ring_init(struct mana_cq_ring *ring, struct mana_cq *cq, struct mana_lock *source_lock,
		       char *doorbells)
{
	static struct gdma_cqe never_written;

	ring->cq = cq;
	ring->source_lock = source_lock;
	ring->doorbells = doorbells;
	/* As on any first lap, owner bits of 0 must not pass for a new CQE. */
	ring->owner = 1;
	store_relaxed(&ring->next, &never_written);
	store_relaxed(&ring->following, ring);
}

void mana_cq_ring_start(struct mana_cq_ring *ring, const struct mana_kernel_cq *kernel)
{
	uint64_t first = kernel->entries;

	ring->kernel = *kernel;
	ring->base = (struct gdma_cqe *)kernel->buf.data;
	ring->last = ring->base + kernel->entries - 1;
	ring->rung = first - 1;
	start_lap(ring, first);
}

static void ring_doorbell(struct mana_cq_ring *ring, uint64_t index, bool arm)
{
	uint32_t position = index & (GDMA_CQ_LAPS * ring->kernel.entries - 1);
	uint64_t word = gdma_doorbell_word(ring->kernel.id, 0, position);

	ring->rung = index;
	mana_doorbell(ring->doorbells, GDMA_DB_CQ, word | (arm ? GDMA_DB_CQ_ARM : 0));
}

void mana_cq_ring_arm(struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring);

	/*
	 * The device ignores a repeated index and rejects one beyond its own. If neither branch
	 * applies, the last arm has not fired and still stands.
	 */
	if (ring->rung < head)
		ring_doorbell(ring, head, true);
	else if (is_written(ring, ring->rung))
		ring_doorbell(ring, ring->rung + 1, true);
	ring->armed_index = ring->rung;
}

/* Whether the device has raised the event that the last arm asked for. */
bool mana_cq_ring_has_fired(struct mana_cq_ring *ring)
{
	return ring->armed_index < mana_cq_ring_head(ring) || is_written(ring, ring->armed_index);
}

void mana_cq_ring_wrap(struct mana_cq_ring *ring)
{
	uint64_t entries = ring->kernel.entries, head = load_relaxed(&ring->lap_start) + entries;

	mana_lock(ring->source_lock);
	start_lap(ring, head);
	/*
	 * The device loses events if the index in our last doorbell falls four laps behind. We look
	 * once a lap, so we ring when it is three behind. The doorbell names head - 1, because the
	 * device ignores a repeated index and an arm may need the head.
	 */
	if (head >= ring->rung + 3 * entries)
		ring_doorbell(ring, head - 1, false);
	mana_unlock(ring->source_lock);
}

struct gdma_cqe *mana_cq_ring_peek(struct mana_cq_ring *ring, uint64_t index)
{
	if (index - mana_cq_ring_head(ring) >= ring->kernel.entries ||
	    owner_in_slot(ring, index) != owner_at(ring, index))
		return NULL;
	/*
	 * The device writes the owner bits last. Load them before the body, or we could pair a new
	 * owner with the body from the previous lap.
	 */
	dma_read_barrier();
	return mana_cq_ring_slot(ring, index);
}

bool mana_cq_ring_is_lapped(struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring);

	if (likely(mana_cqe_is_consumed(mana_cq_ring_slot(ring, head - 1))))
		return false;
	/* A ring with nothing to spare may be just full. */
	if (ring->reserved >= ring->kernel.entries && mana_cq_ring_peek(ring, head) &&
	    mana_cq_ring_peek(ring, head + ring->kernel.entries - 1))
		return false;
	/* If the consumer has moved on meanwhile, that slot was free for the device. */
	return mana_cq_ring_head(ring) == head;
}

uint64_t mana_cq_ring_tail(struct mana_cq_ring *ring)
{
	ring->known_tail = MAX(ring->known_tail, mana_cq_ring_head(ring));
	while (mana_cq_ring_peek(ring, ring->known_tail))
		ring->known_tail++;
	return ring->known_tail;
}

/* Marks an unread CQE, so that the consumer skips it. */
void mana_cq_ring_remove(struct mana_cq_ring *ring, uint64_t index)
{
	struct gdma_cqe *cqe = mana_cq_ring_slot(ring, index);

	if (cqe->type == MANA_CQE_REMOVED)
		return;
	mana_cqe_set_type(cqe, MANA_CQE_REMOVED);
	store_relaxed(&ring->removed, load_relaxed(&ring->removed) + 1);
}

/* Stores are whole words, for the sake of the error scan. */
static void move_to(struct mana_cq_ring *ring, uint64_t index, struct gdma_cqe *from)
{
	uint32_t owner = field_put(GDMA_CQE_OWNER, owner_at(ring, index));
	struct gdma_cqe *to = mana_cq_ring_slot(ring, index);

	for (size_t i = 0; i < offsetof(struct gdma_cqe, unused) / sizeof(uint32_t); i++)
		__atomic_store_n((uint32_t *)to + i, ((uint32_t *)from)[i], __ATOMIC_RELEASE);
	store_release(&to->info, owner | (load_relaxed(&from->info) & ~GDMA_CQE_OWNER));
}

/* Gives back the room of the removed CQEs. The others close up towards the tail, in order. */
void mana_cq_ring_compact(struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring), tail = mana_cq_ring_tail(ring), gap = 0;

	ring->compactions++;
	for (uint64_t index = tail; index-- != head;) {
		struct gdma_cqe *cqe = mana_cq_ring_slot(ring, index);

		if (cqe->type == MANA_CQE_REMOVED)
			gap++;
		else if (gap)
			move_to(ring, index + gap, cqe);
	}
	while (gap--)
		mana_cq_ring_advance(ring, load_relaxed(&ring->next));
	ring->compactions++;
	ring->compacted_tail = tail;
	store_relaxed(&ring->indexed, 0);
	store_relaxed(&ring->removed, 0);
}
