// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads of the provider's own. */
#ifndef MANA_BASE_THREAD_H
#define MANA_BASE_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

/* A thread wakes at least this often, to see whether the program has ended. */
#define MANA_LONGEST_SLEEP_MS 1000

int mana_thread_create(pthread_t *thread, const char *name, void (*run)(void *arg), void *arg);

/* last_thread.c. A thread from mana_thread_create() calls these first and last. */
void mana_own_thread_began(void);
void mana_own_thread_ended(void);

/*
 * Each asks this now and then, and ends if it is true. It looks at most once a second, with system
 * calls, and is always false where /proc is not mounted.
 */
bool mana_program_has_ended(time_t *last_look);

#endif
