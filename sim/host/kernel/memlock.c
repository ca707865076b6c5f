// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Accounts for pinned memory as ib_umem_get() does for a process without CAP_IPC_LOCK: by whole
 * pages, and once for each ring or MR that touches a page, so overlapping ones pay again.
 */
#include "memlock.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "sim/host/adapter/model.h"
#include "sim/host/os/config.h"

/* The limit that this process has put in the place of --memlock. */
static struct {
	atomic_bool in_force;
	_Atomic uint64_t soft_bytes, hard_bytes;
} own;

bool memlock_get(struct rlimit *limit)
{
	const struct host_config *config = host_config();

	if (own.in_force)
		*limit = (struct rlimit){ own.soft_bytes, own.hard_bytes };
	else if (config && config->limits_memlock)
		*limit = (struct rlimit){ config->memlock_bytes, config->memlock_bytes };
	else
		return false;
	return true;
}

static void set_own(uint64_t soft_bytes, uint64_t hard_bytes)
{
	own.soft_bytes = soft_bytes;
	own.hard_bytes = hard_bytes;
	own.in_force = true;
}

int memlock_lower(const struct rlimit *limit)
{
	struct rlimit old;

	if (limit->rlim_cur > limit->rlim_max)
		return EINVAL;
	if (memlock_get(&old) && limit->rlim_max > old.rlim_max)
		return EPERM;
	set_own(limit->rlim_cur, limit->rlim_max);
	return 0;
}

void memlock_replace(uint64_t bytes)
{
	set_own(bytes, bytes);
}

void memlock_restore(void)
{
	own.in_force = false;
}

uint64_t memlock_span_bytes(uint64_t address, uint64_t bytes)
{
	uint64_t page_mask = getpagesize() - 1;

	return ((address + bytes + page_mask) & ~page_mask) - (address & ~page_mask);
}

int memlock_charge(uint64_t bytes)
{
	struct counters *counters = model_counters();
	struct rlimit limit;

	if (memlock_get(&limit)) {
		if (!limit.rlim_cur)
			return EPERM;
		if (bytes > limit.rlim_cur || counters->pinned_bytes > limit.rlim_cur - bytes)
			return ENOMEM;
	}
	counters->pinned_bytes += bytes;
	if (counters->pinned_bytes > counters->peak_pinned_bytes)
		counters->peak_pinned_bytes = counters->pinned_bytes;
	return 0;
}

void memlock_release(uint64_t bytes)
{
	if (bytes)
		model_counters()->pinned_bytes -= bytes;
}
