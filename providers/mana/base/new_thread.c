// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starts a thread that stays out of the application's way. */
#include "base/thread.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

struct start {
	void (*run)(void *arg);
	void *arg;
	struct sched_param creator;
	sem_t running;
};

/*
 * A new thread has its creator's cores and policy. If the creator is pinned and then spins on a CQ,
 * we would wait for its time slices, and under SCHED_FIFO for ever. So we ask for every core, which
 * the kernel cuts down to the cpuset. Real-time threads may spin on all of those, so we also go one
 * priority above such a creator or, where that is forbidden, take the share of ordinary threads.
 */
static void escape_from_creator(int creators_priority)
{
	const struct sched_param above = { creators_priority + 1 }, ordinary = { 0 };
	cpu_set_t every_core;

	memset(&every_core, 0xff, sizeof(every_core));
	sched_setaffinity(0, sizeof(every_core), &every_core);
	if (creators_priority && sched_setscheduler(0, SCHED_FIFO, &above))
		sched_setscheduler(0, SCHED_OTHER, &ordinary);
}

static void *enter(void *given)
{
	struct start *start = given;
	void (*run)(void *) = start->run;
	void *arg = start->arg;

	mana_own_thread_began();
	escape_from_creator(start->creator.sched_priority);
	sem_post(&start->running);
	run(arg);
	mana_own_thread_ended();
	return NULL;
}

int mana_thread_create(pthread_t *thread, const char *name, void (*run)(void *arg), void *arg)
{
	struct start start = { .run = run, .arg = arg };
	sigset_t all, old;
	int err;

	sched_getparam(0, &start.creator);
	sem_init(&start.running, 0, 0);
	/* The application's signals are not for our thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(thread, NULL, enter, &start);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err)
		return err;
	pthread_setname_np(*thread, name);
	/*
	 * A thread that is still starting can hold locks of the runtime, AddressSanitizer's among
	 * them, which a fork just after the verb would leave locked in the child.
	 */
	while (sem_wait(&start.running))
		;
	return 0;
}
