// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's log. */
#include "libibverbs/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char *const level_names[] = { "none", "error", "warning", "info", "debug" };

static pthread_once_t configured = PTHREAD_ONCE_INIT;
static unsigned long threshold;
static bool silenced; /* VERBS_LOG_LEVEL is set, and to 0. */
static FILE *file;

/* Takes a number as libibverbs does, or a level's name, of which three letters are enough. */
static unsigned long parse_level(const char *text)
{
	size_t length = strlen(text);
	unsigned long level;
	char *end;

	level = strtoul(text, &end, 0);
	if (!*end && !strchr(text, '-'))
		return level;
	for (level = 0; level <= VERBS_LOG_DEBUG; level++)
		if (length >= 3 && !strncasecmp(text, level_names[level], length))
			return level;
	fprintf(stderr,
		"libmana: VERBS_LOG_LEVEL=%s is not 0 to 4, none, error, warning, info or debug; using warning\n",
		text);
	return VERBS_LOG_WARN;
}

static void configure(void)
{
	const char *level = getenv("VERBS_LOG_LEVEL");
	const char *path = secure_getenv("VERBS_LOG_FILE");

	if (level && *level) {
		threshold = parse_level(level);
		silenced = threshold == VERBS_LOG_NONE;
	}
	if (threshold && path && *path) {
		file = fopen(path, "ae");
		if (!file)
			fprintf(stderr, "libmana: VERBS_LOG_FILE=%s: %m; using stderr\n", path);
	}
	if (!file)
		file = stderr;
}

void verbs_log_line(struct ibv_context *context, enum verbs_log_level level, bool by_default,
		    int err, const char *format, ...)
{
	int saved_errno = errno, cancel_state;
	char text[512];
	va_list args;

	/* Writing is a cancellation point, and our caller may hold a mutex. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_once(&configured, configure);
	if (level <= threshold || (by_default && !silenced)) {
		va_start(args, format);
		vsnprintf(text, sizeof(text), format, args);
		va_end(args);
		fprintf(file, "libmana: %s%s%s: %s%s%s\n", context ? context->device->name : "",
			context ? ": " : "", level_names[level], text, err ? ": " : "",
			err ? strerror(err) : "");
		fflush(file);
	}
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}
