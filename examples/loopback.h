// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the examples share: opening a device, and connecting RC QPs on it. Any failure exits. */
#ifndef EXAMPLES_LOOPBACK_H
#define EXAMPLES_LOOPBACK_H

#include <stdbool.h>

#include <infiniband/verbs.h>

/* For verbs that return an errno, and for those that return a pointer. */
void check(int error, const char *what);
__attribute__((returns_nonnull)) void *need(void *object, const char *what);

/* Opens the device of that name. Without a name, it takes the first for @raw packets or for RDMA.
 */
struct ibv_context *open_device(const char *name, bool raw);

/* The same, for an RDMA program whose arguments are [DEVICE [GID_INDEX]]. The index defaults to 1.
 */
struct ibv_context *open_from_arguments(int argc, char **argv, int *gid_index);

/* Takes a new RC QP to RTS, facing another on the first active port of the same device. */
void connect_loopback(struct ibv_qp *qp, const struct ibv_qp *peer, int gid_index);

#endif
