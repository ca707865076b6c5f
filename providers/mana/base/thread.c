// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Starts a thread that stays out of the application's way. */
#include "base/thread.h"

#include <semaphore.h>
#include <signal.h>

#include "base/last_thread.h"

struct start {
	void (*run)(void *arg);
	void *arg;
	sem_t running;
};

static void *enter(void *given)
{
	struct start *start = given;
	void (*run)(void *) = start->run;
	void *arg = start->arg;

	mana_own_thread_began();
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
