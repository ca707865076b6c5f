// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives messages their WRs. Everything here needs the SRQ's lock, unless it says otherwise. */
#ifndef MANA_SOFT_SRQ_DELIVER_H
#define MANA_SOFT_SRQ_DELIVER_H

#include "soft/srq/shared.h"

/* Takes a member's next message: hands it over, holds it or, after a failure, discards it. */
void mana_srq_accept(struct mana_srq_member *member, struct mana_srq_message message);

/* Gives the WRs of an SRQ that was empty to held messages, and the rest to private receives. */
void mana_srq_distribute_wrs(struct mana_srq *srq);

/* Drops the member's held messages. Returns the error that was among them, or 0. */
uint32_t mana_srq_discard_held(struct mana_srq_member *member);

/* Gives the SRQ back the WRs of completions that will never be polled. */
void mana_srq_take_back_wrs(struct mana_srq_member *member);

/* Asks the context's thread whether the member is busy enough to grow. */
static inline void mana_srq_suggest_growth(struct mana_srq_member *member)
{
	if (!member->is_growth_candidate)
		TAILQ_INSERT_TAIL(&member->srq->growth_candidates, member, growth_link);
	member->is_growth_candidate = true;
}

/* The member's completion source. It takes the lock. */
bool mana_srq_poll_handed_over(struct mana_cq_source *source, struct mana_wcs *wcs);

#endif
