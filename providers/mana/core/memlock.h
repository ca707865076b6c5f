// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tells the user when RLIMIT_MEMLOCK is the likely cause of a failure. */
#ifndef MANA_CORE_MEMLOCK_H
#define MANA_CORE_MEMLOCK_H

#include <infiniband/verbs.h>

/*
 * For a verb that pins memory and is about to return @err, which may be 0. Do not call it for a
 * failure that the provider can work around. Keeps errno.
 */
void mana_explain_memlock(struct ibv_context *ibv, int err);

#endif
