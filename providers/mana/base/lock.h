// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The datapath's spinlock, which a thread domain turns off. */
#ifndef MANA_LOCK_H
#define MANA_LOCK_H

#include "base/util.h"

/*
 * A zeroed struct is an unlocked lock. One that is elided has a single user at a time, who takes it
 * with a plain store. Whoever holds the control lock can still get in, as a *guest* who pays for
 * both.
 */
struct mana_lock {
	atomic_bool held;
	atomic_bool has_guest;
	bool elided;
};

/* Skips the test for elision, which the caller has ruled out. */
static inline bool mana_trylock_unelided(struct mana_lock *lock)
{
	return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline bool mana_trylock(struct mana_lock *lock)
{
	if (!lock->elided)
		return mana_trylock_unelided(lock);
	/* A guest makes this a full barrier, so that one of us sees the other's flag. */
	store_relaxed(&lock->held, true);
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(!load_acquire(&lock->has_guest)))
		return true;
	store_release(&lock->held, false);
	return false;
}

void mana_lock_contended(struct mana_lock *lock);

static inline void mana_lock(struct mana_lock *lock)
{
	if (unlikely(!mana_trylock(lock)))
		mana_lock_contended(lock);
}

static inline void mana_unlock(struct mana_lock *lock)
{
	store_release(&lock->held, false);
}

/*
 * mana_fence_threads() acts as a full barrier in every thread of the process. Where two threads
 * race and one path is rare, that path calls it, and the common path needs no barrier. It returns
 * false if the kernel does not allow that, which mana_fence_threads_init() tells in advance.
 */
bool mana_fence_threads_init(void);
bool mana_fence_threads(void);

/* These need the control lock, which keeps a second guest out. They work on any lock. */
bool mana_trylock_as_guest(struct mana_lock *lock);
void mana_lock_as_guest(struct mana_lock *lock);

static inline void mana_unlock_as_guest(struct mana_lock *lock)
{
	store_release(lock->elided ? &lock->has_guest : &lock->held, false);
}

#endif
