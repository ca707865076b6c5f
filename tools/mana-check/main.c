// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-check: finds the MANA devices, and checks them alone or with a peer. */
#include <error.h>
#include <stdlib.h>

#include "tools/mana-check/absence.h"
#include "tools/mana-check/local.h"
#include "tools/mana-check/peer.h"

int main(int argc, char **argv)
{
	struct options options = options_parse(argc, argv);
	struct report report = { .json = options.json };
	struct addrinfo *address = NULL;
	const char *problem = NULL;
	struct devices devices;

	/* libmana otherwise lists the raw device only to programs that can use it. */
	setenv("MANA_RAW_DEVICE", "on", 1);
	if (options.listen || options.address)
		address = peer_look_up(&options);
	report_begin(&report);
	devices = devices_find(&options);
	if (!devices.count)
		problem = explain_absence(options.device);
	else if (address)
		peer_check(&report, &options, &devices, address);
	else
		local_check_all(&report, &options, &devices);
	report_end(&report, problem);

	free(devices.each);
	if (address)
		freeaddrinfo(address);
	if (fflush(stdout) || ferror(stdout))
		error(EXIT_FAILURE, 0, "the report could not be written");
	if (problem)
		return EXIT_NO_DEVICE;
	return report.totals[FAIL] ? EXIT_FAILURE : EXIT_SUCCESS;
}
