// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The benchmark's programs end at the first failure, with a message. */
#ifndef BENCH_NEED_H
#define BENCH_NEED_H

#include <err.h>
#include <errno.h>

/* Returns @object, unless it is null. */
static inline void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
}

/* For a verb that returns an errno. */
#define must(call) ((errno = (call)) ? err(1, "%s", #call) : (void)0)

#endif
