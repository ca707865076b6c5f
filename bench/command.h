// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command line of a measuring program: PROVIDER-FOLDER MEASURE ROW... */
#ifndef BENCH_COMMAND_H
#define BENCH_COMMAND_H

#include <infiniband/verbs.h>

struct measure {
	const char *name;
	/* Prints its figures with print_figure(), or leaves them with valgrind. */
	void (*take)(struct ibv_pd *pd, const char *row);
};

/* Each program has its own. The list ends with an empty entry. */
extern const struct measure measures[];

void print_figure(const char *measure, const char *row, double value);

#endif
