// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Allocates rings and bounce buffers. */
#include "core/buf.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/mr.h"

static bool is_applications(const struct mana_buf *buf)
{
	return buf->allocators.alloc || buf->parent;
}

static void give_back(struct mana_buf *buf)
{
	struct mana_pd *pd = buf->parent;

	if (buf->allocators.alloc)
		buf->allocators.free(buf->data, buf->allocators.data);
	else if (pd)
		pd->parent.free(&pd->ibv, pd->parent.pd_context, buf->data, buf->resource);
	else
		munmap(buf->data, buf->size_bytes);
	*buf = (struct mana_buf){ 0 };
}

static int alloc_from_system(struct mana_buf *buf)
{
	void *data = mmap(NULL, buf->size_bytes, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	buf->data = data == MAP_FAILED ? NULL : data;
	if (!buf->data)
		return ENOMEM;
	/* Otherwise a fork on an older kernel could leave the pinned page with the child. */
	madvise(buf->data, buf->size_bytes, MADV_DONTFORK);
	return 0;
}

int mana_buf_alloc(struct mana_buf *buf, size_t size_bytes, uint64_t resource, struct mana_pd *pd,
		   const struct manadv_ctx_allocators *allocators)
{
	size_t page_bytes = getpagesize();
	int err;

	*buf = (struct mana_buf){
		.size_bytes = roundup(size_bytes, page_bytes),
		.resource = resource,
	};
	if (allocators && allocators->alloc) {
		buf->allocators = *allocators;
		buf->data = allocators->alloc(buf->size_bytes, allocators->data);
	} else if (pd && pd->parent.alloc) {
		buf->data = pd->parent.alloc(&pd->ibv, pd->parent.pd_context, buf->size_bytes,
					     page_bytes, resource);
		if (buf->data != IBV_ALLOCATOR_USE_DEFAULT)
			buf->parent = pd;
	}
	if (!is_applications(buf))
		return alloc_from_system(buf);
	if (!buf->data)
		return ENOMEM;

	err = (uintptr_t)buf->data % page_bytes ? EINVAL : 0;
	if (!err && ibv_dontfork_range(buf->data, buf->size_bytes))
		err = ENOMEM;
	if (err)
		give_back(buf);
	else
		memset(buf->data, 0, buf->size_bytes);
	return err;
}

int mana_buf_alloc_registered(struct mana_buf *buf, size_t size_bytes, uint64_t resource,
			      struct mana_pd *pd, int access)
{
	int err = mana_buf_alloc(buf, size_bytes, resource, pd, NULL);

	if (err)
		return err;
	buf->mr = mana_reg_own_mr(&pd->ibv, buf->data, buf->size_bytes, access);
	if (!buf->mr) {
		err = errno;
		mana_buf_free(buf);
	}
	return err;
}

void mana_buf_free(struct mana_buf *buf)
{
	if (!buf->data)
		return;
	if (buf->mr)
		mana_mr_abandon(buf->mr);
	if (is_applications(buf))
		ibv_dofork_range(buf->data, buf->size_bytes);
	give_back(buf);
}

void *mana_zalloc_aligned(size_t size_bytes)
{
	void *memory = aligned_alloc(CACHE_LINE_BYTES, roundup(size_bytes, CACHE_LINE_BYTES));

	return memory ? memset(memory, 0, size_bytes) : NULL;
}
