// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The libc calls that take a descriptor: ours go to their file, and the rest pass through. */
#include <linux/netlink.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>

#include "next.h"
#include "sim/host/adapter/doorbell.h"
#include "sim/host/kernel/netlink/netlink.h"
#include "sim/host/os/config.h"
#include "sim/host/os/file.h"
#include "timers.h"

/* Returns the file behind @fd, with a reference, if it has that operation. */
#define file_with(fd, operation)                                                                   \
	({                                                                                         \
		struct host_file *found = host_file_get(fd, NULL);                                 \
                                                                                                   \
		if (found && !found->ops->operation) {                                             \
			host_file_put(found);                                                      \
			found = NULL;                                                              \
		}                                                                                  \
		found;                                                                             \
	})

static long finish(struct host_file *file, long result)
{
	host_file_put(file);
	return libc_result(result);
}

/* read() and write() are cancellation points on a real device too, even if they do not wait. */
static void put_when_cancelled(void *file)
{
	host_file_put(file);
}

LIBC_ENTRY ssize_t read(int fd, void *buffer, size_t bytes)
{
	struct host_file *volatile file = file_with(fd, read);
	volatile ssize_t result;

	if (!file)
		return next()->read(fd, buffer, bytes);
	pthread_cleanup_push(put_when_cancelled, file);
	pthread_testcancel();
	result = file->ops->read(file, fd, buffer, bytes);
	pthread_cleanup_pop(false);
	return finish(file, result);
}

LIBC_ENTRY ssize_t __read_chk(int fd, void *buffer, size_t bytes, size_t room_bytes)
{
	if (bytes > room_bytes)
		abort();
	return read(fd, buffer, bytes);
}

LIBC_ENTRY ssize_t write(int fd, const void *buffer, size_t bytes)
{
	struct host_file *volatile file = file_with(fd, write);
	volatile ssize_t result;

	if (!file)
		return next()->write(fd, buffer, bytes);
	pthread_cleanup_push(put_when_cancelled, file);
	pthread_testcancel();
	result = file->ops->write(file, fd, buffer, bytes);
	pthread_cleanup_pop(false);
	return finish(file, result);
}

LIBC_ENTRY int ioctl(int fd, unsigned long request, ...)
{
	struct host_file *file = NULL;
	va_list arguments;
	void *argument;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);

	/* The kernel answers these for every file, before it asks the driver. */
	if (request != FIONBIO && request != FIOCLEX && request != FIONCLEX)
		file = file_with(fd, ioctl);
	if (!file)
		return next()->ioctl(fd, request, argument);
	return finish(file, file->ops->ioctl(file, (unsigned int)request, argument));
}

LIBC_ENTRY void *mmap(void *address, size_t bytes, int protection, int flags, int fd, off_t offset)
{
	struct host_file *file = flags & MAP_ANONYMOUS ? NULL : file_with(fd, mmap);

	if (!file)
		return next()->mmap(address, bytes, protection, flags, fd, offset);
	if (finish(file, file->ops->mmap(file, bytes, protection, flags, offset, &address)))
		return MAP_FAILED;
	return address;
}
LIBC_ALIAS(mmap64, mmap);

LIBC_ENTRY int munmap(void *address, size_t bytes)
{
	doorbell_unmapping(address, bytes);
	return next()->munmap(address, bytes);
}

/* UCX 1.13 overwrites our mmap() and munmap() with hooks, which end in this call. */
LIBC_ENTRY __attribute__((no_sanitize_address)) long syscall(long number, ...)
{
	struct host_file *file = NULL;
	va_list arguments;
	void *address;
	long a[6];

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(arguments, long);
	va_end(arguments);

	if (number == SYS_munmap)
		doorbell_unmapping((void *)a[0], a[1]);
	else if (number == SYS_mmap && !(a[3] & MAP_ANONYMOUS))
		file = file_with(a[4], mmap);
	if (!file)
		return next()->syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
	return finish(file, file->ops->mmap(file, a[1], a[2], a[3], a[5], &address)) ?:
										       (long)address;
}

LIBC_ENTRY int fstat(int fd, struct stat *status)
{
	struct host_file *file;

	if (next()->fstat(fd, status))
		return -1;
	file = host_file_get(fd, NULL);
	if (!file)
		return 0;
	if (file->rdev) {
		status->st_mode = S_IFCHR | DEFFILEMODE;
		status->st_rdev = file->rdev;
	}
	return finish(file, 0);
}
LIBC_ALIAS(fstat64, fstat);

/* What programs built before glibc 2.33 call. */
LIBC_ENTRY int __fxstat(int version, int fd, struct stat *status)
{
	(void)version;
	return fstat(fd, status);
}
LIBC_ALIAS(__fxstat64, __fxstat);

LIBC_ENTRY int close(int fd)
{
	timers_closing(fd);
	host_file_closing(fd);
	return next()->close(fd);
}

static int duplicated(int from, int to)
{
	if (to >= 0 && to != from)
		host_file_duplicated(from, to);
	return to;
}

LIBC_ENTRY int dup(int fd)
{
	return duplicated(fd, next()->dup(fd));
}

LIBC_ENTRY int dup2(int from, int to)
{
	return duplicated(from, next()->dup2(from, to));
}

LIBC_ENTRY int dup3(int from, int to, int flags)
{
	return duplicated(from, next()->dup3(from, to, flags));
}

LIBC_ENTRY int fcntl(int fd, int command, ...)
{
	va_list arguments;
	int result;

	va_start(arguments, command);
	result = next()->fcntl(fd, command, va_arg(arguments, void *));
	va_end(arguments);
	return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? duplicated(fd, result) : result;
}
LIBC_ALIAS(fcntl64, fcntl);

LIBC_ENTRY int socket(int domain, int type, int protocol)
{
	if (domain == AF_NETLINK && protocol == NETLINK_RDMA && host_config())
		return libc_result(netlink_open(type));
	return next()->socket(domain, type, protocol);
}

LIBC_ENTRY ssize_t sendto(int fd, const void *buffer, size_t bytes, int flags,
			  __CONST_SOCKADDR_ARG address, socklen_t address_bytes)
{
	struct host_file *file = file_with(fd, send);

	if (!file)
		return next()->sendto(fd, buffer, bytes, flags, address, address_bytes);
	return finish(file, file->ops->send(file, fd, buffer, bytes));
}

static ssize_t send_gathered(struct host_file *file, int fd, const struct msghdr *message)
{
	_Alignas(struct nlmsghdr) char whole[4096];
	size_t bytes = 0;

	for (size_t i = 0; i < message->msg_iovlen; i++) {
		const struct iovec *piece = &message->msg_iov[i];

		if (piece->iov_len > sizeof(whole) - bytes)
			return -EMSGSIZE;
		if (piece->iov_len)
			memcpy(whole + bytes, piece->iov_base, piece->iov_len);
		bytes += piece->iov_len;
	}
	return file->ops->send(file, fd, whole, bytes);
}

LIBC_ENTRY ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	struct host_file *file = file_with(fd, send);

	if (!file)
		return next()->sendmsg(fd, message, flags);
	return finish(file, send_gathered(file, fd, message));
}
