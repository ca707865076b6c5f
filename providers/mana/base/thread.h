// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Threads of the provider's own. */
#ifndef MANA_BASE_THREAD_H
#define MANA_BASE_THREAD_H

#include <pthread.h>

int mana_thread_create(pthread_t *thread, const char *name, void (*run)(void *arg), void *arg);

#endif
