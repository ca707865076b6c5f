// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A parent domain that adds up the memory which the provider pins for its objects. */
#include "tests/support/pinned.h"

#include "providers/mana/manadv.h"
#include "tests/support/support.h"

static void *count_block(struct ibv_pd *pd, void *context, size_t bytes, size_t alignment,
			 uint64_t resource)
{
	struct pinned *pinned = context;

	if (resource == MANADV_RES_TYPE_CQ)
		pinned->cq_bytes += bytes;
	if (resource == MANADV_RES_TYPE_SRQ) {
		if (pinned->largest_srq_block_bytes && bytes > pinned->largest_srq_block_bytes)
			return NULL;
		pinned->srq_bytes += bytes;
	}
	return IBV_ALLOCATOR_USE_DEFAULT; // NOLINT(performance-no-int-to-ptr)
}

/* The provider frees what it allocated by default. */
static void never_called(struct ibv_pd *pd, void *context, void *block, uint64_t resource)
{
	abort();
}

struct pinned *count_pinned_memory(void)
{
	struct pinned *pinned = own(calloc(1, sizeof(*pinned)));

	pinned->pd = make_allocating_domain(count_block, never_called, pinned);
	return pinned;
}
