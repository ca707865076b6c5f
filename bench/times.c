// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times rounds, and the fence that flushes a doorbell. A busy machine only ever adds time, so the
 * fastest slice is the one that repeats.
 */
#include <immintrin.h>
#include <sys/param.h>

#include "bench/measure.h"

#define SLICES 50
#define SLICE_WRS 4096
#define SLICE_FENCES 1024

void time_rounds(struct ibv_pd *pd, const char *row)
{
	struct rig *rig = rig_create(pd, row);
	unsigned int rounds = SLICE_WRS / rig->row.round_wrs;
	uint64_t best_ns = UINT64_MAX;

	for (int slice = 0; slice < SLICES; slice++) {
		uint64_t start = now_ns(), elapsed_ns;

		run_rounds(rig, rounds);
		elapsed_ns = now_ns() - start;
		best_ns = MIN(best_ns, elapsed_ns);
	}
	print_figure("ns", row, (double)best_ns / rounds);
	rig_destroy(rig);
}

/* Like a doorbell, a non-temporal store goes through a write-combining buffer. */
void time_fence(struct ibv_pd *pd, const char *row)
{
	static _Alignas(64) long long line[8];
	uint64_t best_ns = UINT64_MAX;

	(void)pd;
	for (int slice = 0; slice < SLICES; slice++) {
		uint64_t start = now_ns(), elapsed_ns;

		for (int i = 0; i < SLICE_FENCES; i++) {
			_mm_stream_si64(line, i);
			_mm_sfence();
		}
		elapsed_ns = now_ns() - start;
		best_ns = MIN(best_ns, elapsed_ns);
	}
	print_figure("fence_ns", row, (double)best_ns / SLICE_FENCES);
}
