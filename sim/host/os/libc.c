// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Looks functions up in the C library itself, past every library that was preloaded. */
#include "libc.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <stdbool.h>

/*
 * Another library's constructor may call us before ours has run, but nothing starts a thread that
 * early. Finding them all at once keeps dlsym() out of signal handlers and from under our locks.
 */
const struct libc_functions *libc(void)
{
	static struct libc_functions real;
	static bool found;

	if (!found) {
		void *library = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

#define FIND(name) real.name = dlsym(library, #name);
		LIBC_FUNCTIONS(FIND)
		found = true;
	}
	return &real;
}
