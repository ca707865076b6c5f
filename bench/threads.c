// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What threads cost each other: a poster beside a poller, and two that should share nothing. */
#include "bench/threads.h"

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <valgrind/valgrind.h>

#include "bench/clock.h"
#include "bench/command.h"
#include "bench/round.h"
#include "tests/idle/idle.h"

#define POLL_BATCH 16
#define SLICES 101
#define SLICE_NS (2 * NS_PER_MS)
#define POLLS_PER_CLOCK 256
#define WQE_BYTES 64

struct pipeline {
	struct rig *rig;
	atomic_bool stop;
	/* Written by the poller, and read by the poster only when the SQ seems full. */
	_Alignas(64) atomic_uint completed;
};

/* Keeps the calling thread on the @nth of the CPUs in @allowed. */
static void pin(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, allowed) && !nth--)
			CPU_SET(cpu, &one);
	if (CPU_COUNT(&one) && sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
}

static void *post_until_stopped(void *argument)
{
	struct pipeline *pipeline = argument;
	struct ibv_send_wr wr = pipeline->rig->send_wr[0], *bad;
	struct ibv_qp *qp = pipeline->rig->lanes[0].qp;
	unsigned int depth = pipeline->rig->row.depth, posted = 0;

	while (!atomic_load_explicit(&pipeline->stop, memory_order_relaxed)) {
		for (unsigned int limit = pipeline->completed + depth; posted != limit; posted++) {
			wr.wr_id = posted;
			if ((errno = ibv_post_send(qp, &wr, &bad)))
				err(1, "ibv_post_send");
		}
	}
	return NULL;
}

/* The poller is the adapter too: once it has caught up, it acknowledges all that has been rung. */
static unsigned int poll_once(struct pipeline *pipeline, unsigned int completed,
			      unsigned int *acknowledged)
{
	struct rig *rig = pipeline->rig;
	struct ibv_wc wc[POLL_BATCH];
	int count;

	if (completed == *acknowledged) {
		uint32_t rung_bytes = (idle_doorbell(IDLE_DB_SEND) >> 32) - completed * WQE_BYTES;

		*acknowledged += rung_bytes / WQE_BYTES;
		if (rung_bytes)
			idle_acknowledge(rig->lanes[0].adapter, FIRST_PSN + *acknowledged - 1,
					 *acknowledged);
	}
	count = ibv_poll_cq(rig->cq, POLL_BATCH, wc);
	if (count < 0 || (!count && completed != *acknowledged))
		errx(1, "no completion for WR %u", completed);
	for (int i = 0; i < count; i++, completed++)
		if (wc[i].status != IBV_WC_SUCCESS || wc[i].wr_id != completed)
			errx(1, "a wrong completion for WR %u", completed);
	if (count)
		atomic_store_explicit(&pipeline->completed, completed, memory_order_release);
	return completed;
}

void time_two_cores(struct ibv_pd *pd, const char *row)
{
	struct pipeline pipeline = { .rig = rig_create(pd, row) };
	unsigned int completed = 0, acknowledged = 0;
	double samples[SLICES];
	cpu_set_t allowed;
	pthread_t poster;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		err(1, "sched_getaffinity");
	idle_doorbell_page[IDLE_DB_SEND] = 0;
	pin(&allowed, 1);
	if ((errno = pthread_create(&poster, NULL, post_until_stopped, &pipeline)))
		err(1, "pthread_create");
	pin(&allowed, 0);

	for (int slice = 0; slice < SLICES; slice++) {
		uint64_t start = now_ns(), elapsed;
		unsigned int before = completed;

		do {
			for (int i = 0; i < POLLS_PER_CLOCK; i++)
				completed = poll_once(&pipeline, completed, &acknowledged);
			elapsed = now_ns() - start;
		} while (elapsed < SLICE_NS || completed == before);
		samples[slice] = (double)elapsed / (completed - before);
	}

	pipeline.stop = true;
	pthread_join(poster, NULL);
	sched_setaffinity(0, sizeof(allowed), &allowed);
	rig_destroy(pipeline.rig);
	print_figure("two_cores_ns", row, median(samples, SLICES));
}

/*
 * Runs the work of two threads, one after the other, with marks for runner/sharing.py in valgrind's
 * trace of every store. One thread does both, so that the trace needs no thread ids; in return the
 * stack is to be ignored. The rigs are neighbours in the heap, and each goes round its SQ or RQ.
 */
void mark_two_rigs(struct ibv_pd *pd, const char *row)
{
	struct rig *rigs[] = { rig_create(pd, row), rig_create(pd, row) };

	VALGRIND_PRINTF("row %s %lx %lx\n", row, (uintptr_t)idle_doorbell_page,
			(uintptr_t)__builtin_frame_address(0));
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
