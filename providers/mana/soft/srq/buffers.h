// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Members' private buffers, and the budget of pinned memory. All need the control lock. */
#ifndef MANA_SOFT_SRQ_BUFFERS_H
#define MANA_SOFT_SRQ_BUFFERS_H

#include "soft/srq/shared.h"

/* How many buffers a new member is likely to start with, before their size is known. */
uint32_t mana_srq_likely_depth(struct mana_srq *srq);

/* Gives the member its first buffers, unless it has some, and writes their WQEs. */
int mana_srq_buffers_make(struct mana_srq_member *member);

/* Adds buffers, as far as the budget and the member's CQ ring allow. */
void mana_srq_buffers_grow(struct mana_srq_member *member);
void mana_srq_buffers_free(struct mana_srq_member *member);

#endif
