// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mutexes that turn cancellation off, from before they are taken until after they are dropped. */
#include "lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "libc.h"

static int disable_cancellation(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

void host_mutex_lock(struct host_mutex *lock)
{
	int state = disable_cancellation();

	pthread_mutex_lock(&lock->mutex);
	lock->holder_cancel_state = state;
}

void host_mutex_unlock(struct host_mutex *lock)
{
	int state = lock->holder_cancel_state;

	pthread_mutex_unlock(&lock->mutex);
	pthread_setcancelstate(state, NULL);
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
	int cancel_state;
	atomic_uint *to_wake;
} model = { .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };

static void note_locked(int cancel_state)
{
	if (!model.depth++)
		model.cancel_state = cancel_state;
}

bool model_try_lock(void)
{
	int state = disable_cancellation();

	if (pthread_mutex_trylock(&model.mutex)) {
		pthread_setcancelstate(state, NULL);
		return false;
	}
	note_locked(state);
	return true;
}

void model_lock(void)
{
	int state = disable_cancellation();

	if (pthread_mutex_trylock(&model.mutex)) {
		model.waiters++;
		pthread_mutex_lock(&model.mutex);
		model.waiters--;
	}
	note_locked(state);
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
	int cancel_state = model.cancel_state;
	bool outermost = !--model.depth;

	model.to_wake = NULL;
	pthread_mutex_unlock(&model.mutex);
	wake(to_wake);
	if (outermost)
		pthread_setcancelstate(cancel_state, NULL);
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
