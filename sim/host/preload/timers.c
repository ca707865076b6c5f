// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the provider's timers on the manual clock, for the contexts that have handed them over. */
#include "sim/host/preload/timers.h"

#include <string.h>
#include <sys/param.h>

#include "kernel-headers/mana_seam.h"
#include "sim/host/adapter/model.h"
#include "sim/host/adapter/worker.h"

/* Any further context keeps its timers on its own thread. */
#define MAX_CONTEXTS 16
#define NEVER UINT64_MAX

/* Under the model's lock. A free entry has no function. */
static struct timers {
	void *context;
	mana_seam_timers_fn *run;
	uint64_t taken_ns;
} taken[MAX_CONTEXTS];

__attribute__((visibility("default"))) mana_seam_take_timers_fn mana_seam_take_timers;

bool mana_seam_take_timers(void *context, mana_seam_timers_fn *run)
{
	bool took = false;

	model_lock();
	for (struct timers *entry = taken; entry < taken + MAX_CONTEXTS; entry++) {
		if (entry->context == context)
			entry->run = NULL;
		if (run && !took && !entry->run && worker_clock_is_manual()) {
			*entry = (struct timers){ context, run, worker_now_ns() };
			took = true;
		}
	}
	model_unlock();
	return took;
}

static uint64_t advance_adapter(uint64_t ns)
{
	model_lock();
	ns = worker_advance(ns);
	model_unlock();
	return ns;
}

/* Returns the nanoseconds until the next timer of any context. */
static uint64_t run_due_timers(void)
{
	struct timers entries[MAX_CONTEXTS];
	uint64_t soonest_ns = NEVER, model_ns;

	model_lock();
	memcpy(entries, taken, sizeof(entries));
	model_ns = worker_now_ns();
	model_unlock();

	for (struct timers *entry = entries; entry < entries + MAX_CONTEXTS; entry++) {
		uint64_t now_ns = model_ns - entry->taken_ns;
		uint64_t due_ns = entry->run ? entry->run(entry->context, now_ns) : NEVER;

		/* Time must move on, even for a timer that is always due. */
		if (due_ns != NEVER)
			soonest_ns = MIN(soonest_ns, MAX(due_ns, now_ns + 1) - now_ns);
	}
	return soonest_ns;
}

uint64_t timers_advance(uint64_t ns)
{
	uint64_t provider_ns = run_due_timers(), adapter_ns;

	for (;;) {
		uint64_t step_ns = MIN(ns, provider_ns);

		adapter_ns = advance_adapter(step_ns);
		if (step_ns < provider_ns || provider_ns == NEVER)
			break;
		/* A timer sees what the adapter has done so far, and may give it more to do. */
		ns -= step_ns;
		provider_ns = run_due_timers();
	}
	/* This also tells the provider the time. */
	provider_ns = run_due_timers();
	return MIN(provider_ns, adapter_ns);
}
