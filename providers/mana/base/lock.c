// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The slow sides of the datapath's synchronisation. */
#include "base/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/barrier.h"

/* Far longer than any holder needs, unless it has lost its CPU. */
#define SPINS_BEFORE_YIELD 4096

void mana_lock_contended(struct mana_lock *lock)
{
	unsigned int spins = 0;

	while (load_relaxed(&lock->held) || !mana_trylock(lock)) {
		if (++spins % SPINS_BEFORE_YIELD)
			cpu_relax();
		else
			sched_yield();
	}
}

bool mana_fence_threads_init(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

bool mana_fence_threads(void)
{
	return !syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}
