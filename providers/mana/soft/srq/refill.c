// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts members' private receives.
 *
 * A member may use as many buffers as it has, or as the SRQ has WRs if those are fewer. It is
 * topped up to that when it is using fewer than the WRs, and fewer than its *low water* mark. A
 * mark below its depth lets one doorbell give several buffers back.
 *
 * A member that is below its mark for lack of WRs waits in srq->waiting[n], where n is the number
 * of buffers that it is using. So the post that brings the SRQ from n WRs to n + 1 finds just the
 * members that it can help.
 */
#include "qp/data/wqe.h"
#include "soft/srq/srq.h"

static inline_never void post_receives(struct mana_srq_member *member, uint32_t count)
{
	const struct mana_ring *ring = &member->qp->rq.ring;

	member->in_use += count;
	/* We must have read the buffers before the device may write to them again. */
	dma_read_barrier();
	do {
		uint32_t batch = MIN(count, GDMA_DB_MAX_COUNT);
		uint32_t position = mana_srq_position(member->posted_total);

		for (uint32_t i = 0; i < batch; i++) {
			struct mana_srq_buffer *buffer = STAILQ_FIRST(&member->idle);
			struct ibv_sge sge = { (uintptr_t)buffer->data, buffer->block->buffer_bytes,
					       buffer->block->lkey };

			STAILQ_REMOVE_HEAD(&member->idle, link);
			STAILQ_INSERT_TAIL(&member->posted, buffer, link);
			position = mana_put_recv_wqe(ring, position, &sge);
		}
		mana_doorbell(member->qp->rq.doorbells, GDMA_DB_RECV,
			      gdma_doorbell_word(ring->id, batch, position));
		member->posted_total += batch;
		count -= batch;
	} while (count);
}

inline void mana_srq_await_wrs(struct mana_srq_member *member)
{
	if (member->waiting_link.le_prev) {
		LIST_REMOVE(member, waiting_link);
		member->waiting_link.le_prev = NULL;
	}
	if (member->in_use < member->low_water && member->open)
		LIST_INSERT_HEAD(&member->srq->waiting[member->in_use], member, waiting_link);
}

void mana_srq_refill(struct mana_srq_member *member)
{
	uint32_t available = member->srq->available;

	if (member->in_use < member->low_water && member->in_use < available && member->open)
		post_receives(member, MIN(member->depth, available) - member->in_use);
	mana_srq_await_wrs(member);
}

void mana_srq_refill_all(struct mana_srq *srq, uint32_t available_before)
{
	uint32_t end = MIN(srq->available, srq->max_depth);

	for (uint32_t in_use = available_before; in_use < end; in_use++)
		while (!LIST_EMPTY(&srq->waiting[in_use]))
			mana_srq_refill(LIST_FIRST(&srq->waiting[in_use]));
}
