// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The model's side of the seam: each thread's write-combining buffer. */
#include "kernel-headers/mana_seam.h"
#include "sim/host/adapter/doorbell.h"
#include "sim/host/control.h"

/* More than a page has doorbells that a driver could ring together. */
#define MAX_STORES 8

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
	struct doorbell_store stores[MAX_STORES];
	unsigned int count;
} buffer;

void mana_seam_store(void *address, uint64_t value)
{
	for (unsigned int i = 0; i < buffer.count; i++) {
		if (buffer.stores[i].address == address) {
			doorbell_report_lost(buffer.stores[i].value);
			buffer.stores[i].value = value;
			return;
		}
	}
	if (buffer.count == MAX_STORES)
		mana_seam_flush();
	buffer.stores[buffer.count++] = (struct doorbell_store){ address, value };
}

void mana_seam_flush(void)
{
	doorbell_ring(buffer.stores, buffer.count);
	buffer.count = 0;
}

unsigned int mana_sim_unflushed_doorbells(void)
{
	return buffer.count;
}
