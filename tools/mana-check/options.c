// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the command line, and names any mistake in it. */
#include "tools/mana-check/options.h"

#include <error.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-check/local.h"

#define DEFAULT_TCP_PORT 18520

static const char usage[] =
	"Usage: mana-check [OPTION...]           check each MANA device by loopback\n"
	"       mana-check [OPTION...] --listen  on one host, and then\n"
	"       mana-check [OPTION...] ADDRESS   on another, check the path between them\n"
	"\n"
	"  -d, --device=NAME       only this device\n"
	"  -p, --port=N            only this port of it\n"
	"  -g, --gid-index=N       send from and to this GID (default: the first IPv4 one)\n"
	"  -o, --only=CHECK        only this check\n"
	"  -t, --timeout=TIME      what each check may take, such as 500ms (default: 3s)\n"
	"  -L, --listen[=ADDRESS]  wait for one peer (default: on every address)\n"
	"  -P, --tcp-port=N        where the two meet (default: 18520)\n"
	"  -j, --json              print a report to attach to a bug\n"
	"  -l, --list              list the checks\n"
	"  -h, --help\n"
	"  -V, --version\n"
	"\n"
	"Exit status: 0 if nothing failed, 1 if something did, 2 for bad usage, 3 for no device.\n";

static const char *parse_check(const char *name)
{
	for (size_t i = 0; local_check(i); i++)
		if (!strcmp(local_check(i)->name, name))
			return name;
	error(EXIT_USAGE, 0, "no check is called '%s'; --list shows them", name);
	return NULL;
}

static double parse_time(const char *text)
{
	char *unit;
	double seconds = strtod(text, &unit);

	if (!strcmp(unit, "ms"))
		seconds /= 1000;
	else if (!strcmp(unit, "m") || !strcmp(unit, "min"))
		seconds *= 60;
	else if (*unit && strcmp(unit, "s"))
		seconds = 0;
	if (!(seconds > 0 && seconds <= LONGEST_TIMEOUT_S))
		error(EXIT_USAGE, 0, "--timeout takes up to an hour, such as 3s or 500ms, not '%s'",
		      text);
	return seconds;
}

static int parse_number(const char *option, const char *text, long least, long most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end || number < least || number > most)
		error(EXIT_USAGE, 0, "--%s takes a number from %ld to %ld, not '%s'", option, least,
		      most, text);
	return number;
}

static void take_option(struct options *options, int letter, const char *value)
{
	switch (letter) {
	case 'd':
		options->device = value;
		break;
	case 'p':
		options->port = parse_number("port", value, 1, UINT8_MAX);
		break;
	case 'g':
		options->gid_index = parse_number("gid-index", value, 0, UINT8_MAX);
		break;
	case 'o':
		options->only = parse_check(value);
		break;
	case 't':
		options->timeout_s = parse_time(value);
		break;
	case 'L':
		options->listen = true;
		options->address = value;
		break;
	case 'P':
		options->tcp_port = parse_number("tcp-port", value, 1, UINT16_MAX);
		break;
	case 'j':
		options->json = true;
		break;
	case 'l':
		for (size_t i = 0; local_check(i); i++)
			printf("%-15s  %s\n", local_check(i)->name, local_check(i)->claim);
		exit(EXIT_SUCCESS);
	case 'h':
	case 'V':
		fputs(letter == 'h' ? usage : "mana-check " VERSION "\n", stdout);
		exit(EXIT_SUCCESS);
	default:
		error(EXIT_USAGE, 0, "see --help");
	}
}

struct options options_parse(int argc, char **argv)
{
	static const struct option known[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "only", required_argument, NULL, 'o' },
		{ "timeout", required_argument, NULL, 't' },
		{ "listen", optional_argument, NULL, 'L' },
		{ "tcp-port", required_argument, NULL, 'P' },
		{ "json", no_argument, NULL, 'j' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct options options = { .gid_index = -1, .timeout_s = 3, .tcp_port = DEFAULT_TCP_PORT };
	int letter;

	while ((letter = getopt_long(argc, argv, "d:p:g:o:t:L::P:jlhV", known, NULL)) != -1)
		take_option(&options, letter, optarg);
	if (optind < argc && !options.address)
		options.address = argv[optind++];
	if (optind < argc)
		error(EXIT_USAGE, 0, "unexpected argument '%s'; see --help", argv[optind]);
	if ((options.listen || options.address) &&
	    (options.only || options.port || options.gid_index >= 0))
		error(EXIT_USAGE, 0,
		      "--only, --port and --gid-index are for loopback; with a peer, the route to it decides");
	return options;
}
