// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Completion sources, and the event that a sleeper needs for them. Any thread may add a source,
 * without the CQ's lock, and then runs the deferred work.
 */
#ifndef MANA_CQ_SOURCE_H
#define MANA_CQ_SOURCE_H

#include "cq/cq.h"

/* For a queue that is alive. It takes turns with the others and with the rings. */
void mana_cq_add_source(struct mana_cq *cq, struct mana_cq_source *source);

/* The same, for completions that do not wake a sleeper who asked only for solicited ones. */
void mana_cq_add_unsolicited_source(struct mana_cq *cq, struct mana_cq_source *source);

/*
 * The same, but raises no event: the completions come from CQEs of this CQ, for which the device
 * has raised one.
 */
void mana_cq_add_announced_source(struct mana_cq *cq, struct mana_cq_source *source);

/*
 * For a queue that has stopped. It waits until the CQEs now in the ring @behind are consumed, if
 * that is given, and then goes before everything else.
 */
void mana_cq_add_flush(struct mana_cq *cq, struct mana_cq_source *source,
		       struct mana_cq_ring *behind);

/* These need the CQ's lock. A poll calls the last two before and after it reads the rings. */
void mana_cq_remove_source(struct mana_cq *cq, struct mana_cq_source *source);
void mana_cq_poll_sources_first(struct mana_cq *cq, struct mana_wcs *wcs);
void mana_cq_poll_sources(struct mana_cq *cq, struct mana_wcs *wcs);

/* Sets or clears a slow-path flag. The second is for a holder of the source lock. */
void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on);
void mana_cq_flag_locked(struct mana_cq *cq, unsigned int flag, bool on);

void mana_cq_overflowed(struct mana_cq *cq);

/*
 * Asks for an event for the next completion, be it from a ring or from a source. No CQE says
 * whether its message was solicited, so each counts as such.
 */
void mana_cq_arm(struct mana_cq *cq, bool solicited_only);
/* May stay true after a ring has raised the event. */
bool mana_cq_is_armed(struct mana_cq *cq);
bool mana_cq_claim_event(struct mana_cq *cq);

#endif
