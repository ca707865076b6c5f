// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-env: runs a command with the settings that MPI needs on MANA, or prints them for a shell. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/mana-env/mana_env.h"

/* As env(1) has them. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

static const char usage[] =
	"Usage: mana-env COMMAND [ARG...]\n"
	"       eval \"$(mana-env)\"\n"
	"Runs COMMAND with the settings that MPI, UCX and libfabric need on a MANA adapter, or\n"
	"prints them for a shell. It leaves your own settings alone, and sets nothing where there\n"
	"is no MANA RDMA device.\n"
	"\n"
	"  -h, --help     print this summary\n"
	"  -V, --version  print the version\n";

static int finish_output(void)
{
	if (fflush(stdout) || ferror(stdout))
		err(MANA_ENV_FAILURE, "cannot write to standard output");
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	char **command;

	switch (getopt_long(argc, argv, "+hV", options, NULL)) {
	case -1:
		break;
	case 'h':
		fputs(usage, stdout);
		return finish_output();
	case 'V':
		puts("mana-env " VERSION);
		return finish_output();
	default:
		errx(MANA_ENV_FAILURE, "see mana-env --help");
	}

	command = argv + optind;
	if (have_mana_rdma_device())
		mpi_settings_supply(true, *command ? NULL : stdout);
	else if (!*command && isatty(STDOUT_FILENO))
		puts("# There is no MANA RDMA device here, so there is nothing to set.");
	if (!*command)
		return finish_output();
	execvp(*command, command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s'", *command);
}
