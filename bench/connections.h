// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What connections take from the adapter: firmware commands, and pinned memory. */
#ifndef BENCH_CONNECTIONS_H
#define BENCH_CONNECTIONS_H

#include <infiniband/verbs.h>

/* Counts the life of one connection. A row is "plain", "inline", "srq" or "wake-up". */
void count_commands(struct ibv_pd *pd, const char *row);

/* A row is a number of idle QPs, on an SRQ that is set up as UCX does it. */
void measure_srq_buffers(struct ibv_pd *pd, const char *row);

#endif
