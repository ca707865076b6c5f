// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writes a message as one line, in one system call. */
#include "log.h"

#include <stdarg.h>
#include <string.h>

#include "libc.h"

void log_line(const char *format, ...)
{
	char line[512] = "mana-sim: ";
	size_t length = strlen(line);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	length = strlen(line);
	line[length++] = '\n';
	if (libc()->write(STDERR_FILENO, line, length) < 0)
		return; /* There is nowhere left to say so. */
}

int log_failure(int error, const char *what)
{
	log_line("%s: %s", what, strerrordesc_np(error));
	return error;
}
