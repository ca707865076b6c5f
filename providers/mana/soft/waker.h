// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion events on demand. */
#ifndef MANA_SOFT_WAKER_H
#define MANA_SOFT_WAKER_H

#include "cq/cq.h"

/* What a context's wakers share. Under the control lock. */
struct mana_wakers {
	struct ibv_pd *pd;
	uint32_t count;
	/* Those that have QPs, with the least recently used first. */
	TAILQ_HEAD(, mana_waker) with_qps;
	uint32_t with_qps_count;
	bool need_two_qps; /* A QP connected to itself has failed. */
	bool failure_reported;
};

extern const struct mana_cq_ops mana_waker_cq_ops;

#endif
