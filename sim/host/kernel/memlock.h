// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A process's RLIMIT_MEMLOCK, and the pages that its rings and MRs charge against it. */
#ifndef SIM_HOST_KERNEL_MEMLOCK_H
#define SIM_HOST_KERNEL_MEMLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

/* These need no lock. */

/* Returns false if the model has no limit, so that the real one is the program's to see. */
bool memlock_get(struct rlimit *limit);
/* As setrlimit() would for a process without privilege. Returns 0 or an errno. */
int memlock_lower(const struct rlimit *limit);
void memlock_replace(uint64_t bytes);
void memlock_restore(void);

/* These need the model's lock. */

/* How many bytes of whole pages a range touches. */
uint64_t memlock_span_bytes(uint64_t address, uint64_t bytes);
/* Returns 0 or an errno. */
int memlock_charge(uint64_t bytes);
void memlock_release(uint64_t bytes);

#endif
