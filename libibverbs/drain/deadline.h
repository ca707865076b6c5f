// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Timeouts, as nanoseconds on the monotonic clock. */
#ifndef DRAIN_DEADLINE_H
#define DRAIN_DEADLINE_H

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define DEFAULT_TIMEOUT_MS 60000

/* The longest sleep between two looks at something that raises no event. */
#define LONGEST_NAP_NS (4 * NS_PER_MS)

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t deadline_after(int timeout_ms)
{
	if (timeout_ms < 0)
		return INT64_MAX;
	return now_ns() + (timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS) * NS_PER_MS;
}

static inline struct timespec to_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}

#endif
