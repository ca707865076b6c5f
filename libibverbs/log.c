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

	threshold = level ? parse_level(level) : VERBS_LOG_NONE;
	if (threshold && path && *path) {
		file = fopen(path, "ae");
		if (!file)
			fprintf(stderr, "libmana: VERBS_LOG_FILE=%s: %m; using stderr\n", path);
	}
	if (!file)
		file = stderr;
}

__attribute__((format(printf, 4, 0))) static void write_line(struct ibv_context *context,
							     enum verbs_log_level level, int err,
							     const char *format, va_list args)
{
	int saved_errno = errno;
	char text[256];

	pthread_once(&configured, configure);
	if (level <= threshold) {
		vsnprintf(text, sizeof(text), format, args);
		fprintf(file, "libmana: %s: %s: %s%s%s\n", context->device->name,
			level_names[level], text, err ? ": " : "", err ? strerror(err) : "");
		fflush(file);
	}
	errno = saved_errno;
}

void verbs_log(struct ibv_context *context, enum verbs_log_level level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(context, level, 0, format, args);
	va_end(args);
}

void verbs_log_refusal(struct ibv_context *context, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(context, VERBS_LOG_WARN, err, format, args);
	va_end(args);
}
