// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Chooses among the declared tests, hands them to cmocka, and records which of them ran. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_TESTS 512
#define EXIT_USAGE 2
#define EXIT_SKIPPED 77

static struct declared {
	char name[128];
	const char *file;
	void (*test)(void **);
	unsigned int needs;
} declared[MAX_TESTS];
static size_t declared_count;

void add_test(const char *file, const char *name, void (*test)(void **), unsigned int needs)
{
	const char *subject = basename(file);
	struct declared *new = &declared[declared_count++];

	if (declared_count > MAX_TESTS)
		abort();
	snprintf(new->name, sizeof(new->name), "%.*s/%s", (int)strcspn(subject, "."), subject,
		 name);
	new->file = file;
	new->test = test;
	new->needs = needs;
}

static bool matches(const char *pattern, const char *name)
{
	return !fnmatch(pattern, name, FNM_LEADING_DIR) ||
	       !fnmatch(pattern, strchr(name, '/') + 1, 0);
}

static bool chosen(const char *name, char **patterns)
{
	bool any_wanted = false, wanted = false;

	for (; *patterns; patterns++) {
		if (**patterns != '-') {
			any_wanted = true;
			wanted |= matches(*patterns, name);
		} else if (matches(*patterns + 1, name)) {
			return false;
		}
	}
	return wanted || !any_wanted;
}

/* Adds a line to the file that tests/support/every-test-ran reads. Many programs share it. */
static void record(const char *what, const struct declared *test)
{
	const char *path = getenv("MANA_TEST_RECORD");
	int fd;

	if (!path)
		return;
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (fd < 0 || dprintf(fd, "%s %s: %s\n", what, test->file, test->name) < 0) {
		perror(path);
		abort();
	}
	close(fd);
}

/* A test that fails, or skips itself, does not return here. */
static void run_and_record(void **state)
{
	const struct declared *test = *state;

	test->test(state);
	record("passed", test);
}

static void report_as_skipped(void **state)
{
	skip();
}

static struct CMUnitTest for_cmocka(struct declared *test)
{
	if (!have(test->needs))
		return (struct CMUnitTest){ .name = test->name, .test_func = report_as_skipped };
	return (struct CMUnitTest){ test->name, run_and_record, device_setup, device_teardown,
				    test };
}

static int run_chosen_tests(const char *program, char **patterns)
{
	static struct CMUnitTest tests[MAX_TESTS];
	size_t count = 0, runnable = 0;

	for (struct declared *test = declared; test < declared + declared_count; test++) {
		record("declared", test);
		if (chosen(test->name, patterns)) {
			tests[count++] = for_cmocka(test);
			runnable += have(test->needs);
		}
	}
	if (!count) {
		fprintf(stderr, "%s: there is no test of that name\n", program);
		return EXIT_USAGE;
	}
	if (_cmocka_run_group_tests(basename(program), tests, count, NULL, NULL))
		return EXIT_FAILURE;
	return runnable ? EXIT_SUCCESS : EXIT_SKIPPED;
}

static void list_tests(char **patterns)
{
	for (const struct declared *test = declared; test < declared + declared_count; test++)
		if (chosen(test->name, patterns))
			puts(test->name);
}

int run_declared_tests(int argc, char **argv)
{
	if (argc < 2 || strncmp(argv[1], "--", 2))
		return run_chosen_tests(argv[0], argv + 1);
	if (!strcmp(argv[1], "--list")) {
		list_tests(argv + 2);
		return EXIT_SUCCESS;
	}
	printf("Usage: %s [--list] [[-]PATTERN...]\n"
	       "A pattern is a glob for SUBJECT, TEST or SUBJECT/TEST; '-' leaves those out.\n",
	       argv[0]);
	return strcmp(argv[1], "--help") ? EXIT_USAGE : EXIT_SUCCESS;
}
