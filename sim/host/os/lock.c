// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mutexes that turn cancellation off, from before they are taken until after they are dropped. */
#include "lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "libc.h"

/* glibc acts on an asynchronous request that is already on its way, whatever the state. */
struct cancellation cancellation_disable(void)
{
	struct cancellation old;

	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &old.type);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old.state);
	return old;
}

void cancellation_restore(struct cancellation old)
{
	pthread_setcancelstate(old.state, NULL);
	if (old.type != PTHREAD_CANCEL_DEFERRED)
		pthread_setcanceltype(old.type, NULL);
}

void host_mutex_lock(struct host_mutex *lock)
{
	struct cancellation old = cancellation_disable();

	pthread_mutex_lock(&lock->mutex);
	lock->holder = old;
}

void host_mutex_unlock(struct host_mutex *lock)
{
	struct cancellation old = lock->holder;

	pthread_mutex_unlock(&lock->mutex);
	cancellation_restore(old);
}

void host_mutex_reset(struct host_mutex *lock)
{
	pthread_mutex_init(&lock->mutex, NULL);
}

static struct model_lock {
	pthread_mutex_t mutex;
	atomic_uint waiters;
	/* The rest belong to the holder. */
	unsigned int depth;
	struct cancellation cancellation;
	atomic_uint *to_wake;
} model = { .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

static void note_locked(struct cancellation old)
{
	if (!model.depth++)
		model.cancellation = old;
}

bool model_try_lock(void)
{
	struct cancellation old = cancellation_disable();

	if (pthread_mutex_trylock(&model.mutex)) {
		cancellation_restore(old);
		return false;
	}
	note_locked(old);
	return true;
}

void model_lock(void)
{
	struct cancellation old = cancellation_disable();

	if (pthread_mutex_trylock(&model.mutex)) {
		model.waiters++;
		pthread_mutex_lock(&model.mutex);
		model.waiters--;
	}
	note_locked(old);
}

static void wake(atomic_uint *futex)
{
	if (futex)
		libc()->syscall(SYS_futex, futex, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void model_wake_after_unlock(atomic_uint *futex)
{
	wake(model.to_wake);
	model.to_wake = futex;
}

void model_wake_now(void)
{
	model_wake_after_unlock(NULL);
}

void model_unlock(void)
{
	atomic_uint *to_wake = model.to_wake;
	struct cancellation old = model.cancellation;
	bool outermost = !--model.depth;

	model.to_wake = NULL;
	pthread_mutex_unlock(&model.mutex);
	wake(to_wake);
	if (outermost)
		cancellation_restore(old);
}

bool model_lock_is_wanted(void)
{
	return model.waiters;
}

bool model_lock_is_held_by_caller(void)
{
	bool held;

	model_lock();
	held = model.depth > 1;
	model_unlock();
	return held;
}

bool model_lock_reset(void)
{
	bool was_held = model.depth;

	model = (struct model_lock){ .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	return was_held;
}
