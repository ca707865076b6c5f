// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The model's own threads. They stand for an adapter and a kernel, so they take none of the
 * program's signals, and do not keep its process alive once its last thread has ended.
 */
#ifndef SIM_HOST_OS_THREAD_H
#define SIM_HOST_OS_THREAD_H

#include <pthread.h>
#include <sys/queue.h>

/* Set the first three members, and zero the rest. */
struct host_thread {
	const char *name;
	void (*run)(void);
	/* Called by another thread, to make run() return soon. */
	void (*ask_to_stop)(void);

	pthread_t handle;
	LIST_ENTRY(host_thread) link;
};

/* Returns 0 or an errno. Call neither under the model's lock. */
int host_thread_start(struct host_thread *thread);

/* Waits for the thread to end, if it is running. */
void host_thread_stop(struct host_thread *thread);

/* Called by the main thread, so that we hear if it ends by pthread_exit(). */
void host_threads_watch_main(void);

void host_threads_after_fork(void);

#endif
