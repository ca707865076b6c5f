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
	/* The list keeps them reachable, for leak checkers. */
	static struct string *volatile strings;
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
