// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What the context's thread does for SRQs: it takes messages in when nobody polls, and sees to the
 * members that are busy, idle or failing.
 *
 * The device's events for these rings go to the application's channel, so the thread cannot sleep
 * on them. It looks by a timer: often while it finds work, and seldom while it finds none.
 */
#include "soft/srq/progress.h"

#include "soft/srq/buffers.h"
#include "soft/srq/failure.h"
#include "soft/srq/intake.h"
#include "soft/srq/rnr.h"

#define WORKING_PERIOD_MS 1
#define POLLED_PERIOD_MS 4
#define IDLE_PERIOD_MS 32
/* A member is busy if it goes through its buffers twice in this time. */
#define BUSY_MS 100

/* Returns how soon the ring wants another look. */
static uint32_t serve_ring(struct mana_srq *srq, struct mana_cq_ring *ring)
{
	uint64_t head = mana_cq_ring_head(ring);

	/* The application is polling. It delivers more cheaply than we can hand over. */
	if (head != ring->handler_head) {
		ring->handler_head = head;
		return POLLED_PERIOD_MS;
	}
	if (mana_cq_ring_is_empty(ring))
		return IDLE_PERIOD_MS;
	mana_lock(&srq->lock);
	mana_srq_take_in(ring);
	ring->handler_head = mana_cq_ring_head(ring);
	mana_unlock(&srq->lock);
	return ring->handler_head == head ? IDLE_PERIOD_MS : WORKING_PERIOD_MS;
}

/* Takes the next member off the list. @may_help says whether more buffers could be posted. */
static struct mana_srq_member *next_growth_candidate(struct mana_srq *srq, bool *may_help)
{
	struct mana_srq_member *member;

	mana_lock(&srq->lock);
	member = TAILQ_FIRST(&srq->growth_candidates);
	if (member) {
		TAILQ_REMOVE(&srq->growth_candidates, member, growth_link);
		member->is_growth_candidate = false;
		member->growth_check_at = member->arrived + 2 * member->depth;
		*may_help = member->open && srq->available > member->depth;
	}
	mana_unlock(&srq->lock);
	return member;
}

static void grow_busy_members(struct mana_srq *srq, uint64_t now_ms)
{
	struct mana_srq_member *member;
	bool may_help;

	/* A member that is very busy can be back on the list at once. */
	for (uint32_t left = srq->member_count;
	     left && (member = next_growth_candidate(srq, &may_help)); left--) {
		if (may_help && now_ms - member->growth_checked_ms < BUSY_MS)
			mana_srq_buffers_grow(member);
		member->growth_checked_ms = now_ms;
	}
}

/* @was_active says that messages have arrived since the last look. */
static void watch_level(struct mana_srq *srq, uint64_t now_ms, bool was_active)
{
	bool is_empty, was_refilled;

	mana_lock(&srq->lock);
	is_empty = !srq->available;
	was_refilled = srq->times_refilled != srq->refills_seen;
	srq->refills_seen = srq->times_refilled;
	mana_unlock(&srq->lock);

	if (was_refilled)
		srq->refilled_ms = now_ms;
	srq->rnr_restore_due |= was_active;
	if (is_empty && srq->was_empty && !was_refilled && srq->rnr_restore_due)
		srq->rnr_restore_due = mana_srq_rnr_restore(srq);
	srq->was_empty = is_empty;
}

/* Returns how soon the SRQ wants another look, at the latest in @latest_ms. */
static uint32_t serve(struct mana_srq *srq, uint32_t latest_ms)
{
	uint64_t now_ms = mana_now_ms();
	uint32_t period_ms = IDLE_PERIOD_MS;
	struct mana_cq_ring *ring;

	LIST_FOREACH(ring, &srq->rings, handler_link) {
		uint32_t wanted_ms = serve_ring(srq, ring);

		period_ms = MIN(period_ms, wanted_ms);
	}
	grow_busy_members(srq, now_ms);
	watch_level(srq, now_ms, period_ms != IDLE_PERIOD_MS);
	mana_srq_give_up_waiting(srq);
	return MIN(period_ms, latest_ms);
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
			period_ms = serve(srq, period_ms);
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
