// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the instruction that faulted on a doorbell page. */
#ifndef SIM_HOST_ADAPTER_TRAP_H
#define SIM_HOST_ADAPTER_TRAP_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct trap_store {
	uint64_t value;
	unsigned int bytes;
};

/* If it is a plain store of 4 or 8 bytes, describes it, steps over it and returns true. */
bool trap_take_store(ucontext_t *context, struct trap_store *store);

#endif
