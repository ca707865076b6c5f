// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A connection that rdma_cm makes. A process may play either side of it, or both. */
#ifndef MANA_CHECK_CM_H
#define MANA_CHECK_CM_H

#include "tools/mana-check/loop.h"

/* Skips the check if the kernel has no rdma_cm on the loop's port. */
void cm_open(struct loop *loop);
/* Returns the port on which it listens. */
uint16_t cm_listen(void);
void cm_call(const union ibv_gid *gid, uint16_t port);
/* Completes the connection, and sends a message from each of this process's sides. */
void cm_exchange(void);
void cm_close(void);

#endif
