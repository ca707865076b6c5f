// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The functions that this library stands in front of, and how it does so. */
#ifndef SIM_HOST_PRELOAD_NEXT_H
#define SIM_HOST_PRELOAD_NEXT_H

#include <dirent.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>

#include "sim/host/os/libc.h"

/* clang-format off */
#define NEXT_FUNCTIONS(X) \
	X(close) X(dup) X(dup2) X(dup3) X(fcntl) X(fstat) X(ioctl) X(read) X(write) \
	X(mmap) X(munmap) X(sendmsg) X(sendto) X(socket) X(syscall) \
	X(access) X(chdir) X(faccessat) X(fopen) X(fstatat) X(getxattr) X(lgetxattr) X(open) X(openat) \
	X(opendir) X(readlink) X(realpath) X(scandir) X(statx) \
	X(clock_gettime) X(timerfd_create) X(timerfd_settime) \
	X(pthread_sigmask) X(sigaction) X(signal) X(sigprocmask)
/* clang-format on */

struct next_functions {
	NEXT_FUNCTIONS(LIBC_MEMBER)
};

/*
 * Where a program's call goes if it is none of our business: to the C library, or to another
 * preloaded library in between.
 */
const struct next_functions *next(void);

#define LIBC_ENTRY __attribute__((visibility("default")))

/* Exports @target as @name too. On a 64-bit system the large-file forms differ in name alone. */
#define LIBC_ALIAS(name, target) __asm__(".globl " #name "\n.set " #name ", " #target)
_Static_assert(sizeof(long) == 8, "the model needs a 64-bit system");

/* Turns the kernel's way of failing into libc's. */
static inline long libc_result(long result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

#endif
