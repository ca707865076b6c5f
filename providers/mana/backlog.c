// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completions that software makes: flushes, and SRQ messages that waited for a buffer.
 *
 * Any thread may list a debtor, without the CQ's lock, which a single-threaded CQ does not have.
 * A debtor pays once the CQEs that were in the ring before it are consumed. Those may hold its
 * successes, and to wait for an empty ring instead could be to wait for ever on a busy CQ.
 */
#include "cq.h"

static void set_attention(struct mana_cq *cq, unsigned int flag, bool on)
{
	unsigned int attention = (load_relaxed(&cq->attention) & ~flag) | (on ? flag : 0);

	store_release(&cq->attention, attention);
	store_relaxed(&cq->shortcut_end, attention ? cq->ring : cq->last);
}

static void list(struct mana_cq *cq, struct mana_debtor *debtor)
{
	if (debtor->listed)
		return;
	TAILQ_INSERT_TAIL(&cq->backlog, debtor, link);
	debtor->listed = true;
	cq->debtors++;
}

static void unlist(struct mana_cq *cq, struct mana_debtor *debtor)
{
	if (!debtor->listed)
		return;
	TAILQ_REMOVE(&cq->backlog, debtor, link);
	debtor->listed = false;
	cq->debtors--;
}

static void settle(struct mana_cq *cq)
{
	set_attention(cq, MANA_CQ_BACKLOG, cq->debtors);
	if (!cq->debtors)
		cq->unannounced = false;
}

static void announce(struct mana_cq *cq)
{
	if (cq->armed && cq->unannounced)
		mana_chore_add(cq->ctx, &cq->wake);
}

/* Lists @debtor, and arranges to wake a sleeper. The caller runs the epilogue. */
void mana_cq_owe(struct mana_cq *cq, struct mana_debtor *debtor)
{
	mana_lock(&cq->backlog_lock);
	if (!debtor->listed)
		debtor->due_known = false;
	list(cq, debtor);
	settle(cq);
	cq->unannounced = true;
	announce(cq);
	mana_unlock(&cq->backlog_lock);
}

/* Unlists @debtor after mana_cq_purge(), which also moves the CQEs that the others wait for. */
void mana_cq_forgive(struct mana_cq *cq, struct mana_debtor *debtor)
{
	mana_lock(&cq->backlog_lock);
	unlist(cq, debtor);
	TAILQ_FOREACH(debtor, &cq->backlog, link)
		debtor->due_known = false;
	settle(cq);
	mana_unlock(&cq->backlog_lock);
}

static bool is_due(struct mana_cq *cq, struct mana_debtor *debtor)
{
	if (!debtor->due_known)
		debtor->due = mana_cq_tail(cq);
	debtor->due_known = true;
	return !is_before(mana_cq_head(cq), debtor->due);
}

/* Gives each debtor one turn. Needs the CQ's lock. */
void mana_cq_collect(struct mana_cq *cq, struct mana_wcs *wcs)
{
	mana_lock(&cq->backlog_lock);
	for (uint32_t turns = cq->debtors; turns && wcs->next != wcs->end; turns--) {
		struct mana_debtor *debtor = TAILQ_FIRST(&cq->backlog);
		bool paid = false;

		/* It is off the list while it pays, so that a debt made meanwhile lists it anew. */
		unlist(cq, debtor);
		if (is_due(cq, debtor)) {
			mana_unlock(&cq->backlog_lock);
			paid = debtor->pay(debtor, wcs);
			mana_lock(&cq->backlog_lock);
		}
		if (!paid)
			list(cq, debtor);
	}
	settle(cq);
	mana_unlock(&cq->backlog_lock);
}

void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on)
{
	mana_lock(&cq->backlog_lock);
	set_attention(cq, flag, on);
	mana_unlock(&cq->backlog_lock);
}

void mana_cq_overflowed(struct mana_cq *cq)
{
	mana_cq_flag(cq, MANA_CQ_OVERFLOWED, true);
	mana_chore_add(cq->ctx, &cq->report_overflow);
}

/* The application has asked for an event, which the device will raise for the CQE at @index. */
void mana_cq_note_armed(struct mana_cq *cq, uint32_t index)
{
	mana_lock(&cq->backlog_lock);
	cq->armed = true;
	cq->armed_index = index;
	announce(cq);
	mana_unlock(&cq->backlog_lock);
}

/* Returns whether software must raise the event that the application asked for. */
bool mana_cq_claim_event(struct mana_cq *cq)
{
	bool claimed;

	mana_lock(&cq->backlog_lock);
	claimed = cq->armed && cq->unannounced;
	if (claimed) {
		cq->armed = false;
		/* If that CQE exists, the device has raised it already. */
		claimed = !mana_cq_is_written(cq, cq->armed_index);
		cq->unannounced = !claimed;
	}
	mana_unlock(&cq->backlog_lock);
	return claimed;
}
