// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Cuts a PD's registered blocks into pieces. The control lock guards the blocks. */
#include "core/pool.h"

#include <stdlib.h>

#include "core/buf.h"
#include "core/control.h"
#include "core/memlock.h"

/*
 * The last piece in use keeps its whole block pinned, so blocks are small. They have at most this
 * many pieces, unless it takes more to fill a page.
 */
#define MAX_PIECES 8
/* A larger piece has a block to itself. */
#define MAX_SHARED_BYTES (256 << 10)

struct mana_block {
	LIST_ENTRY(mana_block) link;
	struct mana_buf buf;
	size_t piece_bytes;
	size_t pieces;
	uint64_t taken; /* A bit for each piece. */
};

/* An application that brings an allocator expects a call for each QP, and its memory back. */
static bool may_share(const struct mana_pd *pd, size_t piece_bytes)
{
	return !pd->parent.alloc && piece_bytes <= MAX_SHARED_BYTES;
}

/* The most that the block can pin beyond the pages of a piece that is in use. */
static int64_t slack_bytes(const struct mana_block *block)
{
	return roundup(block->pieces * block->piece_bytes, GDMA_PAGE_BYTES) -
	       roundup(block->piece_bytes, GDMA_PAGE_BYTES);
}

static void block_free(struct mana_block *block)
{
	mana_budget_charge(-slack_bytes(block));
	LIST_REMOVE(block, link);
	mana_buf_free(&block->buf);
	free(block);
}

static int block_create(struct mana_pd *pd, size_t piece_bytes, size_t pieces, uint64_t resource,
			struct mana_block **made)
{
	struct mana_block *block = calloc(1, sizeof(*block));
	int err;

	if (!block)
		return ENOMEM;
	err = mana_buf_alloc_registered(&block->buf, pieces * piece_bytes, resource, pd, 0);
	if (err) {
		free(block);
		return err;
	}
	block->piece_bytes = piece_bytes;
	block->pieces = pieces;
	mana_budget_charge(slack_bytes(block));
	LIST_INSERT_HEAD(&pd->blocks, block, link);
	*made = block;
	return 0;
}

/* Finds a block with a free piece. A new one doubles the pieces of that size, if it can. */
static int find_block(struct mana_pd *pd, size_t piece_bytes, uint64_t resource,
		      struct mana_block **found)
{
	size_t pieces = 0, affordable;
	int err;

	LIST_FOREACH(*found, &pd->blocks, link) {
		if ((*found)->piece_bytes != piece_bytes)
			continue;
		if ((*found)->taken != GENMASK((*found)->pieces - 1, 0))
			return 0;
		pieces += (*found)->pieces;
	}
	if (!may_share(pd, piece_bytes))
		return block_create(pd, piece_bytes, 1, resource, found);

	mana_pool_trim(pd);
	affordable = 1 + mana_budget_offer_bytes(MANA_NEED_POSSIBLE) / piece_bytes;
	pieces = MIN(MIN(pieces, affordable), MIN(MAX_SHARED_BYTES / piece_bytes, MAX_PIECES));
	pieces = MAX(pieces, MAX(GDMA_PAGE_BYTES / piece_bytes, 1));
	err = block_create(pd, piece_bytes, pieces, resource, found);
	if (err == ENOMEM && pieces * piece_bytes > MAX(piece_bytes, GDMA_PAGE_BYTES))
		err = block_create(pd, piece_bytes, 1, resource, found);
	return err;
}

int mana_pool_take(struct mana_pd *pd, size_t size_bytes, uint64_t resource,
		   struct mana_piece *piece)
{
	struct mana_context *ctx = to_context(pd->ibv.context);
	struct mana_block *block;
	int err;

	mana_control_lock(ctx);
	err = find_block(pd, size_bytes, resource, &block);
	if (!err) {
		unsigned int index = __builtin_ctzll(~block->taken);

		block->taken |= BIT(index);
		*piece = (struct mana_piece){ block, block->buf.data + index * size_bytes,
					      block->buf.mr->lkey };
	}
	mana_control_unlock_and_run_deferred(ctx);
	return err;
}

void mana_pool_give_back(struct mana_pd *pd, struct mana_piece *piece)
{
	struct mana_context *ctx = to_context(pd->ibv.context);
	struct mana_block *block = piece->block;
	uint64_t bit;

	if (!block)
		return;
	bit = BIT((piece->data - block->buf.data) / block->piece_bytes);
	mana_control_lock(ctx);
	/* This block is about to be the empty one. */
	if (block->taken == bit)
		mana_pool_trim(pd);
	block->taken &= ~bit;
	if (!may_share(pd, block->piece_bytes))
		block_free(block);
	mana_control_unlock_and_run_deferred(ctx);
	piece->block = NULL;
}

void mana_pool_trim(struct mana_pd *pd)
{
	struct mana_context *ctx = to_context(pd->ibv.context);
	struct mana_block *block;

	mana_control_lock(ctx);
	LIST_FOREACH(block, &pd->blocks, link)
		if (!block->taken)
			break;
	if (block)
		block_free(block);
	mana_control_unlock_and_run_deferred(ctx);
}
