// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Small registered buffers that share MRs. An MR costs three firmware commands, and too many of
 * those wedge the adapter. So a PD cuts blocks into pieces of one size, and keeps one empty block.
 */
#ifndef MANA_CORE_POOL_H
#define MANA_CORE_POOL_H

#include "core/pd.h"

struct mana_piece {
	struct mana_block *block; /* NULL if there is no piece. */
	char *data;
	uint32_t lkey;
};

/* The device may only read the piece, which is not zeroed. @size_bytes is whole cache lines. */
int mana_pool_take(struct mana_pd *pd, size_t size_bytes, uint64_t resource,
		   struct mana_piece *piece);
void mana_pool_give_back(struct mana_pd *pd, struct mana_piece *piece);

/* Frees the empty block, whose MR would keep the PD in use. */
void mana_pool_trim(struct mana_pd *pd);

#endif
