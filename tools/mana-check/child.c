// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs a piece of work in a child process, for a bounded time. */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tools/mana-check/check.h"

/* After the deadline, time for the child to say what it was waiting for. */
#define GRACE_S 2.0

struct shared {
	struct outcome outcome;
	_Alignas(16) char data[];
};

static struct shared *shared;
static double deadline_s;

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

bool out_of_time(void)
{
	return now_s() > deadline_s;
}

void conclude(enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(shared->outcome.detail, sizeof(shared->outcome.detail), format, arguments);
	va_end(arguments);
	shared->outcome.verdict = verdict;
	/* The kernel stops the device and frees whatever was made. */
	_exit(EXIT_SUCCESS);
}

static struct outcome await(pid_t child)
{
	struct outcome outcome = { FAIL, "a call did not return" };
	int status = 0;

	while (!waitpid(child, &status, WNOHANG)) {
		if (now_s() > deadline_s + GRACE_S) {
			/* Not waited for, since it may be stuck in the kernel. */
			kill(child, SIGKILL);
			return outcome;
		}
		usleep(1000);
	}
	if (!status)
		return shared->outcome;
	if (WIFSIGNALED(status))
		snprintf(outcome.detail, sizeof(outcome.detail), "it crashed: %s",
			 strsignal(WTERMSIG(status)));
	else
		snprintf(outcome.detail, sizeof(outcome.detail), "it exited with status %d",
			 WEXITSTATUS(status));
	return outcome;
}

struct outcome run_child(void (*work)(void *data), void *data, size_t size, double timeout_s)
{
	struct outcome outcome = { FAIL, "no process could be started" };
	pid_t child;

	shared = mmap(NULL, sizeof(*shared) + size, PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (shared == MAP_FAILED)
		return outcome;
	memcpy(shared->data, data, size);
	deadline_s = now_s() + timeout_s;
	signal(SIGCHLD, SIG_DFL);
	fflush(NULL);
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* What a provider prints must not get into the report. */
		dup2(STDERR_FILENO, STDOUT_FILENO);
		work(shared->data);
		shared->outcome.verdict = PASS;
		exit(EXIT_SUCCESS);
	}
	if (child > 0)
		outcome = await(child);
	memcpy(data, shared->data, size);
	munmap(shared, sizeof(*shared) + size);
	return outcome;
}
