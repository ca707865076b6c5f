// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds the functions that this library stands in front of. */
#include "next.h"

#include <dlfcn.h>
#include <stdbool.h>

/* Like libc(), but it allocates nothing: an allocator or a sanitizer calls us while it starts. */
const struct next_functions *next(void)
{
	static struct next_functions functions;
	static bool found;

	if (!found) {
#define FIND(name) functions.name = dlsym(RTLD_NEXT, #name);
		NEXT_FUNCTIONS(FIND)
		found = true;
	}
	return &functions;
}
