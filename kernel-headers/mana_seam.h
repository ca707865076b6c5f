// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The seam between the provider and a software adapter. A model sees a store to memory only by
 * trapping it, which is slow and says nothing of fences. So a second build of the provider, which
 * mana-sim loads, calls these two in place of the doorbell's store and its flush.
 */
#ifndef MANA_SEAM_H
#define MANA_SEAM_H

#include <stdint.h>

/* As in a write-combining buffer, a store waits until its thread flushes. */
__attribute__((visibility("default"))) void mana_seam_store(void *address, uint64_t value);
__attribute__((visibility("default"))) void mana_seam_flush(void);

#endif
