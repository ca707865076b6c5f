// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pinned memory: how much the provider may use for speed, and what to say when it runs out. */
#ifndef MANA_CORE_MEMLOCK_H
#define MANA_CORE_MEMLOCK_H

#include <infiniband/verbs.h>

/* What the kernel lets this process pin, or UINT64_MAX if it sets no limit. */
uint64_t mana_memlock_limit_bytes(void);

/*
 * Memory that a queue could work without comes out of one budget for the whole process. Each kind
 * of need may fill it only up to so many quarters, which leaves the rest for the more pressing.
 */
enum mana_need {
	MANA_NEED_POSSIBLE = 1,	   /* It may never be used: padding, or room for later QPs. */
	MANA_NEED_WORST_BURST = 2, /* A QP would lose a long burst without it. */
	MANA_NEED_NEW_QP = 3,
	MANA_NEED_BUSY_QP = 4,
};

/* How much one queue may take now: half of what is left for @need. */
uint64_t mana_budget_offer_bytes(enum mana_need need);

/* Counts memory against the budget, or gives it back if @bytes is negative. */
void mana_budget_charge(int64_t bytes);

/*
 * Tells the user if RLIMIT_MEMLOCK is the likely cause of @err, which may be 0 and which a verb
 * that pins memory is about to return. Do not call it for a failure that the provider can work
 * around. Keeps errno.
 */
void mana_explain_memlock(struct ibv_context *ibv, int err);

#endif
