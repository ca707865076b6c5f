// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a program tells callgrind what to count. */
#ifndef BENCH_MARKER_H
#define BENCH_MARKER_H

#include <limits.h>
#include <stdio.h>
#include <valgrind/callgrind.h>

/* Only what lies between a pair of markers is counted. A program that is timed has none. */
#ifdef BENCH_TIMED
#define MARKER() ((void)0)
#else
#define MARKER() CALLGRIND_TOGGLE_COLLECT
#endif

/* Set-up runs several times faster while callgrind is not watching. */
static inline void profile_begin(void)
{
	CALLGRIND_START_INSTRUMENTATION;
	CALLGRIND_ZERO_STATS;
}

/* Writes the profile to a file. bench/run divides its counts by @units, such as the WRs posted. */
static inline void profile_end(const char *row, unsigned int units)
{
	char label[NAME_MAX];

	snprintf(label, sizeof(label), "%s %u", row, units);
	CALLGRIND_DUMP_STATS_AT(label);
	CALLGRIND_STOP_INSTRUMENTATION;
}

#endif
