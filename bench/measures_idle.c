// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is measured on the idle adapter, where the provider is all that runs. */
#include "bench/clock.h"
#include "bench/command.h"
#include "bench/marker.h"
#include "bench/memory.h"
#include "bench/round.h"
#include "bench/threads.h"
#include "bench/ud.h"

/* Four laps of the CQ, so that the count includes the doorbell that returns poll credit. */
#define COUNTED_WRS 16384
#define SLICES 100
#define SLICE_WRS 4096

static void profile_rounds(struct ibv_pd *pd, const char *name)
{
	struct rig *rig = rig_create(pd, name);
	unsigned int rounds = COUNTED_WRS / rig->row.round_wrs;

	/* The simulated cache starts out empty, so it is warmed along with the rig. */
	profile_begin();
	run_rounds(rig, rig->row.qps);
	profile_begin();
	run_rounds(rig, rounds);
	profile_end(name, rounds * rig->row.round_wrs);
	rig_destroy(rig);
}

/* A busy machine only ever adds time, so the fastest slice is the one that repeats. */
static void time_rounds(struct ibv_pd *pd, const char *name)
{
	struct rig *rig = rig_create(pd, name);
	unsigned int rounds = SLICE_WRS / rig->row.round_wrs;
	uint64_t best_ns = UINT64_MAX;

	for (int slice = 0; slice < SLICES; slice++) {
		uint64_t start = now_ns(), elapsed_ns;

		run_rounds(rig, rounds);
		elapsed_ns = now_ns() - start;
		if (elapsed_ns < best_ns)
			best_ns = elapsed_ns;
	}
	print_figure("ns", name, (double)best_ns / (rounds * rig->row.round_wrs));
	rig_destroy(rig);
}

const struct measure measures[] = {
	{ "profile", profile_rounds },
	{ "ns", time_rounds },
	{ "two_cores_ns", time_two_cores },
	{ "stores", mark_two_rigs },
	{ "heap_bytes", measure_qp_heap },
	{ "cq_bytes", measure_cq_rings },
	{ "datagram_ns", time_datagrams },
	{ "datagram_profile", profile_datagrams },
	{},
};
