// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What threads cost each other. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include <infiniband/verbs.h>

void time_two_cores(struct ibv_pd *pd, const char *row);
void mark_two_rigs(struct ibv_pd *pd, const char *row);

#endif
