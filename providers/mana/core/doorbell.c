// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rings a doorbell through the model's seam if there is one, and on the adapter's page otherwise.
 */
#include "core/doorbell.h"

void mana_doorbell(struct mana_context *ctx, enum gdma_doorbell which, uint64_t word)
{
	if (ctx->seam.doorbell)
		ctx->seam.doorbell(ctx->doorbells + which, word);
	else
		mana_doorbell_announce(ctx->doorbells, which, word);
}
