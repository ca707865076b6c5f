// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-check's options, and the order in which it does things. */
#include <error.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "tools/mana-check/check.h"

/* Beyond the timeout, for the first look at a device. */
#define OPEN_S 10

enum {
	EXIT_USAGE = 2,
	EXIT_NO_DEVICE = 3
};

static const char usage[] =
	"Usage: mana-check [OPTION...]\n"
	"Shows each MANA device and its provider, and checks them by loopback.\n"
	"\n"
	"  -d, --device=NAME   only this device\n"
	"  -g, --gid-index=N   send from and to this GID (default: the first IPv4 one)\n"
	"  -o, --only=CHECK    only this check\n"
	"  -t, --timeout=TIME  what each check may take, such as 500ms (default: 3s)\n"
	"  -j, --json          print a report to attach to a bug\n"
	"  -l, --list          list the checks\n"
	"  -h, --help\n"
	"  -V, --version\n"
	"\n"
	"Exit status: 0 if nothing failed, 1 if something did, 2 for bad usage, 3 for no device.\n";

struct options {
	const char *device;
	const char *only;
	int gid_index;
	double timeout_s;
	bool json;
};

/* Start from null. */
static const struct check *next_check(const struct check *check)
{
	if (!check)
		return verb_checks;
	if (check[1].name)
		return check + 1;
	for (const struct check *verb = verb_checks; verb->name; verb++)
		if (verb == check)
			return hardware_checks;
	return NULL;
}

static const char *parse_check(const char *name)
{
	for (const struct check *check = NULL; (check = next_check(check));)
		if (!strcmp(check->name, name))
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
	if (!(seconds > 0 && seconds <= 3600))
		error(EXIT_USAGE, 0, "--timeout takes up to an hour, such as 3s or 500ms, not '%s'",
		      text);
	return seconds;
}

static int parse_index(const char *text)
{
	char *end;
	long index = strtol(text, &end, 10);

	if (end == text || *end || index < 0 || index > UINT8_MAX)
		error(EXIT_USAGE, 0, "--gid-index takes a number from 0 to 255, not '%s'", text);
	return index;
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "only", required_argument, NULL, 'o' },
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct options options = { .gid_index = -1, .timeout_s = 3 };
	int letter;

	while ((letter = getopt_long(argc, argv, "d:g:o:t:jlhV", known, NULL)) != -1) {
		switch (letter) {
		case 'd':
			options.device = optarg;
			break;
		case 'g':
			options.gid_index = parse_index(optarg);
			break;
		case 'o':
			options.only = parse_check(optarg);
			break;
		case 't':
			options.timeout_s = parse_time(optarg);
			break;
		case 'j':
			options.json = true;
			break;
		case 'l':
			for (const struct check *check = NULL; (check = next_check(check));)
				printf("%-15s  %s\n", check->name, check->claim);
			exit(EXIT_SUCCESS);
		case 'h':
		case 'V':
			fputs(letter == 'h' ? usage : "mana-check " VERSION "\n", stdout);
			exit(EXIT_SUCCESS);
		default:
			error(EXIT_USAGE, 0, "see --help");
		}
	}
	if (optind < argc)
		error(EXIT_USAGE, 0, "unexpected argument '%s'; see --help", argv[optind]);
	return options;
}

static enum verdict run_check(struct report *report, const struct options *options, struct job job,
			      bool hopeless, const char *advice)
{
	struct outcome outcome = { SKIP, "a basic check failed" };

	if (job.check->flags & OURS_ONLY && !job.device->ours)
		strcpy(outcome.detail, "needs libmana's own provider");
	else if (!hopeless)
		outcome = run_child(job_run, &job, sizeof(job), options->timeout_s);
	if (outcome.verdict == PASS)
		snprintf(outcome.detail, sizeof(outcome.detail), "%s", job.check->claim);
	report_check(report, job.check->name, job.extended ? "extended" : "legacy", &outcome,
		     advice);
	return outcome.verdict;
}

/* The legacy format is always checked, since it is the cure if the extended one fails. */
static void run_checks(struct report *report, const struct options *options,
		       const struct device *device)
{
	static const char use_legacy[] =
		"Set MANA_WQE_FORMAT=legacy, and report this with the output of --json.";
	bool has_extended = device->dv.wqe_format == MANADV_WQE_EXTENDED;
	bool hopeless[2] = { false, false };

	for (const struct check *check = NULL; (check = next_check(check));) {
		int formats = has_extended && !(check->flags & LEGACY_ONLY) ? 2 : 1;
		const char *advice = check->advice;

		if (options->only && strcmp(options->only, check->name))
			continue;
		for (int extended = 0; extended < formats; extended++) {
			enum verdict verdict =
				run_check(report, options, (struct job){ device, check, extended },
					  hopeless[extended], advice);

			if (verdict == PASS)
				advice = use_legacy;
			hopeless[extended] |= verdict == FAIL && check->flags & BASIC;
		}
	}
}

static void check_device(struct report *report, const struct options *options, const char *name)
{
	struct device device = { .gid_index = options->gid_index };
	struct outcome outcome;

	snprintf(device.name, sizeof(device.name), "%s", name);
	outcome = run_child(device_describe, &device, sizeof(device), options->timeout_s + OPEN_S);
	if (!device.is_mana)
		return;
	report_device(report, &device);
	if (outcome.verdict != PASS)
		report_check(
			report, "open", NULL, &outcome,
			"Check the rights on /dev/infiniband/uverbs*, and the MANA_ variables; "
			"VERBS_LOG_LEVEL=4 shows more.");
	else if (device.rdma && !device.active)
		report_check(report, "port", NULL, &(struct outcome){ FAIL, "port 1 is down" },
			     "Bring the adapter's network interface up.");
	else if (device.rdma && device.gid_index < 0)
		report_check(
			report, "port", NULL, &(struct outcome){ FAIL, "there is no such GID" },
			"Give the network interface an address; ibv_devinfo -v lists the GIDs.");
	else if (device.rdma)
		run_checks(report, options, &device);
	else
		report_check(
			report, "open", NULL,
			&(struct outcome){
				PASS, "it opens; its queues would take the port from the netdev" },
			NULL);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct report report = { .json = options.json };
	struct ibv_device **list = ibv_get_device_list(NULL);
	const char *problem = NULL;

	report_begin(&report);
	for (struct ibv_device **device = list; device && *device; device++)
		if (!options.device || !strcmp(options.device, ibv_get_device_name(*device)))
			check_device(&report, &options, ibv_get_device_name(*device));
	if (!report.devices && options.device && list && *list)
		problem = "No MANA device has that name; ibv_devices lists the devices.";
	else if (!report.devices)
		problem = device_absence();
	report_end(&report, problem);
	if (list)
		ibv_free_device_list(list);
	if (fflush(stdout) || ferror(stdout))
		error(EXIT_FAILURE, 0, "the report could not be written");
	if (problem)
		return EXIT_NO_DEVICE;
	return report.totals[FAIL] ? EXIT_FAILURE : EXIT_SUCCESS;
}
