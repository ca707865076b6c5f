// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs part of a test in a forked child. */
#ifndef TESTS_VERBS_FORKED_H
#define TESTS_VERBS_FORKED_H

/* Fails the test if @body fails an assertion or hangs, or if the child exits with an error. */
void run_forked(void (*body)(void));

#endif
