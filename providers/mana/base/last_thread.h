// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells when only the provider's threads are left. A program may end main() with pthread_exit(),
 * and then expects the process to exit when the last of its own threads does.
 */
#ifndef MANA_BASE_LAST_THREAD_H
#define MANA_BASE_LAST_THREAD_H

#include <stdbool.h>
#include <time.h>

/* A thread wakes at least this often, to see whether the program has ended. */
#define MANA_LONGEST_SLEEP_MS 1000

/* Each thread of the provider calls these itself, first and last. */
void mana_own_thread_began(void);
void mana_own_thread_ended(void);

/*
 * Each also asks this now and then, and ends if it is true. It looks at most once a second, with
 * system calls, and is always false where /proc is not mounted.
 */
bool mana_program_has_ended(time_t *last_look);

#endif
