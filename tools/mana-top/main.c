// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-top: shows, from outside, what the processes that use libmana are doing. */
#include <errno.h>
#include <error.h>
#include <getopt.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

#define EXIT_USAGE 2
#define SEPARATORS ", \t\r\n"

static const char usage[] =
	"Usage: mana-top [OPTION...] [PID...]\n"
	"Shows MANA's ports, and the processes that use libmana or those named, with stuck QPs first.\n"
	"It refreshes in a terminal until you press q, and prints one table otherwise.\n"
	"\n"
	"  -i, --interval=TIME  between refreshes, and for rates, such as 500ms (default: 1s)\n"
	"  -j, --json           print one JSON object\n"
	"  -h, --help\n"
	"  -V, --version\n";

static unsigned int parse_interval(const char *text)
{
	char *unit;
	double ms = strtod(text, &unit);

	unit += strspn(unit, " ");
	if (!*unit || !strcasecmp(unit, "s"))
		ms *= 1000;
	else if (strcasecmp(unit, "ms"))
		ms = 0;
	if (!(ms >= 10 && ms <= 3600 * 1000))
		error(EXIT_USAGE, 0, "--interval takes from 10ms to 3600s, not '%s'", text);
	return ms;
}

static void add_pid(struct options *options, const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (*end || pid < 1 || pid > INT_MAX)
		error(EXIT_USAGE, 0, "'%s' is not a process id; see --help", text);
	FOR_EACH(named, options->pids)
		if (*named == pid)
			return;
	*APPEND(options->pids) = pid;
}

/* Takes a list as pgrep or pidof prints it. If those found nothing, do not show everything. */
static void add_pids(struct options *options, char *list)
{
	if (!list[strspn(list, SEPARATORS)])
		add_pid(options, list);
	for (char *pid = strtok(list, SEPARATORS); pid; pid = strtok(NULL, SEPARATORS))
		add_pid(options, pid);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "interval", required_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct options options = { .interval_ms = 1000 };
	int letter;

	while ((letter = getopt_long(argc, argv, "i:jhV", known, NULL)) != -1) {
		if (letter == 'i') {
			options.interval_ms = parse_interval(optarg);
		} else if (letter == 'j') {
			options.json = true;
		} else if (letter == '?') {
			error(EXIT_USAGE, 0, "see --help");
		} else {
			fputs(letter == 'h' ? usage : "mana-top " VERSION "\n", stdout);
			exit(EXIT_SUCCESS);
		}
	}
	while (optind < argc)
		add_pids(&options, argv[optind++]);
	return options;
}

/* Says why each named process that cannot be shown cannot. Returns how many those are. */
static size_t report_missing(const struct options *options)
{
	struct snapshot trial = { 0 };
	size_t missing = 0;

	FOR_EACH(pid, options->pids) {
		int err = process_add(&trial, *pid);

		if (err == ENODATA)
			error(0, 0, "process %d has no device open with libmana 0.3 or later",
			      *pid);
		else if (err)
			error(0, err, "process %d", *pid);
		missing += !!err;
	}
	snapshot_free(&trial);
	return missing;
}

static void show(const struct options *options)
{
	struct snapshot snapshot = { 0 };

	snapshot_refresh(&snapshot, options);
	if (!options->json && isatty(STDOUT_FILENO)) {
		show_in_terminal(&snapshot, options);
	} else {
		poll(NULL, 0, options->interval_ms);
		snapshot_refresh(&snapshot, options);
		if (options->json)
			print_json(stdout, &snapshot);
		else
			print_table(stdout, &snapshot, INT_MAX, INT_MAX);
	}
	snapshot_free(&snapshot);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	size_t missing;

	/* JSON is in UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	missing = report_missing(&options);
	if (!missing || missing < options.pids.count)
		show(&options);
	free(options.pids.each);
	if (fflush(stdout) || ferror(stdout))
		error(EXIT_FAILURE, 0, "the output could not be written");
	return missing ? EXIT_FAILURE : EXIT_SUCCESS;
}
