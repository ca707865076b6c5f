// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Descriptors whose system calls the stand-in answers. Each is a real descriptor, so poll, epoll
 * and O_NONBLOCK need no help; read, write, ioctl and mmap come to its operations instead.
 */
#ifndef SIM_HOST_OS_FILE_H
#define SIM_HOST_OS_FILE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

struct host_file;

/*
 * Operations run in the caller's thread with no lock held, and return a negative errno as the
 * kernel's do. @fd is the descriptor that the call came by. A null one leaves the call to libc.
 */
struct host_file_ops {
	ssize_t (*read)(struct host_file *file, int fd, void *buffer, size_t bytes);
	ssize_t (*write)(struct host_file *file, int fd, const void *buffer, size_t bytes);
	ssize_t (*send)(struct host_file *file, int fd, const void *buffer, size_t bytes);
	int (*ioctl)(struct host_file *file, unsigned long request, void *argument);
	int (*mmap)(struct host_file *file, size_t bytes, int protection, int flags, off_t offset,
		    void **mapping);
	/* The last descriptor is closed and no call is in progress. Frees the file. */
	void (*release)(struct host_file *file);
	/*
	 * Runs in a forked child, which gets no further operation on the file, not even release.
	 * It closes private descriptors, and must take no lock and remove nothing. Optional.
	 */
	void (*forget)(struct host_file *file);
};

/* The first member of each kind of file. Set ops and rdev, and zero the rest. */
struct host_file {
	const struct host_file_ops *ops;
	dev_t rdev; /* If not 0, fstat() shows this character device. */
	atomic_uint references;
	ino_t inode;
};

/*
 * Makes @file answer for the real descriptor @fd and its duplicates. Returns @fd, or a negative
 * errno after closing @fd and releasing @file.
 */
int host_file_install(struct host_file *file, int fd);

/* Returns the file behind @fd with a reference, or NULL. It must have @ops, if those are given. */
struct host_file *host_file_get(int fd, const struct host_file_ops *ops);
void host_file_hold(struct host_file *file);
void host_file_put(struct host_file *file);

/* For the libc entry points: @to is now a duplicate of @from; @fd is about to be closed. */
void host_file_duplicated(int from, int to);
void host_file_closing(int fd);

/* Closes an installed descriptor that the program will never see. */
void host_file_close(int fd);

/* In a forked child, makes every operation on an inherited file fail. */
void host_files_after_fork(void);

#endif
