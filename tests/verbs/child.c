// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starts the test program again, and captures what it writes. */
#include "tests/verbs/child.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"

#define CHILD_VARIABLE "MANA_TEST_LOGGING_CHILD"

char log_text[CAPTURED_BYTES], stderr_text[CAPTURED_BYTES];

static void read_and_close(int fd, char *text, size_t size)
{
	ssize_t got = pread(fd, text, size - 1, 0);

	require(got >= 0);
	text[got] = '\0';
	close(fd);
}

int try_child(const char *test, const char *level, const char *file)
{
	char *argv[] = { "verbs-test", (char *)test, NULL }, path[64];
	int log = memfd_create("log", 0), errors = memfd_create("stderr", 0), status = -1;
	posix_spawn_file_actions_t actions;
	pid_t child;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", log);
	set_variable(CHILD_VARIABLE, "1");
	set_variable("VERBS_LOG_LEVEL", level);
	set_variable("VERBS_LOG_FILE", file ?: path);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, errors, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
	assert_ok(posix_spawn(&child, "/proc/self/exe", &actions, NULL, argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	waitpid(child, &status, 0);
	read_and_close(log, log_text, sizeof(log_text));
	read_and_close(errors, stderr_text, sizeof(stderr_text));
	return status;
}

void run_child(const char *test, const char *level, const char *file)
{
	if (try_child(test, level, file))
		stop("the child failed:\n%s", stderr_text);
}

bool is_child(void)
{
	return getenv(CHILD_VARIABLE);
}

void expect_mention(const char *text, const char *words)
{
	if (!strcasestr(text, words))
		stop("no \"%s\" in:\n%s", words, text);
}
