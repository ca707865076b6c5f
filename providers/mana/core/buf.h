// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory that the device reads or writes: zeroed, page-aligned, and kept out of fork(). */
#ifndef MANA_BUF_H
#define MANA_BUF_H

#include "core/pd.h"

/* Remembers who made the memory, since an application may change its allocators at any time. */
struct mana_buf {
	char *data;
	size_t size_bytes;
	uint64_t resource; /* MANADV_RES_TYPE_* */
	struct mana_pd *parent;
	struct manadv_ctx_allocators allocators;
	struct ibv_mr *mr;
};

/* Asks @allocators, then the allocator of @pd, then the system. Either may be NULL. */
int mana_buf_alloc(struct mana_buf *buf, size_t size_bytes, uint64_t resource, struct mana_pd *pd,
		   const struct manadv_ctx_allocators *allocators);

/* The same, with an MR in @pd that gives no remote access. */
int mana_buf_alloc_registered(struct mana_buf *buf, size_t size_bytes, uint64_t resource,
			      struct mana_pd *pd, int access);

/* Does nothing for a buffer that was never allocated. */
void mana_buf_free(struct mana_buf *buf);

/* Zeroed memory from the heap, aligned for a struct that uses own_cache_line. */
void *mana_zalloc_aligned(size_t size_bytes);

static inline uint64_t mana_ring_bytes(uint64_t needed_bytes)
{
	return roundup_pow2(MAX(needed_bytes, GDMA_PAGE_BYTES));
}

#endif
