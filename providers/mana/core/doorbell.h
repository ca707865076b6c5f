// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rings doorbells, on the adapter's page or through the model's seam. */
#ifndef MANA_CORE_DOORBELL_H
#define MANA_CORE_DOORBELL_H

#include "core/context.h"

/*
 * For a doorbell that does not depend on earlier stores. The context must not use the model's seam.
 */
static inline void mana_doorbell_store(char *page, enum gdma_doorbell which, uint64_t word)
{
	*(volatile uint64_t *)(page + which) = word;
	mmio_flush_barrier();
}

/* For one that announces WQEs, which the device fetches as soon as it sees it. */
static inline void mana_doorbell_announce(char *page, enum gdma_doorbell which, uint64_t word)
{
	mmio_start_barrier();
	mana_doorbell_store(page, which, word);
}

void mana_doorbell(struct mana_context *ctx, enum gdma_doorbell which, uint64_t word);

#endif
