// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps the latest refusal of something that may have been a probe, and shows it if it was not. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libibverbs/log.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char refusal[384]; /* Under the lock. */
/* The process that was refused, or 0. A forked child must not repeat its parent's refusal. */
static _Atomic pid_t refused_pid;

static void show_if_failed(int exit_status, void *unused)
{
	(void)unused;
	if (!exit_status || refused_pid != getpid() || pthread_mutex_trylock(&lock))
		return;
	verbs_notice(NULL, "the program may have failed because of this refusal by %s", refusal);
	pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_exit(void)
{
	on_exit(show_if_failed, NULL);
}

int verbs_refuse_probe(struct ibv_context *context, int err, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	/* Of two refusals at once, either will do. Not waiting also makes this safe after a fork.
	 */
	if (!pthread_mutex_trylock(&lock)) {
		snprintf(refusal, sizeof(refusal), "%s: %s", context->device->name, text);
		refused_pid = getpid();
		pthread_mutex_unlock(&lock);
	}
	return verbs_refuse(context, err, "%s", text);
}

void verbs_forget_probe(void)
{
	refused_pid = 0;
}
