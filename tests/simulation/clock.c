// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moves the model's clock, and keeps the provider's threads in step with the program. */
#include <dirent.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "tests/simulation/world.h"

/* Longer than a sender takes to give up on a silent peer. */
#define STUCK_AFTER_NS (3000 * NS_PER_MS)
#define LONGEST_STEP_NS (50 * NS_PER_MS)

uint64_t simulated_ns(void)
{
	return world.now_ns;
}

uint64_t next_moment(void)
{
	static uint64_t moment;

	return ++moment;
}

void check_doorbells(void)
{
	if (mana_sim_unflushed_doorbells())
		stop("a verb returned with a doorbell unflushed");
}

/* If the provider's own thread happened to be awake, a verb may have left it some work. */
void await_provider(void)
{
	check_doorbells();
	state_of(world.idle);
}

static bool is_asleep(const char *thread)
{
	char path[300], state = 'S';
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/self/task/%s/stat", thread);
	stat = fopen(path, "re");
	if (!stat)
		return true;
	(void)!fscanf(stat, "%*[^)]) %c", &state);
	fclose(stat);
	return state != 'R' && state != 'D';
}

static bool other_threads_are_asleep(void)
{
	DIR *threads = opendir("/proc/self/task");
	const struct dirent *thread;
	bool asleep = true;

	require(threads);
	while (asleep && (thread = readdir(threads)))
		if (*thread->d_name != '.' && strtol(thread->d_name, NULL, 10) != gettid())
			asleep = is_asleep(thread->d_name);
	closedir(threads);
	return asleep;
}

/*
 * Datagrams go through the real kernel, which wakes a thread of the provider's before the send
 * returns. Look twice, as one thread may wake another that has just been seen asleep.
 */
void await_datagrams(void)
{
	for (int looks = 0; world.ah && looks < 2; looks++)
		while (!other_threads_are_asleep())
			usleep(10);
}

/* Returns the time until the next timer. */
static uint64_t advance(uint64_t ns)
{
	uint64_t next_ns = mana_sim_advance(ns);

	world.now_ns += ns;
	/*
	 * The provider's own thread may be acting on a QP_FATAL. A reset, of any QP, sees to all
	 * such events before it returns, which keeps a run the same each time.
	 */
	while (world.raises_fatal && !world.removed && world.qp_errors != counted("qp_errors")) {
		world.qp_errors = counted("qp_errors");
		move(world.idle, IBV_QPS_RESET);
		next_ns = mana_sim_advance(0);
	}
	take_notices();
	return next_ns;
}

void pass_time(uint64_t ns)
{
	uint64_t step_ns = 0;

	await_provider();
	/* No timer may run until that thread has seen to a QP_FATAL from before it. */
	while (world.raises_fatal && ns > step_ns) {
		ns -= step_ns;
		step_ns = advance(step_ns);
	}
	advance(ns);
}

void pass_to_next_timer(void)
{
	uint64_t ns;

	await_provider();
	ns = advance(0);
	if (ns != UINT64_MAX)
		advance(ns);
}

void wait_on(struct wait *wait, const char *complaint)
{
	uint64_t progress = world.completions + counted("messages"), step_ns;

	if (progress != wait->progress)
		*wait = (struct wait){ .progress = progress };
	if (wait->idle_ns > STUCK_AFTER_NS)
		stop("%s", complaint);
	step_ns = MIN(wait->idle_ns + 10 * NS_PER_US, LONGEST_STEP_NS);
	wait->idle_ns += step_ns;
	pass_time(step_ns);
}
