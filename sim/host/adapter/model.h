// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* This process's adapter, and the one lock that covers it, the wire and the kernel's objects. */
#ifndef SIM_HOST_ADAPTER_MODEL_H
#define SIM_HOST_ADAPTER_MODEL_H

#include <stdatomic.h>

#include "counters.h"
#include "sim/nic/nic.h"

/*
 * Nothing under the lock waits for a peer, calls the provider, or calls malloc, free or munmap.
 * It is recursive only because dropping the last reference to a file may lead back here.
 */
void model_lock(void);
bool model_try_lock(void);
void model_unlock(void);

/* Whether another thread waits for the lock. */
bool model_is_wanted(void);

/*
 * The adapter is on the fabric, and has its thread, while some device node is open. Called without
 * the lock. The first returns 0 or an errno.
 */
int model_get(void);
void model_put(void);

/* The rest need the lock. */

/*
 * Wakes the thread that waits on @futex, at the latest when the lock is dropped. Woken any sooner,
 * it may preempt us and then want the lock. The second function wakes it now after all.
 */
void model_wake_after_unlock(atomic_uint *futex);
void model_wake_now(void);

/* Powers the adapter up, if nothing has yet. */
struct nic *model_nic(void);

/* Replaces an adapter that holds no object with a new one. Counters and faults carry over. */
void model_restart(void);

/* Returns 0, or EINVAL after printing the mistake. */
int model_set_faults(const char *spec, uint64_t seed);

/* Lifts a fault that removes the device. */
void model_spare_device(void);

/* Brought up to date by each call. */
struct counters *model_counters(void);

const char *model_last_driver_error(void);

#endif
