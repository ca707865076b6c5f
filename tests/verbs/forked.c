// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Forks a child, and waits for it no longer than for anything else. */
#include "tests/verbs/forked.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"

void run_forked(void (*body)(void))
{
	uint64_t since = 0;
	int status = -1;
	pid_t child;

	fflush(NULL);
	child = fork();
	require(child >= 0);
	if (!child) {
		/* Otherwise a failure would go on to run the other tests in the child. */
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		signal(SIGSEGV, SIG_DFL);
		body();
		_exit(0);
	}
	while (!waitpid(child, &status, WNOHANG))
		if (!keep_waiting(&since))
			kill(child, SIGKILL);
	if (status)
		stop("the child failed or hung, with wait status %#x", status);
}
