// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A small allocator with a free list for each power of two, and mappings that no hook sees. */
#include "memory.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libc.h"
#include "lock.h"

#define MIN_ORDER 7
#define MAX_ORDER 32
#define CHUNK_BYTES (256UL << 10)

struct block {
	struct block *next_free;
	unsigned int order;
	_Alignas(64) char data[];
};

static struct host_mutex lock = HOST_MUTEX_INITIALIZER;
static struct block *free_list[MAX_ORDER + 1];

void *memory_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	long result = libc()->syscall(SYS_mmap, address, bytes, (long)protection, (long)flags,
				      (long)fd, offset);

	return result == -1 ? NULL : (void *)result;
}

void memory_unmap(void *address, size_t bytes)
{
	libc()->syscall(SYS_munmap, address, bytes);
}

static int advise(uintptr_t address, size_t bytes, long advice)
{
	return libc()->syscall(SYS_madvise, address, bytes, advice);
}

void *memory_share(void *address, size_t bytes, int fd, off_t offset)
{
	address = memory_map(address, bytes, PROT_READ | PROT_WRITE,
			     MAP_SHARED | (address ? MAP_FIXED : 0), fd, offset);
	if (address)
		advise((uintptr_t)address, bytes, MADV_DONTFORK);
	return address;
}

bool memory_probe(uint64_t address, uint64_t bytes, bool writable)
{
	uint64_t start = address & -(uint64_t)getpagesize();

	if (address + bytes < address)
		return false;
	if (!bytes)
		return true;
	bytes += address - start;
	if (!advise(start, bytes, writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return true;
	/* Before Linux 5.14 there is no such advice, and we can only ask whether it is mapped. */
	return errno == EINVAL && advise(0, 0, MADV_POPULATE_READ) &&
	       !msync((void *)start, bytes, MS_ASYNC);
}

static void refill(unsigned int order)
{
	size_t block_bytes = 1UL << order;
	size_t bytes = block_bytes > CHUNK_BYTES ? block_bytes : CHUNK_BYTES;
	char *chunk =
		memory_map(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (; chunk && bytes; bytes -= block_bytes) {
		struct block *block = (struct block *)(chunk + bytes - block_bytes);

		block->order = order;
		block->next_free = free_list[order];
		free_list[order] = block;
	}
}

static size_t room_in(const struct block *block)
{
	return (1UL << block->order) - sizeof(*block);
}

void *memory_alloc(size_t bytes)
{
	unsigned int order = MIN_ORDER;
	struct block *block;

	if (bytes > (1UL << MAX_ORDER) - sizeof(*block))
		return NULL;
	while (1UL << order < sizeof(*block) + bytes)
		order++;

	host_mutex_lock(&lock);
	if (!free_list[order])
		refill(order);
	block = free_list[order];
	if (block)
		free_list[order] = block->next_free;
	host_mutex_unlock(&lock);
	if (!block)
		return NULL;

	ASAN_POISON_MEMORY_REGION(block->data, room_in(block));
	ASAN_UNPOISON_MEMORY_REGION(block->data, bytes);
	return memset(block->data, 0, bytes);
}

void memory_free(void *data)
{
	struct block *block;

	if (!data)
		return;
	block = (struct block *)data - 1;
	ASAN_POISON_MEMORY_REGION(data, room_in(block));
	host_mutex_lock(&lock);
	block->next_free = free_list[block->order];
	free_list[block->order] = block;
	host_mutex_unlock(&lock);
}

/* Another thread may have been halfway through a list. */
void memory_after_fork(void)
{
	host_mutex_reset(&lock);
	memset(free_list, 0, sizeof(free_list));
}
