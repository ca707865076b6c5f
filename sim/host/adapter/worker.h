// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Decides who runs the adapter and when: the caller's thread, or the model's own. */
#ifndef SIM_HOST_ADAPTER_WORKER_H
#define SIM_HOST_ADAPTER_WORKER_H

#include "sim/host/control.h"

/* Start and stop the thread. Called without the model's lock. */
int worker_start(void);
void worker_stop(void);

/* Runs the adapter in a thread that polled. Returns whether it had work. Called without the lock.
 */
bool worker_poll(void);

void worker_after_fork(void);

/* The rest need the lock. */

/* Whether there is a node. Without one the adapter holds nothing, and does not run. */
void worker_set_online(bool online);

uint64_t worker_now_ns(void);
bool worker_clock_is_manual(void);

/* A doorbell was recorded, and worker_progress() will follow. */
void worker_note_doorbell(bool arms_cq);

/*
 * Has the adapter act on what the caller has just changed. With @here it runs in the caller's
 * thread if the pace allows, and otherwise the model's thread is woken.
 */
void worker_progress(bool here);

void worker_set_pace(enum mana_sim_pace pace, bool restart_clock);
uint64_t worker_advance(uint64_t ns);

#endif
