// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Small things that the parts of mana-sim share. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher.h"

struct string {
	struct string *next;
	char text[];
};

static struct string *strings; /* Newest first. */

void fail(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("mana-sim: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	exit(EXIT_OWN_FAILURE);
}

char *text(const char *format, ...)
{
	struct string *string;
	va_list arguments;
	size_t bytes;

	va_start(arguments, format);
	bytes = vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);
	string = malloc(sizeof(*string) + bytes);
	if (!string)
		fail("out of memory");
	va_start(arguments, format);
	vsnprintf(string->text, bytes, format, arguments);
	va_end(arguments);
	string->next = strings;
	strings = string;
	return string->text;
}

const void *texts_mark(void)
{
	return strings;
}

void texts_release(const void *mark)
{
	while (strings != mark) {
		struct string *newest = strings;

		strings = newest->next;
		free(newest);
	}
}

void make_parents(const char *path)
{
	char *copy = text("%s", path);

	for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (access(copy, F_OK) && mkdir(copy, S_IRWXU) && errno != EEXIST)
			fail("%s: %s", copy, strerror(errno));
		*slash = '/';
	}
}
