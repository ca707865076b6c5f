// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the functions that this library stands in front of. */
#include "libc.h"

#include <dlfcn.h>
#include <stdbool.h>

/*
 * Another library's constructor may call us before ours has run, but nothing starts a thread that
 * early. Finding them all at once keeps dlsym() out of signal handlers and from under our locks.
 */
const struct libc_functions *libc(void)
{
	static struct libc_functions next;
	static bool found;

	if (!found) {
#define LIBC_FIND(name) next.name = dlsym(RTLD_NEXT, #name);
		LIBC_FUNCTIONS(LIBC_FIND)
		found = true;
	}
	return &next;
}

__attribute__((constructor)) static void find_early(void)
{
	libc();
}
