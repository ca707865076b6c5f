// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-top with no process named. This runs in a PID namespace, so all that it finds are ours. */
#include <sched.h>
#include <unistd.h>

#include "tests/top/forged.h"

static void expect_found(const char *pids)
{
	assert_ok(shell("mana-top -j -i 10ms | jq -c '[.processes[].pid]' | grep -Fx \"[%s]\"",
			pids));
}

static void a_child_is_not_taken_for_its_parent(void **state)
{
	pid_t child = start_child(NULL);

	expect_found("$ME");
	end_child(child);
}

static void with_no_process_it_says_so(void **state)
{
	page.header.pid = INT32_MAX;
	publish();
	expect_found("");
	assert_ok(shell("mana-top -i 10ms"));
	expect_output("No process that you may look at");
}

static void start_a_container(void)
{
	assert_ok(unshare(CLONE_NEWPID));
	start_child(NULL);
	start_child(adopt_page);
}

static void a_process_in_a_container_has_the_pid_that_the_viewer_knows(void **state)
{
	pid_t child = start_child(start_a_container);

	/* It calls itself 2. Ids are given in turn here, and the container's init took one. */
	assert_ok(shell("mana-top -j -i 10ms | jq -e '[.processes[].pid] == [%d]'", child + 2));
	end_child(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FORGED(a_child_is_not_taken_for_its_parent),
		FORGED(with_no_process_it_says_so),
		FORGED(a_process_in_a_container_has_the_pid_that_the_viewer_knows),
	};

	require(getpid() == 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
