// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Chooses among the declared tests and hands them to cmocka. */
#include "tests/support/support.h"

#include <fnmatch.h>
#include <stdio.h>

#define MAX_TESTS 512

static struct declared {
	char name[128];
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

int run_declared_tests(int argc, char **argv)
{
	static struct CMUnitTest tests[MAX_TESTS];
	bool list = argc > 1 && !strcmp(argv[1], "--list");
	size_t count = 0;

	if (argc > 1 && !list && !strncmp(argv[1], "--", 2)) {
		printf("Usage: %s [--list] [[-]PATTERN...]\n"
		       "A pattern is a glob for SUBJECT, TEST or SUBJECT/TEST; '-' leaves those out.\n",
		       argv[0]);
		return strcmp(argv[1], "--help") ? 2 : 0;
	}
	for (const struct declared *d = declared; d < declared + declared_count; d++) {
		if (!chosen(d->name, argv + 1 + list))
			continue;
		if (list)
			puts(d->name);
		else if (have(d->needs))
			tests[count++] = (struct CMUnitTest){ d->name, d->test, device_setup,
							      device_teardown, NULL };
	}
	if (list)
		return 0;
	if (!count) {
		fprintf(stderr, "%s: no test of that name can run here\n", argv[0]);
		return 2;
	}
	return _cmocka_run_group_tests(basename(argv[0]), tests, count, NULL, NULL) != 0;
}
