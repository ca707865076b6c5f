// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A CQ's ring: its indices, owner bits and doorbell. */
#include "cq/ring.h"

#include "core/doorbell.h"

static uint32_t owner_at(const struct mana_cq *cq, uint32_t index)
{
	return index / cq->entries % GDMA_CQ_LAPS;
}

static struct gdma_cqe *slot_at(const struct mana_cq *cq, uint32_t index)
{
	return &cq->ring[index & (cq->entries - 1)];
}

static void start_lap(struct mana_cq *cq, uint32_t index)
{
	cq->owner = owner_at(cq, index);
	store_relaxed(&cq->next, cq->ring);
	/* A reader with no lock must not pair these with the last lap's final CQE. */
	store_release(&cq->lap_start, index);
	store_release(&cq->stale_owner, owner_at(cq, index - 1));
}

void mana_cq_start_ring(struct mana_cq *cq)
{
	/* The device counts from one lap, modulo eight. We start where our 32 bits soon wrap. */
	uint32_t first = cq->entries - GDMA_CQ_LAPS * cq->entries;

	cq->ring = (struct gdma_cqe *)cq->buf.data;
	cq->last = cq->ring + cq->entries - 1;
	cq->rung = first - 1;
	cq->rearmed = cq->error_scanned = first;
	start_lap(cq, first);
}

void mana_cq_doorbell(struct mana_cq *cq, uint32_t index, bool arm)
{
	uint64_t word = gdma_doorbell_word(cq->id, 0, index % (GDMA_CQ_LAPS * cq->entries));

	cq->rung = index;
	mana_doorbell(cq->ctx, GDMA_DB_CQ, word | (arm ? GDMA_DB_CQ_ARM : 0));
}

void mana_cq_wrap(struct mana_cq *cq)
{
	uint32_t head = load_relaxed(&cq->lap_start) + cq->entries;

	start_lap(cq, head);
	if (is_before(cq->rearmed, head))
		cq->rearmed = head;
	/*
	 * The device's idea of our index must stay within four laps, or it loses events. Looking
	 * once a lap is enough if we ring at three. One short of the head leaves that index free
	 * for an arm, since the device ignores a repeat.
	 */
	if (!is_before(head - 3 * cq->entries, cq->rung))
		mana_cq_doorbell(cq, head - 1, false);
}

static uint32_t owner_of(struct gdma_cqe *cqe)
{
	return field_get(GDMA_CQE_OWNER, load_acquire(&cqe->info));
}

bool mana_cq_is_written(struct mana_cq *cq, uint32_t index)
{
	return owner_of(slot_at(cq, index)) != owner_at(cq, index - cq->entries);
}

/* Returns the unread CQE at @index, if the device has written it. */
struct gdma_cqe *mana_cq_peek(struct mana_cq *cq, uint32_t index)
{
	struct gdma_cqe *cqe = slot_at(cq, index);

	if (index - mana_cq_head(cq) >= cq->entries || owner_of(cqe) != owner_at(cq, index))
		return NULL;
	/* The owner comes first, or we could pair it with the body from the previous lap. */
	dma_read_barrier();
	return cqe;
}

/* Returns the index of the first CQE that the device has yet to write. */
uint32_t mana_cq_tail(struct mana_cq *cq)
{
	uint32_t index = mana_cq_head(cq);

	while (mana_cq_peek(cq, index))
		index++;
	return index;
}

static void move_cqe(struct gdma_cqe *to, struct gdma_cqe *from)
{
	uint32_t owner = load_relaxed(&to->info) & GDMA_CQE_OWNER;

	memcpy(to, from, offsetof(struct gdma_cqe, info));
	store_relaxed(&to->info, owner | (load_relaxed(&from->info) & ~GDMA_CQE_OWNER));
}

/*
 * Removes the unread CQEs of @qp, which the device has stopped, since its ids and PSNs will be used
 * again. The others close up, so that a program that never polls for dead QPs loses no room.
 */
void mana_cq_purge(struct mana_cq *cq, const struct mana_qp *qp)
{
	uint32_t head = mana_cq_head(cq), removed = 0;

	for (uint32_t index = mana_cq_tail(cq); index-- != head;) {
		struct gdma_cqe *cqe = slot_at(cq, index);

		if (mana_qp_table_find(&cq->ctx->qps, load_relaxed(&cqe->info)) == qp)
			removed++;
		else if (removed)
			move_cqe(slot_at(cq, index + removed), cqe);
	}
	while (removed--)
		mana_cq_advance(cq, load_relaxed(&cq->next));
	cq->error_scanned = mana_cq_head(cq);
}

void mana_cq_arm_ring(struct mana_cq *cq)
{
	/*
	 * The device ignores a repeated index and rejects one beyond its own. If neither branch
	 * applies, the last arm has not fired and still stands.
	 */
	if (is_before(cq->rung, mana_cq_head(cq)))
		mana_cq_doorbell(cq, mana_cq_head(cq), true);
	else if (mana_cq_is_written(cq, cq->rung))
		mana_cq_doorbell(cq, cq->rung + 1, true);
}
