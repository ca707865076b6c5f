// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A row of the benchmark: a kind of work, and the queues that it is done on. */
#ifndef BENCH_ROW_H
#define BENCH_ROW_H

#include <stdbool.h>

#define MAX_ROUND_WRS 32
#define MAX_SGES 5

enum work {
	WORK_SEND,
	WORK_WRITE,
	WORK_READ,
	WORK_RECV,
	WORK_EMPTY,
	/* No verb at all: what the counting itself costs. */
	WORK_NOTHING,
};

struct row {
	const char *name;
	enum work work;
	unsigned int qps;
	/* The WRs that each queue holds. */
	unsigned int depth;
	unsigned int cq_entries;
	/* The WRs that are posted before each poll. They form one list, unless this is a burst. */
	unsigned int round_wrs;
	unsigned int sges;
	/* Every WR is signalled and has a call of its own, on a QP with room for SGEs and data. */
	bool burst;
	bool immediate;
	bool inline_data;
	/* QPs on a thread domain, and a single-threaded CQ. */
	bool lock_free;
	/* ibv_wr_*() and ibv_start_poll(). */
	bool new_api;
	bool srq;
	/* The QPs are not used in the order in which they were made. */
	bool shuffled;
};

/* A name is a kind of work and then its options, with dots between: "write.td.1000qp". */
struct row row_parse(const char *name);

#endif
