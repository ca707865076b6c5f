// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel charges rings and MRs to RLIMIT_MEMLOCK, and gives no errno of its own for that. */
#include "core/memlock.h"

#include <sys/resource.h>

#include "libibverbs/log.h"

void mana_explain_memlock(struct ibv_context *ibv, int err)
{
	struct rlimit limit;

	if (!err || getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return;
	if (err == (limit.rlim_cur ? ENOMEM : EPERM))
		verbs_notice(
			ibv,
			"out of lockable memory: RLIMIT_MEMLOCK allows %llu KiB for all queues and MRs; "
			"raise it with 'ulimit -l unlimited', systemd's LimitMEMLOCK=infinity or Docker's --ulimit memlock=-1",
			(unsigned long long)limit.rlim_cur / 1024);
}
