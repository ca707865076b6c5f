// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells when only the provider's threads are left. A program may end main() with pthread_exit(),
 * and then expects the process to exit when the last of its own threads does.
 */
#include "base/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

/* Two counts that only rise, so that a reader can tell that neither has changed. */
static atomic_uint threads_begun, threads_ended;

static void forget_threads_in_child(void)
{
	threads_begun = 0;
	threads_ended = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_threads_in_child);
}

void mana_own_thread_began(void)
{
	threads_begun++;
}

void mana_own_thread_ended(void)
{
	threads_ended++;
}

/* This link goes away with the main thread, as proc(5) says. Reading it needs no descriptor. */
static bool main_thread_has_ended(void)
{
	char first_letter;

	return readlink("/proc/self/exe", &first_letter, 1) < 0 && errno == ENOENT;
}

static bool only_own_threads_remain(void)
{
	/* The folder has a link for each thread, a main thread that has ended included, and two. */
	const unsigned int other_links = 1 + 2;
	unsigned int begun = threads_begun, ended = threads_ended;
	struct stat tasks;

	return main_thread_has_ended() && !stat("/proc/self/task", &tasks) &&
	       tasks.st_nlink == begun - ended + other_links && begun == threads_begun &&
	       ended == threads_ended;
}

bool mana_program_has_ended(time_t *last_look)
{
	time_t now = time(NULL);

	if (now == *last_look)
		return false;
	*last_look = now;
	return only_own_threads_remain();
}
