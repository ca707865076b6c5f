// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Catches the lines that the provider writes to stderr. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PROVIDER_PREFIX "libmana: "

static int real_stderr = -1;

void catch_notices(void)
{
	int caught = memfd_create("stderr", MFD_CLOEXEC);

	require(caught >= 0 && real_stderr < 0);
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	require(real_stderr >= 0 && dup2(caught, STDERR_FILENO) >= 0);
	close(caught);
}

/* The file is opened anew, so that reading it does not move the place where lines are added. */
static FILE *open_caught(void)
{
	FILE *caught = fopen("/proc/self/fd/2", "re");

	require(caught);
	return caught;
}

static bool is_notice(const char *line)
{
	return !strncmp(line, PROVIDER_PREFIX, strlen(PROVIDER_PREFIX));
}

unsigned int notices_with(const char *words)
{
	FILE *caught = open_caught();
	unsigned int count = 0;
	char line[1024];

	while (fgets(line, sizeof(line), caught))
		count += is_notice(line) && strcasestr(line, words);
	fclose(caught);
	return count;
}

void release_notices(void)
{
	char line[1024];
	FILE *caught;

	if (real_stderr < 0)
		return;
	caught = open_caught();
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	real_stderr = -1;
	while (fgets(line, sizeof(line), caught))
		if (!is_notice(line))
			fputs(line, stderr);
	fclose(caught);
}
