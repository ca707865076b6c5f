// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Measures rows of work on whichever provider mana-sim gives it. bench/run is its only caller. */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <valgrind/callgrind.h>

#include "bench/clock.h"
#include "bench/memory.h"
#include "bench/round.h"
#include "bench/threads.h"
#include "tests/idle/idle.h"

/* Four laps of the CQ, so that the count includes the doorbell that returns poll credit. */
#define COUNTED_ROUNDS 16384
#define SLICES 41
#define SLICE_WRS 8192

static struct rig *warm_rig(struct ibv_pd *pd, const struct row *row)
{
	struct rig *rig = rig_create(pd, row);

	run_rounds(rig, row->qps);
	return rig;
}

/* Callgrind writes the count to a file, under the label given here. */
static void profile(struct ibv_pd *pd, const struct row *row)
{
	struct rig *rig = warm_rig(pd, row);
	char label[NAME_MAX];

	snprintf(label, sizeof(label), "%s %u", row->name, COUNTED_ROUNDS);
	CALLGRIND_ZERO_STATS;
	run_rounds(rig, COUNTED_ROUNDS / row->round_wrs);
	CALLGRIND_DUMP_STATS_AT(label);
	rig_destroy(rig);
}

static double ns_per_wr(struct ibv_pd *pd, const struct row *row)
{
	struct rig *rig = warm_rig(pd, row);
	double samples[SLICES];

	for (int slice = 0; slice < SLICES; slice++) {
		uint64_t start = now_ns();

		run_rounds(rig, SLICE_WRS / row->round_wrs);
		samples[slice] = (double)(now_ns() - start) / SLICE_WRS;
	}
	rig_destroy(rig);
	return median(samples, SLICES);
}

static void measure(struct ibv_pd *pd, const char *what, const struct row *row)
{
	if (!strcmp(what, "profile"))
		profile(pd, row);
	else if (!strcmp(what, "stores"))
		mark_two_rigs(pd, row);
	else if (!strcmp(what, "ns"))
		printf("%s %s %.1f\n", what, row->name, ns_per_wr(pd, row));
	else if (!strcmp(what, "two_cores_ns"))
		printf("%s %s %.1f\n", what, row->name, two_cores_ns_per_wr(pd, row));
	else if (!strcmp(what, "heap_bytes"))
		printf("%s %s %.0f\n", what, row->name, qp_overhead_bytes(pd, row));
	else
		errx(2, "'%s' is not profile, stores, ns, two_cores_ns or heap_bytes", what);
}

int main(int argc, char **argv)
{
	struct ibv_context *context;
	struct ibv_pd *pd;

	if (argc < 4)
		errx(2, "usage: %s PROVIDER-FOLDER MEASURE ROW...", argv[0]);
	context = idle_open(argv[1]);
	pd = ibv_alloc_pd(context);
	if (!pd)
		err(1, "ibv_alloc_pd");

	for (int i = 3; i < argc; i++) {
		struct row row = row_parse(argv[i]);

		measure(pd, argv[2], &row);
	}
	return ibv_dealloc_pd(pd) || ibv_close_device(context);
}
