// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The memory that a provider takes. */
#ifndef BENCH_MEMORY_H
#define BENCH_MEMORY_H

#include <infiniband/verbs.h>

/* What one of the row's QPs takes beyond the rings that the kernel is given. */
void measure_qp_heap(struct ibv_pd *pd, const char *row);

/* What the row's CQ pins, once it has its QPs. */
void measure_cq_rings(struct ibv_pd *pd, const char *row);

#endif
