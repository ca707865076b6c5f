// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shows a program the RLIMIT_MEMLOCK of --memlock. Setting the real one would not do, since only a
 * privileged process can raise it. That limit binds root too, so the program is also shown no
 * CAP_IPC_LOCK.
 */
#include <linux/capability.h>
#include <sys/syscall.h>

#include "next.h"
#include "sim/host/kernel/memlock.h"

/* Sanitizers ask for other limits before they are ready, so those reach nothing else of ours. */

LIBC_ENTRY int getrlimit(__rlimit_resource_t resource, struct rlimit *limit)
{
	if (resource == RLIMIT_MEMLOCK && memlock_get(limit))
		return 0;
	return prlimit(0, resource, NULL, limit);
}
LIBC_ALIAS(getrlimit64, getrlimit);

LIBC_ENTRY int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
	struct rlimit old;

	if (resource == RLIMIT_MEMLOCK && memlock_get(&old))
		return libc_result(-memlock_lower(limit));
	return prlimit(0, resource, limit, NULL);
}
LIBC_ALIAS(setrlimit64, setrlimit);

LIBC_ENTRY int capget(cap_user_header_t header, cap_user_data_t sets);

int capget(cap_user_header_t header, cap_user_data_t sets)
{
	int result = next()->syscall(SYS_capget, header, sets);
	struct rlimit limit;

	if (!result && sets && memlock_get(&limit))
		sets->effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	return result;
}
