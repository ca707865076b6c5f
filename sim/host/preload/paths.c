// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The libc calls that take a path. Those of the RDMA subsystem lead into the run's folder, where
 * mana-sim has laid out real files; only the device nodes need more than that.
 */
#include <stdarg.h>
#include <string.h>

#include "next.h"
#include "signals.h"
#include "start.h"
#include "sim/host/adapter/doorbell.h"
#include "sim/host/kernel/cm/device.h"
#include "sim/host/kernel/port_counters.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/lock.h"

#define NODE_FOLDER "/dev/infiniband"

static bool is_under(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static bool is_ours(const char *path)
{
	return path && path[0] == '/' &&
	       (is_under(path, NODE_FOLDER) || is_under(path, "/sys/class/infiniband") ||
		is_under(path, "/sys/class/infiniband_verbs") ||
		is_under(path, "/sys/class/misc/rdma_cm")) &&
	       host_config();
}

static const char *into_run(const char *path, char *buffer, size_t bytes)
{
	if (strstr(path, "/hw_counters")) {
		/* The thread that wrote a completion holds the lock until it has counted that. */
		model_lock();
		model_unlock();
		port_counters_refresh();
	}
	snprintf(buffer, bytes, "%s%s", host_config()->run, path);
	return buffer;
}

/* Other paths take no stack, since a call may come from a signal handler or a small thread. */
#define redirect(path)                                                                             \
	(is_ours(path) ? into_run(path, __builtin_alloca(2 * PATH_MAX), 2 * PATH_MAX) : (path))

static int open_uverbs(unsigned int device, int flags)
{
	int fd = uverbs_open(device, flags);

	if (fd >= 0)
		signals_filter_faults(doorbell_take_store);
	return fd;
}

/* Returns whether @path is a device node, and if so leaves open()'s result in @fd. */
static bool open_node(const char *path, int flags, int *fd)
{
	if (!is_ours(path) || flags & (O_PATH | O_DIRECTORY))
		return false;
	preload_start();
	if (!strcmp(path, NODE_FOLDER "/uverbs0"))
		*fd = libc_result(open_uverbs(HOST_DEVICE_RDMA, flags));
	else if (!strcmp(path, NODE_FOLDER "/uverbs1"))
		*fd = libc_result(open_uverbs(HOST_DEVICE_ETHERNET, flags));
	else if (!strcmp(path, NODE_FOLDER "/rdma_cm"))
		*fd = libc_result(cm_open(flags));
	else
		return false;
	return true;
}

static int open_at(int folder, const char *path, int flags, mode_t mode)
{
	int fd;

	if (open_node(path, flags, &fd))
		return fd;
	if (folder == AT_FDCWD)
		return next()->open(redirect(path), flags, mode);
	return next()->openat(folder, redirect(path), flags, mode);
}

static mode_t mode_of(int flags, va_list arguments)
{
	return __OPEN_NEEDS_MODE(flags) ? va_arg(arguments, mode_t) : 0;
}

LIBC_ENTRY int open(const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = mode_of(flags, arguments);
	va_end(arguments);
	return open_at(AT_FDCWD, path, flags, mode);
}
LIBC_ALIAS(open64, open);
LIBC_ALIAS(__open_2, open);
LIBC_ALIAS(__open64_2, open);

LIBC_ENTRY int openat(int folder, const char *path, int flags, ...)
{
	va_list arguments;
	mode_t mode;

	va_start(arguments, flags);
	mode = mode_of(flags, arguments);
	va_end(arguments);
	return open_at(folder, path, flags, mode);
}
LIBC_ALIAS(openat64, openat);
LIBC_ALIAS(__openat_2, openat);
LIBC_ALIAS(__openat64_2, openat);

LIBC_ENTRY FILE *fopen(const char *path, const char *mode)
{
	return next()->fopen(redirect(path), mode);
}
LIBC_ALIAS(fopen64, fopen);

LIBC_ENTRY DIR *opendir(const char *path)
{
	return next()->opendir(redirect(path));
}

LIBC_ENTRY int scandir(const char *path, struct dirent ***list,
		       int (*select)(const struct dirent *),
		       int (*compare)(const struct dirent **, const struct dirent **))
{
	return next()->scandir(redirect(path), list, select, compare);
}
LIBC_ALIAS(scandir64, scandir);

/* A node is a link to a real character device, which must not show. */
static int link_flags(const char *path, int flags)
{
	return is_ours(path) && is_under(path, NODE_FOLDER) ? flags & ~AT_SYMLINK_NOFOLLOW : flags;
}

LIBC_ENTRY int fstatat(int folder, const char *path, struct stat *status, int flags)
{
	return next()->fstatat(folder, redirect(path), status, link_flags(path, flags));
}
LIBC_ALIAS(fstatat64, fstatat);

LIBC_ENTRY int statx(int folder, const char *path, int flags, unsigned int mask,
		     struct statx *status)
{
	return next()->statx(folder, redirect(path), link_flags(path, flags), mask, status);
}

LIBC_ENTRY int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, 0);
}
LIBC_ALIAS(stat64, stat);

LIBC_ENTRY int lstat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}
LIBC_ALIAS(lstat64, lstat);

/* What programs built before glibc 2.33 call. */
LIBC_ENTRY int __xstat(int version, const char *path, struct stat *status)
{
	(void)version;
	return stat(path, status);
}
LIBC_ALIAS(__xstat64, __xstat);

LIBC_ENTRY int __lxstat(int version, const char *path, struct stat *status)
{
	(void)version;
	return lstat(path, status);
}
LIBC_ALIAS(__lxstat64, __lxstat);

LIBC_ENTRY int access(const char *path, int mode)
{
	return next()->access(redirect(path), mode);
}

LIBC_ENTRY int faccessat(int folder, const char *path, int mode, int flags)
{
	return next()->faccessat(folder, redirect(path), mode, flags);
}

LIBC_ENTRY int chdir(const char *path)
{
	return next()->chdir(redirect(path));
}

LIBC_ENTRY ssize_t readlink(const char *path, char *target, size_t bytes)
{
	return next()->readlink(redirect(path), target, bytes);
}

LIBC_ENTRY char *realpath(const char *path, char *resolved)
{
	return next()->realpath(redirect(path), resolved);
}

LIBC_ENTRY char *__realpath_chk(const char *path, char *resolved, size_t room_bytes)
{
	if (room_bytes < PATH_MAX)
		abort();
	return realpath(path, resolved);
}

LIBC_ENTRY ssize_t getxattr(const char *path, const char *name, void *value, size_t bytes)
{
	return next()->getxattr(redirect(path), name, value, bytes);
}

LIBC_ENTRY ssize_t lgetxattr(const char *path, const char *name, void *value, size_t bytes)
{
	return next()->lgetxattr(redirect(path), name, value, bytes);
}
