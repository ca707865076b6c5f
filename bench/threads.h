// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What threads cost each other. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include "bench/rig.h"

double two_cores_ns_per_wr(struct ibv_pd *pd, const struct row *row);
void mark_two_rigs(struct ibv_pd *pd, const struct row *row);

#endif
