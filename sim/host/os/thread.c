// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starts and stops the model's threads. After main() has called pthread_exit(), a process lasts
 * until its last thread ends, and nothing announces that the others have. From then on one more
 * thread, the reaper, looks in /proc now and then, and stops ours when the program's have gone.
 */
#include "thread.h"

#include <dirent.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

#include "libc.h"
#include "lock.h"

#define REAPER_PERIOD_NS 50000000

static struct host_mutex lock = HOST_MUTEX_INITIALIZER;
static LIST_HEAD(, host_thread) running;
static sem_t started;
static bool main_has_exited, has_reaper;
static sigset_t main_signal_mask;

static int create_thread(pthread_t *handle, void *(*run)(void *), void *argument)
{
	sigset_t blocked, old;
	int error;

	/* A crash should still reach the program's handler, or a sanitizer's. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	libc()->pthread_sigmask(SIG_SETMASK, &blocked, &old);
	sem_init(&started, 0, 0);
	error = pthread_create(handle, NULL, run, argument);
	/* A starting thread holds a sanitizer's locks, which a forked child would find taken. */
	if (!error)
		TEMP_FAILURE_RETRY(sem_wait(&started));
	libc()->pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

static void announce_start(const char *name)
{
	pthread_setname_np(pthread_self(), name);
	sem_post(&started);
}

/* The provider's threads wait for all others to end, so we must not wait for them. */
static bool is_provider_thread(int tasks, const char *task)
{
	char path[NAME_MAX + sizeof("/comm")], name[32] = "";
	ssize_t bytes;
	int fd;

	snprintf(path, sizeof(path), "%s/comm", task);
	fd = libc()->openat(tasks, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	bytes = libc()->read(fd, name, sizeof(name) - 1);
	libc()->close(fd);
	return bytes > 0 && (!strcmp(name, "mana-events\n") || !strcmp(name, "mana-ud\n"));
}

/* A folder has a link for each folder in it, and two of its own. */
static nlink_t count_threads(int tasks)
{
	struct stat status;

	return libc()->fstat(tasks, &status) ? 0 : status.st_nlink - 2;
}

static bool program_has_ended(void)
{
	int tasks = libc()->open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	nlink_t all, known = 2; /* The main thread, which stays listed, and the reaper. */
	const struct host_thread *thread;
	const struct dirent *entry;
	DIR *list;
	bool ended;

	if (tasks < 0)
		return false;
	list = fdopendir(tasks);
	if (!list) {
		libc()->close(tasks);
		return false;
	}
	all = count_threads(tasks);
	LIST_FOREACH(thread, &running, link)
		known++;
	while ((entry = readdir(list)))
		known += entry->d_name[0] != '.' && is_provider_thread(tasks, entry->d_name);
	/* Counting again shows whether the program started or ended one of the provider's. */
	ended = all == known && count_threads(tasks) == all;
	closedir(list);
	return ended;
}

static void stop(struct host_thread *thread)
{
	thread->ask_to_stop();
	pthread_join(thread->handle, NULL);
	LIST_REMOVE(thread, link);
}

static void *reap(void *unused)
{
	announce_start("mana-sim-reaper");
	host_mutex_lock(&lock);
	while (!LIST_EMPTY(&running) && !program_has_ended()) {
		host_mutex_unlock(&lock);
		nanosleep(&(struct timespec){ .tv_nsec = REAPER_PERIOD_NS }, NULL);
		host_mutex_lock(&lock);
	}
	if (!LIST_EMPTY(&running)) {
		while (!LIST_EMPTY(&running))
			stop(LIST_FIRST(&running));
		/* The last thread runs the program's exit handlers, which may need signals. */
		libc()->pthread_sigmask(SIG_SETMASK, &main_signal_mask, NULL);
	}
	has_reaper = false;
	host_mutex_unlock(&lock);
	return NULL;
}

static void start_reaper_if_needed(void)
{
	pthread_t reaper;

	if (!main_has_exited || has_reaper || LIST_EMPTY(&running))
		return;
	has_reaper = !create_thread(&reaper, reap, NULL);
	if (has_reaper)
		pthread_detach(reaper);
}

static void *run_thread(void *argument)
{
	struct host_thread *thread = argument;

	announce_start(thread->name);
	thread->run();
	return NULL;
}

int host_thread_start(struct host_thread *thread)
{
	int error;

	host_mutex_lock(&lock);
	error = create_thread(&thread->handle, run_thread, thread);
	if (!error) {
		LIST_INSERT_HEAD(&running, thread, link);
		start_reaper_if_needed();
	}
	host_mutex_unlock(&lock);
	return error;
}

void host_thread_stop(struct host_thread *thread)
{
	struct host_thread *each;

	host_mutex_lock(&lock);
	LIST_FOREACH(each, &running, link)
		if (each == thread)
			break;
	if (each)
		stop(thread);
	host_mutex_unlock(&lock);
}

static void note_main_exit(void *unused)
{
	host_mutex_lock(&lock);
	main_has_exited = true;
	libc()->pthread_sigmask(SIG_BLOCK, NULL, &main_signal_mask);
	start_reaper_if_needed();
	host_mutex_unlock(&lock);
}

void host_threads_watch_main(void)
{
	static pthread_key_t key;
	static bool has_key;

	/* A key's destructor runs when its thread ends alone, and not at exit(). */
	has_key = has_key || !pthread_key_create(&key, note_main_exit);
	if (has_key)
		pthread_setspecific(key, &key);
}

void host_threads_after_fork(void)
{
	host_mutex_reset(&lock);
	LIST_INIT(&running);
	main_has_exited = has_reaper = false;
	host_threads_watch_main();
}
