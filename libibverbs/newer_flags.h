// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Flags that later releases of libibverbs have added. A program may pass them although the headers
 * that we are built with are older.
 */
#ifndef VERBS_NEWER_FLAGS_H
#define VERBS_NEWER_FLAGS_H

/* IBV_ACCESS_FLUSH_GLOBAL and IBV_ACCESS_FLUSH_PERSISTENT: a peer may send FLUSH requests. */
#define VERBS_ACCESS_FLUSH (1 << 8 | 1 << 9)

/* IBV_WR_FLUSH */
#define VERBS_WR_FLUSH 14

/* IBV_PARENT_DOMAIN_INIT_ATTR_ALLOW_CC_UNPROTECTED_ALLOC: queues may be in unencrypted memory. */
#define VERBS_PARENT_DOMAIN_ALLOW_UNPROTECTED (1 << 2)

#endif
