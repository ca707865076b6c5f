// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs a test again in a process of its own, for what the provider reads or says only once. */
#ifndef TESTS_VERBS_CHILD_H
#define TESTS_VERBS_CHILD_H

#include <stdbool.h>

#define CAPTURED_BYTES (1 << 14)

/* What the last child wrote to its log file, and to its standard output and error. */
extern char log_text[CAPTURED_BYTES], stderr_text[CAPTURED_BYTES];

/*
 * Runs @test where is_child(), with @level (NULL: unset) as VERBS_LOG_LEVEL, and @file (NULL: the
 * one behind log_text) as VERBS_LOG_FILE. The first form returns the wait status, and the second
 * fails the test unless that is 0.
 */
int try_child(const char *test, const char *level, const char *file);
void run_child(const char *test, const char *level, const char *file);

bool is_child(void);

void expect_mention(const char *text, const char *words);

#endif
