// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completions that software makes: flushes, and whatever soft/ hands over.
 *
 * A flush comes once the CQEs that were in its ring before it are consumed. Those may hold the QP's
 * successes, and to wait for an empty ring instead could be to wait for ever on a busy CQ. Flushes
 * go in the order that they were added, so a poll looks only at the first, however many there are.
 */
#include "cq/source.h"

void mana_cq_flag_locked(struct mana_cq *cq, unsigned int flag, bool on)
{
	store_release(&cq->slow_path, (load_relaxed(&cq->slow_path) & ~flag) | (on ? flag : 0));
}

void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on)
{
	mana_lock(&cq->source_lock);
	mana_cq_flag_locked(cq, flag, on);
	mana_unlock(&cq->source_lock);
}

static void list_as_live(struct mana_cq *cq, struct mana_cq_source *source)
{
	if (source->list)
		return;
	source->list = &cq->live;
	TAILQ_INSERT_TAIL(&cq->live, source, link);
	cq->live_count++;
}

static void list_as_first_flush(struct mana_cq *cq, struct mana_cq_source *source)
{
	source->list = &cq->flushing;
	TAILQ_INSERT_HEAD(&cq->flushing, source, link);
}

static void unlist(struct mana_cq *cq, struct mana_cq_source *source)
{
	if (!source->list)
		return;
	TAILQ_REMOVE(source->list, source, link);
	cq->live_count -= source->list == &cq->live;
	source->list = NULL;
}

static bool is_event_due(const struct mana_cq *cq)
{
	return cq->armed &&
	       (cq->unannounced || (cq->unannounced_unsolicited && cq->armed_for_unsolicited));
}

/* Brings the flag and the wake-up in step with the lists, and drops the source lock. */
static void update_and_unlock(struct mana_cq *cq)
{
	bool any = cq->live_count || !TAILQ_EMPTY(&cq->flushing);

	mana_cq_flag_locked(cq, MANA_CQ_SOURCES, any);
	cq->unannounced &= any;
	cq->unannounced_unsolicited &= any;
	if (is_event_due(cq))
		mana_defer(cq->ctx, &cq->wake);
	mana_unlock(&cq->source_lock);
}

void mana_cq_add_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	list_as_live(cq, source);
	cq->unannounced = true;
	update_and_unlock(cq);
}

void mana_cq_add_unsolicited_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	list_as_live(cq, source);
	cq->unannounced_unsolicited = true;
	update_and_unlock(cq);
}

void mana_cq_add_announced_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	list_as_live(cq, source);
	update_and_unlock(cq);
}

void mana_cq_add_flush(struct mana_cq *cq, struct mana_cq_source *source,
		       struct mana_cq_ring *behind)
{
	mana_lock(&cq->source_lock);
	if (source->list != &cq->flushing) {
		unlist(cq, source);
		source->behind = behind;
		source->due = 0;
		source->list = &cq->flushing;
		if (behind)
			TAILQ_INSERT_TAIL(&cq->flushing, source, link);
		else
			TAILQ_INSERT_HEAD(&cq->flushing, source, link);
	}
	cq->unannounced = true;
	update_and_unlock(cq);
}

void mana_cq_remove_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	unlist(cq, source);
	update_and_unlock(cq);
}

/*
 * Notes where each new flush stands among its ring's CQEs. The thread that added it could not,
 * because only the holder of the CQ's lock can find the ring's tail.
 */
static void set_dues(struct mana_cq *cq)
{
	struct mana_cq_source *source = TAILQ_LAST(&cq->flushing, mana_cq_sources);

	for (; source && source->behind && !source->due;
	     source = TAILQ_PREV(source, mana_cq_sources, link))
		source->due = mana_cq_ring_tail(source->behind);
}

static bool is_due(const struct mana_cq_source *source)
{
	struct mana_cq_ring *ring = source->behind;

	/* A compaction may have moved a CQE from before the due index to after it. */
	return !ring ||
	       (source->due && mana_cq_ring_head(ring) >= MAX(source->due, ring->compacted_tail));
}

/*
 * The source is off its list while it is polled, so that a completion that comes meanwhile lists
 * it anew. Returns true if the caller must list it again.
 */
static bool poll_unlisted(struct mana_cq *cq, struct mana_cq_source *source, struct mana_wcs *wcs)
{
	bool finished;

	unlist(cq, source);
	mana_unlock(&cq->source_lock);
	finished = source->poll(source, wcs);
	mana_lock(&cq->source_lock);
	return !finished && !source->list;
}

static void poll_flushes(struct mana_cq *cq, struct mana_wcs *wcs)
{
	struct mana_cq_source *source;

	set_dues(cq);
	while (wcs->next != wcs->end && (source = TAILQ_FIRST(&cq->flushing)) && is_due(source)) {
		if (poll_unlisted(cq, source, wcs)) {
			list_as_first_flush(cq, source);
			return;
		}
		set_dues(cq);
	}
}

static void poll_live(struct mana_cq *cq, struct mana_wcs *wcs)
{
	for (uint32_t turns = cq->live_count; turns && cq->live_count && wcs->next != wcs->end;
	     turns--) {
		struct mana_cq_source *source = TAILQ_FIRST(&cq->live);

		if (poll_unlisted(cq, source, wcs))
			list_as_live(cq, source);
	}
}

void mana_cq_poll_sources_first(struct mana_cq *cq, struct mana_wcs *wcs)
{
	mana_lock(&cq->source_lock);
	poll_flushes(cq, wcs);
	cq->live_go_first = !cq->live_go_first;
	if (cq->live_go_first)
		poll_live(cq, wcs);
	update_and_unlock(cq);
}

void mana_cq_poll_sources(struct mana_cq *cq, struct mana_wcs *wcs)
{
	mana_lock(&cq->source_lock);
	poll_flushes(cq, wcs);
	poll_live(cq, wcs);
	update_and_unlock(cq);
}

void mana_cq_overflowed(struct mana_cq *cq)
{
	if (atomic_load(&cq->slow_path) & MANA_CQ_OVERFLOWED)
		return;
	mana_cq_flag(cq, MANA_CQ_OVERFLOWED, true);
	mana_defer(cq->ctx, &cq->report_overflow);
}

void mana_cq_arm(struct mana_cq *cq, bool solicited_only)
{
	struct mana_cq_ring *ring;

	mana_lock(&cq->source_lock);
	FOR_EACH_CQ_RING(ring, cq)
		mana_cq_ring_arm(ring);
	cq->armed = cq->ibv.channel;
	cq->armed_for_unsolicited |= !solicited_only;
	if (is_event_due(cq))
		mana_defer(cq->ctx, &cq->wake);
	mana_unlock(&cq->source_lock);
}

bool mana_cq_is_armed(struct mana_cq *cq)
{
	bool armed;

	mana_lock(&cq->source_lock);
	armed = cq->armed;
	mana_unlock(&cq->source_lock);
	return armed;
}

static bool any_ring_has_fired(struct mana_cq *cq)
{
	struct mana_cq_ring *ring;

	FOR_EACH_CQ_RING(ring, cq)
		if (mana_cq_ring_has_fired(ring))
			return true;
	return false;
}

/* Returns whether software must raise the event that the application asked for. */
bool mana_cq_claim_event(struct mana_cq *cq)
{
	bool claimed;

	mana_lock(&cq->source_lock);
	claimed = is_event_due(cq);
	if (claimed) {
		cq->armed = cq->armed_for_unsolicited = false;
		claimed = !any_ring_has_fired(cq);
	}
	if (claimed)
		cq->unannounced = cq->unannounced_unsolicited = false;
	mana_unlock(&cq->source_lock);
	return claimed;
}
