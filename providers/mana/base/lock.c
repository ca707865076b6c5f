// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slow sides of the datapath's synchronisation. */
#include "base/lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/barrier.h"

/* Far longer than any holder needs, unless it has lost its CPU. */
#define SPINS_BEFORE_NAP 4096

/*
 * The holder may be waiting for our core, and a yield would not give it to a thread of lower
 * priority. So we sleep, by the bare system call, since libc's is a cancellation point.
 */
static void wait_for_holder(unsigned int *spins)
{
	const struct timespec nap = { .tv_nsec = 20000 };

	if (++*spins % SPINS_BEFORE_NAP)
		cpu_relax();
	else
		syscall(SYS_nanosleep, &nap, NULL);
}

void mana_lock_contended(struct mana_lock *lock)
{
	unsigned int spins = 0;

	while (load_relaxed(&lock->held) || !mana_trylock(lock))
		wait_for_holder(&spins);
}

/* After this, the user of an elided lock sees the guest, or the guest sees that it is held. */
static void knock(struct mana_lock *lock)
{
	store_relaxed(&lock->has_guest, true);
	mana_fence_threads();
}

bool mana_trylock_as_guest(struct mana_lock *lock)
{
	if (!lock->elided)
		return mana_trylock_unelided(lock);
	knock(lock);
	if (!load_acquire(&lock->held))
		return true;
	mana_unlock_as_guest(lock);
	return false;
}

void mana_lock_as_guest(struct mana_lock *lock)
{
	unsigned int spins = 0;

	if (!lock->elided) {
		mana_lock(lock);
		return;
	}
	knock(lock);
	while (load_acquire(&lock->held))
		wait_for_holder(&spins);
}

bool mana_fence_threads_init(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

bool mana_fence_threads(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}
