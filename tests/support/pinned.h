// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A parent domain that adds up the memory which the provider pins for its objects. */
#ifndef TESTS_SUPPORT_PINNED_H
#define TESTS_SUPPORT_PINNED_H

#include <stdatomic.h>
#include <stddef.h>

#include <infiniband/verbs.h>

/* Freeing does not lower the sums. The context's thread may raise them. */
struct pinned {
	struct ibv_pd *pd;
	atomic_size_t cq_bytes;
	atomic_size_t srq_bytes;
	size_t largest_srq_block_bytes; /* Unless it is 0, a larger request is refused. */
};

struct pinned *count_pinned_memory(void);

#endif
