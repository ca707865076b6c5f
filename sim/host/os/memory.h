// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory, as the stand-in may use it under its lock. UCX and MPI hook malloc, free and the mmap
 * family, and may call verbs from there, so nothing here goes through any of them.
 */
#ifndef SIM_HOST_OS_MEMORY_H
#define SIM_HOST_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Zeroed and 64-byte aligned, or NULL. Both are thread-safe. */
void *memory_alloc(size_t bytes);
void memory_free(void *block);

/* mmap() and munmap(), by system call. The first returns NULL on failure, with errno set. */
void *memory_map(void *address, size_t bytes, int protection, int flags, int fd, off_t offset);
void memory_unmap(void *address, size_t bytes);

/* Maps part of a file that processes share, over @address if that is not NULL. Forks get none. */
void *memory_share(void *address, size_t bytes, int fd, off_t offset);

/* Faults the program's pages in, as pinning would. False if they are absent, or not @writable. */
bool memory_probe(uint64_t address, uint64_t bytes, bool writable);

void memory_after_fork(void);

#endif
