// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completions that software makes: flushes, and whatever soft/ hands over.
 *
 * Any thread may list a source, without the CQ's lock, which a single-threaded CQ does not have.
 * A source is polled once the CQEs that were in the ring before it are consumed. Those may hold its
 * successes, and to wait for an empty ring instead could be to wait for ever on a busy CQ.
 */
#include "cq/source.h"

#include "cq/ring.h"

static void set_slow_path(struct mana_cq *cq, unsigned int flag, bool on)
{
	unsigned int slow_path = (load_relaxed(&cq->slow_path) & ~flag) | (on ? flag : 0);

	store_release(&cq->slow_path, slow_path);
	store_relaxed(&cq->shortcut_end, slow_path ? cq->ring : cq->last);
}

static void list(struct mana_cq *cq, struct mana_cq_source *source)
{
	if (source->listed)
		return;
	TAILQ_INSERT_TAIL(&cq->sources, source, link);
	source->listed = true;
	cq->source_count++;
}

static void unlist(struct mana_cq *cq, struct mana_cq_source *source)
{
	if (!source->listed)
		return;
	TAILQ_REMOVE(&cq->sources, source, link);
	source->listed = false;
	cq->source_count--;
}

static void settle(struct mana_cq *cq)
{
	set_slow_path(cq, MANA_CQ_SOURCES, cq->source_count);
	if (!cq->source_count)
		cq->unannounced = false;
}

static void announce(struct mana_cq *cq)
{
	if (cq->armed && cq->unannounced)
		mana_defer(cq->ctx, &cq->wake);
}

/* Lists @source, and arranges to wake a sleeper. The caller runs the deferred work. */
void mana_cq_add_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	if (!source->listed)
		source->due_known = false;
	list(cq, source);
	settle(cq);
	cq->unannounced = true;
	announce(cq);
	mana_unlock(&cq->source_lock);
}

/* Unlists @source after mana_cq_purge(), which also moves the CQEs that the others wait for. */
void mana_cq_remove_source(struct mana_cq *cq, struct mana_cq_source *source)
{
	mana_lock(&cq->source_lock);
	unlist(cq, source);
	TAILQ_FOREACH(source, &cq->sources, link)
		source->due_known = false;
	settle(cq);
	mana_unlock(&cq->source_lock);
}

static bool is_due(struct mana_cq *cq, struct mana_cq_source *source)
{
	if (!source->due_known)
		source->due = mana_cq_tail(cq);
	source->due_known = true;
	return !is_before(mana_cq_head(cq), source->due);
}

/* Gives each source one turn. Needs the CQ's lock. */
void mana_cq_poll_sources(struct mana_cq *cq, struct mana_wcs *wcs)
{
	mana_lock(&cq->source_lock);
	for (uint32_t turns = cq->source_count; turns && wcs->next != wcs->end; turns--) {
		struct mana_cq_source *source = TAILQ_FIRST(&cq->sources);
		bool finished = false;

		/* It is off the list while it is polled, so that a new completion lists it anew. */
		unlist(cq, source);
		if (is_due(cq, source)) {
			mana_unlock(&cq->source_lock);
			finished = source->poll(source, wcs);
			mana_lock(&cq->source_lock);
		}
		if (!finished)
			list(cq, source);
	}
	settle(cq);
	mana_unlock(&cq->source_lock);
}

void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on)
{
	mana_lock(&cq->source_lock);
	set_slow_path(cq, flag, on);
	mana_unlock(&cq->source_lock);
}

void mana_cq_overflowed(struct mana_cq *cq)
{
	mana_cq_flag(cq, MANA_CQ_OVERFLOWED, true);
	mana_defer(cq->ctx, &cq->report_overflow);
}

/* The application has asked for an event, which the device will raise for the CQE at @index. */
void mana_cq_note_armed(struct mana_cq *cq, uint32_t index)
{
	mana_lock(&cq->source_lock);
	cq->armed = true;
	cq->armed_index = index;
	announce(cq);
	mana_unlock(&cq->source_lock);
}

/* Returns whether software must raise the event that the application asked for. */
bool mana_cq_claim_event(struct mana_cq *cq)
{
	bool claimed;

	mana_lock(&cq->source_lock);
	claimed = cq->armed && cq->unannounced;
	if (claimed) {
		cq->armed = false;
		/* If that CQE exists, the device has raised it already. */
		claimed = !mana_cq_is_written(cq, cq->armed_index);
		cq->unannounced = !claimed;
	}
	mana_unlock(&cq->source_lock);
	return claimed;
}
