// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table from descriptors to the files that answer for them. */
#include "file.h"

#include "libc.h"
#include "lock.h"

#define MAX_DESCRIPTORS 65536

/* Entries change under the lock. Other descriptors cost one load, so signal handlers are safe. */
static struct host_file *_Atomic table[MAX_DESCRIPTORS];
static struct host_mutex table_lock = HOST_MUTEX_INITIALIZER;
static int table_end;
/* The child of vfork() shares the table, but not the descriptors. */
static _Atomic pid_t owner;

static bool is_listed(int fd)
{
	return fd >= 0 && fd < MAX_DESCRIPTORS && table[fd] && owner == getpid();
}

static ino_t inode_of(int fd)
{
	struct stat status;

	return libc()->fstat(fd, &status) ? 0 : status.st_ino;
}

void host_file_hold(struct host_file *file)
{
	file->references++;
}

void host_file_put(struct host_file *file)
{
	int saved_errno = errno;

	if (!--file->references && file->ops->release)
		file->ops->release(file);
	errno = saved_errno;
}

/* Takes over a reference to @file, and returns the one that the table had. */
static struct host_file *exchange(int fd, struct host_file *file)
{
	host_mutex_lock(&table_lock);
	file = atomic_exchange(&table[fd], file);
	if (fd >= table_end)
		table_end = fd + 1;
	host_mutex_unlock(&table_lock);
	return file;
}

int host_file_install(struct host_file *file, int fd)
{
	file->references = 1;
	if (fd >= MAX_DESCRIPTORS) {
		libc()->close(fd);
		host_file_put(file);
		return -EMFILE;
	}
	file->inode = inode_of(fd);
	owner = getpid();
	file = exchange(fd, file);
	if (file)
		host_file_put(file);
	return fd;
}

struct host_file *host_file_get(int fd, const struct host_file_ops *ops)
{
	struct host_file *file;

	if (!is_listed(fd))
		return NULL;
	host_mutex_lock(&table_lock);
	file = table[fd];
	if (file)
		host_file_hold(file);
	host_mutex_unlock(&table_lock);
	if (!file)
		return NULL;

	/* fclose() and close_range() close descriptors without telling us. */
	if (file->inode != inode_of(fd))
		host_file_closing(fd);
	else if (!ops || file->ops == ops)
		return file;
	host_file_put(file);
	return NULL;
}

void host_file_duplicated(int from, int to)
{
	struct host_file *file = host_file_get(from, NULL);

	if (!file) {
		host_file_closing(to);
		return;
	}
	if (to < MAX_DESCRIPTORS)
		file = exchange(to, file);
	if (file)
		host_file_put(file);
}

void host_file_closing(int fd)
{
	struct host_file *file = is_listed(fd) ? exchange(fd, NULL) : NULL;

	if (file)
		host_file_put(file);
}

void host_file_close(int fd)
{
	host_file_closing(fd);
	libc()->close(fd);
}

static ssize_t inherited_read(struct host_file *file, int fd, void *buffer, size_t bytes)
{
	return -EIO;
}

static ssize_t inherited_write(struct host_file *file, int fd, const void *buffer, size_t bytes)
{
	return -EACCES;
}

static int inherited_ioctl(struct host_file *file, unsigned long request, void *argument)
{
	return -EIO;
}

static int inherited_mmap(struct host_file *file, size_t bytes, int protection, int flags,
			  off_t offset, void **mapping)
{
	return -EIO;
}

void host_files_after_fork(void)
{
	static const struct host_file_ops inherited_ops = {
		.read = inherited_read,
		.write = inherited_write,
		.ioctl = inherited_ioctl,
		.mmap = inherited_mmap,
	};

	host_mutex_reset(&table_lock);
	owner = getpid();
	for (int fd = 0; fd < table_end; fd++) {
		struct host_file *file = table[fd];

		if (!file)
			continue;
		if (file->ops->forget)
			file->ops->forget(file);
		file->ops = &inherited_ops;
	}
}
