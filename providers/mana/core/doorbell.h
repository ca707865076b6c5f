// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rings doorbells. Their page is write-combining, so a store there reaches the device only with the
 * next flush, which costs several times as much as all the rest of a post. Doorbells at different
 * offsets may share a flush, and then arrive in either order. Two at one offset may merge into the
 * later, so never drop a queue's lock with one unflushed.
 */
#ifndef MANA_CORE_DOORBELL_H
#define MANA_CORE_DOORBELL_H

#include "base/barrier.h"
#include "hw/gdma.h"

#ifdef MANA_SEAM
/* The build that mana-sim loads. This is all that sets it apart from the one that ships. */
#include "kernel-headers/mana_seam.h"
#define mmio_write64 mana_seam_store
#define mmio_flush mana_seam_flush
#else
#define mmio_write64(address, word) (*(volatile uint64_t *)(address) = (word))
#define mmio_flush mmio_flush_barrier
#endif

/* Any WQEs that it announces are written before it. */
static inline void mana_doorbell_store(char *page, enum gdma_doorbell which, uint64_t word)
{
	mmio_start_barrier();
	mmio_write64(page + which, word);
}

static inline void mana_doorbell_flush(void)
{
	mmio_flush();
}

/* Rings one doorbell by itself. */
static inline void mana_doorbell(char *page, enum gdma_doorbell which, uint64_t word)
{
	mana_doorbell_store(page, which, word);
	mana_doorbell_flush();
}

#endif
