// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells when only the provider's threads are left. A program may end main() with pthread_exit(),
 * and then expects the process to exit when the last of its own threads does.
 */
#ifndef MANA_BASE_LAST_THREAD_H
#define MANA_BASE_LAST_THREAD_H

#include <stdbool.h>

/* Each thread of the provider calls these itself, first and last. */
void mana_own_thread_began(void);
void mana_own_thread_ended(void);

/* Makes system calls. Always false where /proc is not mounted. */
bool mana_only_own_threads_remain(void);

#endif
