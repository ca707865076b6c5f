// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * All that the provider knows of a software adapter. A model cannot see a store to memory as
 * hardware does, so it may ask to be told of doorbells, and to be lent the caller's thread.
 */
#ifndef MANA_SEAM_H
#define MANA_SEAM_H

#include <stdbool.h>
#include <stdint.h>

struct mana_seam {
	/* Stands for a store of @value to @address. It only records: the caller may hold locks. */
	void (*doorbell)(void *address, uint64_t value);
	/* Lets the adapter work. Called with no lock held, after doorbells and on an empty poll. */
	void (*work)(void);
};

/*
 * A model exports a function of this name and type, which the provider looks up when it opens a
 * context. It fills in @seam and returns true if it wants the doorbells of the mapping at @page.
 */
#define MANA_SEAM_FIND_SYMBOL "mana_seam_find"
typedef bool mana_seam_find_fn(void *page, struct mana_seam *seam);

/*
 * Runs the timers of @context that are due at @now_ns, which counts from when the model took them.
 * Returns the time at which the next one is due, or UINT64_MAX if none is set. Called with no lock
 * held, and possibly before that time.
 */
typedef uint64_t mana_seam_timers_fn(void *context, uint64_t now_ns);

/*
 * A model whose clock a test moves by hand exports this too. If it returns true, the model calls
 * @run as its clock moves, and the context's thread must run no timer itself. That makes a run
 * repeatable. Before it frees the context, the provider calls it again with a null @run.
 */
#define MANA_SEAM_TAKE_TIMERS_SYMBOL "mana_seam_take_timers"
typedef bool mana_seam_take_timers_fn(void *context, mana_seam_timers_fn *run);

#endif
