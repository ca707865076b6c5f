// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keeps a forked child away from its parent's contexts.
 *
 * The child shares the command descriptor, so the kernel would let it change or destroy its
 * parent's objects. It has none of their rings, and another thread may have held any lock at the
 * fork. So, in the child, the verbs of each open context are replaced by ones that fail with EIO.
 * Only querying the device or a port, and closing it, still reach the provider.
 */
#ifndef VERBS_INHERITED_H
#define VERBS_INHERITED_H

#include <stdbool.h>
#include <sys/queue.h>

#include <infiniband/verbs.h>

struct verbs_fork_guard {
	struct verbs_context *context;
	pid_t opener;
	LIST_ENTRY(verbs_fork_guard) link;
};

void verbs_fork_guard_add(struct verbs_fork_guard *guard, struct verbs_context *context);

/* Only for the process that added it. */
void verbs_fork_guard_remove(struct verbs_fork_guard *guard);

/* Whether another process opened the context. Makes a system call. */
bool verbs_is_inherited(const struct verbs_fork_guard *guard);

/* Says that a child cannot use the context. Returns EIO, which it also leaves in errno. */
int verbs_refuse_inherited(void);

#endif
