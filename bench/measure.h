// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ways to measure a row. Each prints its figures, or leaves them with valgrind. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdatomic.h>
#include <time.h>

#include "bench/rig.h"

#define NS_PER_MS 1000000

typedef void measure_fn(struct ibv_pd *pd, const char *row);

/* For callgrind: the verbs alone, in bench-marked; or all of each round, in bench-plain. */
measure_fn profile_verbs, profile_rounds;
measure_fn count_traffic, trace_two_rigs;
/* A row is the name of a scenario and a count: "flush.2000". */
measure_fn profile_growth;
/* A QP's memory beyond its pinned rings; the firmware commands of a CQ and a QP. */
measure_fn measure_heap, count_commands;
measure_fn time_rounds, time_fence;
/* The row "ud.N" passes bursts of N messages. Its time comes with that of bare UDP, as "udp.N". */
measure_fn time_datagrams;
measure_fn profile_datagrams;

/* So far, by all threads of the provider. */
extern atomic_uint fences_executed;

void print_figure(const char *measure, const char *row, double value);

void start_profile(void);
/* Writes callgrind's profile. bench/run divides its counts by @units, such as the rounds run. */
void dump_profile(const char *row, unsigned int units);

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

#endif
