// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Callgrind counts only what lies between a pair of markers. A program that is timed has none. */
#ifndef BENCH_MARKER_H
#define BENCH_MARKER_H

#include <valgrind/callgrind.h>

#ifdef BENCH_TIMED
#define MARKER() ((void)0)
#else
#define MARKER() CALLGRIND_TOGGLE_COLLECT
#endif

#endif
