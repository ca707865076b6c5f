// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures rows on whichever provider mana-sim gives it. bench/run is its only caller. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <valgrind/callgrind.h>

#include "bench/measure.h"

static const struct measure {
	const char *name;
	measure_fn *take;
} measures[] = {
	{ "verbs", profile_verbs },
	{ "rounds", profile_rounds },
	{ "traffic", count_traffic },
	{ "stores", trace_two_rigs },
	{ "growth", profile_growth },
	{ "heap", measure_heap },
	{ "commands", count_commands },
	{ "time", time_rounds },
	{ "fence", time_fence },
	{ "datagram-time", time_datagrams },
	{ "datagrams", profile_datagrams },
	{},
};

void print_figure(const char *measure, const char *row, double value)
{
	printf("%s %s %f\n", measure, row, value);
}

/* Set-up runs several times faster while callgrind is not watching. */
void start_profile(void)
{
	CALLGRIND_START_INSTRUMENTATION;
	CALLGRIND_ZERO_STATS;
}

void dump_profile(const char *row, unsigned int units)
{
	char label[NAME_MAX];

	snprintf(label, sizeof(label), "%s %u", row, units);
	CALLGRIND_DUMP_STATS_AT(label);
	CALLGRIND_STOP_INSTRUMENTATION;
}

int main(int argc, char **argv)
{
	const struct measure *measure = measures;

	if (argc < 4)
		errx(2, "usage: %s PROVIDER MEASURE ROW...", argv[0]);
	while (strcmp(measure->name, argv[2]))
		if (!(++measure)->name)
			errx(2, "there is no measure '%s'", argv[2]);

	/* Only a trap shows each doorbell. Any other measure would count the trap too. */
	idle_traps_doorbells = measure->take == count_traffic;
	/* A context for each row, so that none profits from what another has left. */
	for (int i = 3; i < argc; i++) {
		struct ibv_context *context = idle_open(argv[1]);
		struct ibv_pd *pd = need(ibv_alloc_pd(context), "a PD");

		measure->take(pd, argv[i]);
		must(ibv_dealloc_pd(pd));
		must(ibv_close_device(context));
	}
	return 0;
}
