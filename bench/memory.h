// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory that a provider takes. */
#ifndef BENCH_MEMORY_H
#define BENCH_MEMORY_H

#include "bench/rig.h"

/* What one of the row's QPs takes beyond the rings that the kernel is given. */
double qp_overhead_bytes(struct ibv_pd *pd, const struct row *row);

#endif
