// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work whose cost for each QP or MR must not depend on how many there are. */
#ifndef BENCH_GROWTH_H
#define BENCH_GROWTH_H

#include <infiniband/verbs.h>

/* A row is the name of a scenario and a count: "flush.4000". */
void profile_growth(struct ibv_pd *pd, const char *row);

#endif
