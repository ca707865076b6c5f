// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs rounds whose instructions, misses, stores, fences, doorbells or CQEs are counted. */
#include <pthread.h>
#include <valgrind/callgrind.h>

#include "bench/measure.h"
#include "sim/host/control.h"

#define COUNTED_WRS 8192

void profile_verbs(struct ibv_pd *pd, const char *row)
{
	struct rig *rig = rig_create(pd, row);
	unsigned int rounds = COUNTED_WRS / rig->row.round_wrs;

	run_rounds(rig, rig->row.qps);
	start_profile();
	run_rounds(rig, rounds);
	dump_profile(row, rounds);
	rig_destroy(rig);
}

void profile_rounds(struct ibv_pd *pd, const char *row)
{
	struct rig *rig = rig_create(pd, row);
	unsigned int rounds = COUNTED_WRS / rig->row.round_wrs;

	/* The simulated cache starts out empty, so it is warmed along with the rig. */
	start_profile();
	run_rounds(rig, rig->row.qps);
	CALLGRIND_TOGGLE_COLLECT;
	run_rounds(rig, rounds);
	CALLGRIND_TOGGLE_COLLECT;
	dump_profile(row, rounds);
	rig_destroy(rig);
}

/* Gives a trapped doorbell to the idle adapter, and keeps it from the model's. */
static bool divert_doorbell(const struct mana_sim_doorbell *doorbell, void *count)
{
	idle_doorbell_page[doorbell->offset / sizeof(uint64_t)] = doorbell->value;
	++*(atomic_uint *)count;
	return false;
}

void count_traffic(struct ibv_pd *pd, const char *row)
{
	atomic_uint doorbells = 0;
	unsigned int rounds;
	struct rig *rig;

	mana_sim_observe_doorbells(divert_doorbell, &doorbells);
	rig = rig_create(pd, row);
	rounds = COUNTED_WRS / rig->row.round_wrs;
	run_rounds(rig, rig->row.qps);
	fences_executed = doorbells = rig->cqes = 0;
	run_rounds(rig, rounds);
	rig_check(rig, fences_executed || !doorbells, "doorbells were rung, but no fence was seen");
	print_figure("fences", row, (double)fences_executed / rounds);
	print_figure("doorbells", row, (double)doorbells / rounds);
	print_figure("cqes", row, (double)rig->cqes / rounds);
	rig_destroy(rig);
	mana_sim_observe_doorbells(NULL, NULL);
}

/*
 * Runs the work of two threads, one after the other, with marks for runner/sharing.py in valgrind's
 * trace of every store. One thread does both, so that the trace needs no thread ids; in return the
 * stack and the thread-local variables, which lie below pthread_self(), are to be ignored. The rigs
 * are neighbours in the heap, and each goes round its SQ and RQ.
 */
void trace_two_rigs(struct ibv_pd *pd, const char *row)
{
	struct rig *rigs[] = { rig_create(pd, row), rig_create(pd, row) };

	VALGRIND_PRINTF("row %s %lx %lx %lx\n", row, (uintptr_t)idle_doorbell_page,
			(uintptr_t)__builtin_frame_address(0), (uintptr_t)pthread_self());
	for (int i = 0; i < 2; i++) {
		/* The dynamic linker binds symbols on their first use. */
		run_rounds(rigs[i], 1);
		VALGRIND_PRINTF("thread %d\n", i + 1);
		run_rounds(rigs[i], 2 * rigs[i]->row.depth / rigs[i]->row.round_wrs);
		VALGRIND_PRINTF("thread 0\n");
	}
	VALGRIND_PRINTF("end\n");
	rig_destroy(rigs[0]);
	rig_destroy(rigs[1]);
}
