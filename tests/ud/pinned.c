// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The provider's threads make progress beside a program that pins itself and spins. The program is
 * SCHED_FIFO wherever it is allowed to be. It then holds one core, and only briefly.
 */
#include "tests/ud/fixture.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#define LONGEST_SPIN_SECONDS 3

static cpu_set_t one_core;

/* Opens the device again, as a pinned program. */
static void start_pinned(int priority)
{
	/* The kernel kills a real-time thread that spins for longer. */
	const rlim_t limit_us = (LONGEST_SPIN_SECONDS + 2) * 1000000UL;

	assert_ok(setrlimit(RLIMIT_RTTIME, &(struct rlimit){ limit_us, limit_us }));
	CPU_ZERO(&one_core);
	CPU_SET(sched_getcpu(), &one_core);
	assert_ok(sched_setaffinity(0, sizeof(one_core), &one_core));
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ priority });
	reopen_device();
}

static void leave_real_time(void)
{
	assert_ok(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
}

static pid_t thread_named(const char *wanted)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *task;
	pid_t found = 0;

	require(tasks);
	while ((task = readdir(tasks))) {
		char path[300], name[16];
		FILE *comm;

		snprintf(path, sizeof(path), "/proc/self/task/%s/comm", task->d_name);
		comm = fopen(path, "re");
		if (!comm)
			continue;
		if (fscanf(comm, "%15s", name) == 1 && !strcmp(name, wanted))
			found = strtol(task->d_name, NULL, 10);
		fclose(comm);
	}
	closedir(tasks);
	require(found);
	return found;
}

/* As a cpuset of one core would. */
static void confine(const char *thread)
{
	assert_ok(sched_setaffinity(thread_named(thread), sizeof(one_core), &one_core));
}

#define SPIN_UNTIL(condition)                                                                      \
	do {                                                                                       \
		time_t end_ = time(NULL) + LONGEST_SPIN_SECONDS;                                   \
		bool met_;                                                                         \
                                                                                                   \
		while (!(met_ = (condition)) && time(NULL) < end_)                                 \
			;                                                                          \
		leave_real_time();                                                                 \
		assert_true(met_);                                                                 \
	} while (0)

TEST(a_poller_that_never_yields_its_only_core_gets_a_datagram, 0)
{
	struct ibv_wc wc;
	struct end *b;

	start_pinned(1);
	b = make_ud_pair(NULL, NULL);
	confine("mana-ud");
	post_recv(b, 1, 0, 200);
	send_datagram(b->peer, make_ah(), 100);
	SPIN_UNTIL(poll_cq(b->recv_cq, 1, &wc));
	assert_int_equal(wc.byte_len, GRH_BYTES + 100);
	expect_pattern(b->data + GRH_BYTES, 100, b->peer->seed, 0);
}

TEST(the_contexts_thread_runs_beside_it_too, MODEL)
{
	start_pinned(1);
	confine("mana-events");
	mana_sim_remove_device();
	SPIN_UNTIL(readable(dut.context->async_fd));
	expect_async_event(IBV_EVENT_DEVICE_FATAL, NULL);
}

TEST(they_take_the_whole_cpuset_and_never_tie_with_the_program, 0)
{
	const char *const threads[] = { "mana-events", "mana-ud" };
	cpu_set_t cpuset, cores;

	memset(&cpuset, 0xff, sizeof(cpuset));
	assert_ok(sched_setaffinity(0, sizeof(cpuset), &cpuset));
	assert_ok(sched_getaffinity(0, sizeof(cpuset), &cpuset));
	start_pinned(sched_get_priority_max(SCHED_FIFO));
	make_ud(NULL);
	assert_ok(sched_getaffinity(0, sizeof(cores), &cores));
	leave_real_time();

	assert_true(CPU_EQUAL(&cores, &one_core));
	FOR_EACH(thread, threads) {
		assert_ok(sched_getaffinity(thread_named(*thread), sizeof(cores), &cores));
		assert_true(CPU_EQUAL(&cores, &cpuset));
		assert_int_equal(sched_getscheduler(thread_named(*thread)), SCHED_OTHER);
	}
}
