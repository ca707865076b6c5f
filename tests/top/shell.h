// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs mana-top as a user would, on this process alone: other tests' processes are about too. */
#ifndef TESTS_TOP_SHELL_H
#define TESTS_TOP_SHELL_H

#include "tests/support/support.h"

/*
 * Runs a command of sh, outside mana-sim, and returns its exit status. It finds the programs of the
 * build on its PATH, this process's id in $ME, and what would put it on the model in $PRELOAD.
 */
__attribute__((format(printf, 1, 2))) int shell(const char *format, ...);

/* All that the last command wrote, to either stream. */
const char *output(void);
void expect_output(const char *part);

/*
 * Whether a jq filter is true of `mana-top --json $ME`. In it, qp(N) is the QP of that number, and
 * says(TEXT) is whether a finding of its input contains that text.
 */
__attribute__((format(printf, 1, 2))) bool reported(const char *format, ...);

#define expect_reported(...)                                                                       \
	do {                                                                                       \
		if (!reported(__VA_ARGS__))                                                        \
			stop("untrue: %s\n%s", #__VA_ARGS__, output());                            \
	} while (0)

/* For what takes a refresh of the page, or a while of waiting. */
#define eventually(condition)                                                                      \
	do {                                                                                       \
		for (uint64_t since_ = 0; !(condition);)                                           \
			if (!keep_waiting(&since_))                                                \
				stop("never true: %s\n%s", #condition, output());                  \
	} while (0)

#endif
