// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel charges rings and MRs to RLIMIT_MEMLOCK, and gives no errno of its own for that. */
#include "core/memlock.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libibverbs/log.h"

#include "base/util.h"

/* The budget is one part in so many of what the process may pin. */
#define BUDGET_PARTS 8
/* The kernel gives the first user namespace this inode number. */
#define INITIAL_USER_NS_INODE 0xeffffffd

/* libc has it, but no header of libc's declares it. */
int capget(cap_user_header_t header, cap_user_data_t data);

static _Atomic uint64_t charged_bytes;

/* CAP_IPC_LOCK lifts the limit, but not for the root of a container's own user namespace. */
static bool is_exempt(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct stat user_ns;

	return !capget(&header, sets) && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) &&
	       !stat("/proc/self/ns/user", &user_ns) && user_ns.st_ino == INITIAL_USER_NS_INODE;
}

uint64_t mana_memlock_limit_bytes(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY || is_exempt())
		return UINT64_MAX;
	return limit.rlim_cur;
}

/* An MPI job runs a process on every CPU, so a process can count on only one CPU's share of RAM. */
static uint64_t budget_bytes(void)
{
	uint64_t ram_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	uint64_t limit_bytes = mana_memlock_limit_bytes();

	ram_bytes /= sysconf(_SC_NPROCESSORS_ONLN);
	return MIN(limit_bytes, ram_bytes) / BUDGET_PARTS;
}

uint64_t mana_budget_offer_bytes(enum mana_need need)
{
	uint64_t allowed = budget_bytes() / MANA_NEED_BUSY_QP * need, charged = charged_bytes;

	return allowed > charged ? (allowed - charged) / 2 : 0;
}

void mana_budget_charge(int64_t bytes)
{
	charged_bytes += bytes;
}

void mana_explain_memlock(struct ibv_context *ibv, int err)
{
	int saved_errno = errno;
	uint64_t limit_bytes = err ? mana_memlock_limit_bytes() : UINT64_MAX;

	if (limit_bytes != UINT64_MAX && err == (limit_bytes ? ENOMEM : EPERM))
		verbs_notice(
			ibv,
			"out of lockable memory: RLIMIT_MEMLOCK allows %llu KiB for all queues and MRs; "
			"raise it with 'ulimit -l unlimited', systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1",
			(unsigned long long)limit_bytes / 1024);
	errno = saved_errno;
}
