// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The model's locks. A thread cannot be cancelled inside a real kernel or adapter, so it cannot be
 * cancelled while it holds one of these either.
 */
#ifndef SIM_HOST_OS_LOCK_H
#define SIM_HOST_OS_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct cancellation {
	int state, type;
};

/* Returns the thread's settings, which the second function puts back. */
struct cancellation cancellation_disable(void);
void cancellation_restore(struct cancellation old);

struct host_mutex {
	pthread_mutex_t mutex;
	struct cancellation holder;
};

#define HOST_MUTEX_INITIALIZER                                                                     \
	{                                                                                          \
		.mutex = PTHREAD_MUTEX_INITIALIZER                                                 \
	}

void host_mutex_lock(struct host_mutex *lock);
void host_mutex_unlock(struct host_mutex *lock);

/* For a forked child, in which the thread that held @lock may not exist. */
void host_mutex_reset(struct host_mutex *lock);

/*
 * The model's lock covers the adapter, the wire and the uverbs objects. Nothing under it waits for
 * a peer, calls the provider, or calls malloc, free or munmap. It is recursive only because
 * dropping the last reference to a file may take it again.
 */
void model_lock(void);
bool model_try_lock(void);
void model_unlock(void);

/* Whether another thread waits for the lock. */
bool model_lock_is_wanted(void);
bool model_lock_is_held_by_caller(void);

/* Frees the lock in a forked child. Returns whether some thread held it. */
bool model_lock_reset(void);

/*
 * Wakes the thread that waits on @futex, at the latest when the caller drops the model's lock.
 * Woken any sooner, it may preempt the caller and then want the lock.
 */
void model_wake_after_unlock(atomic_uint *futex);

/* Wakes that thread at once, if there is one. */
void model_wake_now(void);

#endif
