// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures rows on whichever provider mana-sim gives it. bench/run is its only caller. */
#include "bench/command.h"

#include <stdio.h>
#include <string.h>

#include "bench/adapter.h"
#include "bench/need.h"

void print_figure(const char *measure, const char *row, double value)
{
	printf("%s %s %f\n", measure, row, value);
}

int main(int argc, char **argv)
{
	const struct measure *measure = measures;

	if (argc < 4)
		errx(2, "usage: %s PROVIDER-FOLDER MEASURE ROW...", argv[0]);
	while (strcmp(measure->name, argv[2]))
		if (!(++measure)->name)
			errx(2, "there is no measure '%s'", argv[2]);

	/* A context for each row, so that none profits from what another has left. */
	for (int i = 3; i < argc; i++) {
		struct ibv_context *context = adapter_open(argv[1]);
		struct ibv_pd *pd = need(ibv_alloc_pd(context), "a PD");

		measure->take(pd, argv[i]);
		must(ibv_dealloc_pd(pd));
		must(ibv_close_device(context));
	}
	return 0;
}
