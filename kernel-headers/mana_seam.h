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

#endif
