// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs commands for the tests of mana-top, and keeps their output. */
#include "tests/top/shell.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static char *last_output;

static int run(const char *command)
{
	const char *preload = getenv("LD_PRELOAD");
	char *script, chunk[4096];
	FILE *from, *kept;
	size_t bytes, kept_bytes;
	int status;

	if (preload) {
		setenv("PRELOAD", preload, 1);
		unsetenv("LD_PRELOAD");
	}
	require(asprintf(&script, "exec 2>&1; PATH=$MANA_BUILD/bin:$PATH ME=%d; %s", getpid(),
			 command) > 0);
	free(last_output);
	kept = open_memstream(&last_output, &kept_bytes);
	from = popen(script, "r");
	require(from && kept);
	while ((bytes = fread(chunk, 1, sizeof(chunk), from)))
		fwrite(chunk, 1, bytes, kept);
	fclose(kept);
	free(script);
	status = pclose(from);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int shell(const char *format, ...)
{
	va_list arguments;
	char command[2048];

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	return run(command);
}

const char *output(void)
{
	return last_output;
}

void expect_output(const char *part)
{
	if (!strstr(last_output, part))
		stop("the output lacks %s\n%s", part, last_output);
}

bool reported(const char *format, ...)
{
	va_list arguments;
	char filter[1024];

	va_start(arguments, format);
	vsnprintf(filter, sizeof(filter), format, arguments);
	va_end(arguments);
	return !shell("report=$(mana-top --json --interval=50ms $ME) || exit\n"
		      "printf '%%s\\n' \"$report\" | head -n 200\n"
		      "printf '%%s' \"$report\" | jq -e '"
		      "def qp($n): first(.qps[] | select(.qp_num == $n)) // {};"
		      "def says($text): any(.findings[]?; contains($text)); %s'",
		      filter);
}
