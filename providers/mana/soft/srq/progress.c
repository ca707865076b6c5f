// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the context's thread does for SRQs: it takes messages in when nobody polls, and sees to the
 * members that are busy or failing.
 *
 * The device's events for these rings go to the program's channel, so the thread cannot sleep on
 * them. It looks by a timer: often while it finds work, and seldom while it finds none.
 */
#include "soft/srq/srq.h"

#define WORKING_PERIOD_MS 1
#define POLLED_PERIOD_MS 4
#define IDLE_PERIOD_MS 32
/* A member is busy if it gets as many messages as it has buffers in this time. */
#define BUSY_MS 100

/* Returns how soon the ring wants another look. */
static uint32_t serve_ring(struct mana_srq *srq, struct mana_srq_ring *ours)
{
	struct mana_cq_ring *ring = ours->ring;
	uint64_t head = mana_cq_ring_head(ring);

	/* The program is polling, which delivers more cheaply than we can. */
	if (head != ours->seen_head) {
		ours->seen_head = head;
		return POLLED_PERIOD_MS;
	}
	if (mana_cq_ring_is_empty(ring))
		return IDLE_PERIOD_MS;
	mana_lock(&srq->lock);
	mana_srq_take_in(ring);
	ours->seen_head = mana_cq_ring_head(ring);
	mana_unlock(&srq->lock);
	return ours->seen_head == head ? IDLE_PERIOD_MS : WORKING_PERIOD_MS;
}

/* Looks at the next member that has asked for it. Returns false if there is none. */
static bool look_at_member(struct mana_srq *srq, uint64_t now_ms)
{
	struct mana_srq_member *member;
	bool busy = false;

	mana_lock(&srq->lock);
	member = TAILQ_FIRST(&srq->to_look_at);
	if (member) {
		TAILQ_REMOVE(&srq->to_look_at, member, look_link);
		member->wants_look = false;
		busy = member->open && !is_before(member->arrived_total, member->look_at) &&
		       now_ms - member->looked_ms < BUSY_MS && srq->available > member->depth;
		member->look_at = member->arrived_total + member->depth;
		member->looked_ms = now_ms;
	}
	mana_unlock(&srq->lock);
	if (member)
		mana_srq_buffers_tend(member, busy);
	return member;
}

/* Returns how soon the SRQ wants another look, at the latest in @period_ms. */
static uint32_t serve(struct mana_srq *srq, uint64_t now_ms, uint32_t period_ms)
{
	struct mana_srq_outlet *outlet;
	struct mana_srq_ring *ring;

	LIST_FOREACH(outlet, &srq->outlets, link) {
		LIST_FOREACH(ring, &outlet->rings, link) {
			uint32_t wanted_ms = serve_ring(srq, ring);

			period_ms = MIN(period_ms, wanted_ms);
		}
	}
	/* A member that is very busy can be back on the list at once. */
	for (uint32_t left = srq->member_count; left && look_at_member(srq, now_ms); left--)
		;
	mana_srq_stop_waiting(srq, now_ms);
	return period_ms;
}

uint64_t mana_srqs_tick(struct mana_context *ctx, uint64_t now_ms)
{
	struct mana_srqs *srqs = &to_soft(ctx)->srqs;
	uint32_t period_ms = MIN(2 * srqs->period_ms, IDLE_PERIOD_MS);
	bool any_member = false;
	struct mana_srq *srq;

	if (now_ms < srqs->due_ms)
		return srqs->due_ms;
	LIST_FOREACH(srq, &srqs->all, link) {
		if (srq->member_count) {
			any_member = true;
			period_ms = serve(srq, now_ms, period_ms);
		}
	}
	srqs->period_ms = period_ms;
	return srqs->due_ms = any_member ? now_ms + period_ms : MANA_NEVER;
}

void mana_srq_progress_start(struct mana_context *ctx)
{
	struct mana_srqs *srqs = &to_soft(ctx)->srqs;
	uint64_t due_ms = mana_now_ms() + POLLED_PERIOD_MS;

	srqs->period_ms = POLLED_PERIOD_MS;
	srqs->due_ms = MIN(srqs->due_ms, due_ms);
	mana_tick_at(ctx, due_ms);
}
