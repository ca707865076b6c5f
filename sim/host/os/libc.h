// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The C library's own I/O functions. Calling one by its plain name would reach whichever library
 * was preloaded first: our preload/, or one such as librspreload, which may call us back while it
 * holds its locks. Everything below preload/ therefore calls these through libc().
 */
#ifndef SIM_HOST_OS_LIBC_H
#define SIM_HOST_OS_LIBC_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* clang-format off */
#define LIBC_FUNCTIONS(X) \
	X(clock_gettime) X(close) X(fcntl) X(fstat) X(fstatat) X(open) X(openat) \
	X(pread) X(pwrite) X(read) X(write) X(writev) \
	X(accept4) X(bind) X(connect) X(getsockname) X(getsockopt) X(listen) X(recv) X(send) \
	X(sendto) X(setsockopt) X(shutdown) X(socket) X(socketpair) \
	X(epoll_create1) X(epoll_ctl) X(epoll_wait) X(poll) \
	X(pthread_sigmask) X(syscall)
/* clang-format on */

#define LIBC_MEMBER(name) __typeof__(name) *(name);

struct libc_functions {
	LIBC_FUNCTIONS(LIBC_MEMBER)
};

const struct libc_functions *libc(void);

#endif
