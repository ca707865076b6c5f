// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The command line. */
#ifndef MANA_CHECK_OPTIONS_H
#define MANA_CHECK_OPTIONS_H

#include <stdbool.h>

enum {
	EXIT_USAGE = 2,
	EXIT_NO_DEVICE = 3
};

#define LONGEST_TIMEOUT_S 3600

struct options {
	const char *device;
	const char *only;
	int port;      /* 0 for all. */
	int gid_index; /* -1 for the best. */
	double timeout_s;
	bool json;

	bool listen;
	const char *address; /* The peer's, or the one to listen on. */
	int tcp_port;
};

/* Exits on a mistake, and after --help, --list or --version. */
struct options options_parse(int argc, char **argv);

#endif
