// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Doorbell pages. A page is never writable: the seam's build of the provider tells us of each
 * doorbell, and any other store faults and is decoded. So a plain store is noticed whatever
 * --doorbell says.
 */
#ifndef SIM_HOST_ADAPTER_DOORBELL_H
#define SIM_HOST_ADAPTER_DOORBELL_H

#include <ucontext.h>

#include "sim/host/control.h"

/* A work queue, for those who observe doorbells. */
struct observed_queue {
	const unsigned char *ring;
	uint32_t ring_bytes;
	uint32_t id; /* 0 until the adapter knows it. */
	bool send;
	uint32_t observed_position;
};

/* These are called without the model's lock. */

struct doorbell_store {
	void *address;
	uint64_t value;
};

/* For the seam: the doorbells of one flush, and one that a later store overwrote before it. */
void doorbell_ring(const struct doorbell_store *stores, unsigned int count);
void doorbell_report_lost(uint64_t value);

/* Handles a fault at @address if it was a store to a doorbell, and returns whether it was. */
bool doorbell_take_store(void *address, ucontext_t *context);

bool doorbell_is_page(const void *address);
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
