// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Doorbell pages. A page is never writable: a provider with the seam tells us of each doorbell, and
 * any other store faults and is decoded. So a plain store is noticed whatever --doorbell says.
 */
#ifndef SIM_HOST_ADAPTER_DOORBELL_H
#define SIM_HOST_ADAPTER_DOORBELL_H

#include "sim/host/control.h"

/* Called without the model's lock. */
void doorbell_catch_stores(void);
void doorbell_unmapping(void *address, size_t bytes);
unsigned int doorbell_pages_mapped(void);

/* The rest need the lock. */

/* The adapter's number for a new context's page. */
uint32_t doorbell_new_context(void);

/* Stores to the pages of all contexts so far are ignored from now on. */
void doorbell_forget_contexts(void);

/* Maps one system page for that context. Returns 0 or an errno. */
int doorbell_map(uint32_t page, void **mapping);

void doorbell_observe(mana_sim_observer *observer, void *context);

#endif
