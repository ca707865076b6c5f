// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Declares tests where they are written, so that none can be left off a list. */
#ifndef TESTS_SUPPORT_RUNNER_H
#define TESTS_SUPPORT_RUNNER_H

/*
 * Defines a test, which starts with the device open. Unless have(@needs), it is reported as
 * skipped. Its full name is SUBJECT/NAME, where the subject is the name of its file.
 */
#define TEST(name, needs)                                                                          \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		add_test(__FILE__, #name, name, needs);                                            \
	}                                                                                          \
	static void name(void **state)

void add_test(const char *file, const char *name, void (*test)(void **), unsigned int needs);

/* Runs the tests that the arguments choose, and returns an exit status: 77 if all skipped. */
int run_declared_tests(int argc, char **argv);

#endif
