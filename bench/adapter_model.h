// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the model offers beyond bench/adapter.h. */
#ifndef BENCH_ADAPTER_MODEL_H
#define BENCH_ADAPTER_MODEL_H

#include "bench/adapter.h"

/* The most WRs that a rig can post, since its peer's queues are filled only once. */
#define PEER_WRS 1024

struct traffic {
	uint64_t doorbells;
	uint64_t cqes;
};

/* The totals so far, without the peer's share. */
struct traffic adapter_traffic(void);

/* Checks that the device carried each of the rig's WRs, and destroys the peer. */
void adapter_disconnect(struct rig *rig);

#endif
