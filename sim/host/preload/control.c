// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The controls that tests have over the model in their own process. */
#include "sim/host/control.h"

#include <stdlib.h>
#include <string.h>

#include "sim/host/adapter/doorbell.h"
#include "sim/host/adapter/model.h"
#include "sim/host/adapter/worker.h"
#include "sim/host/kernel/memlock.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/log.h"
#include "sim/host/preload/timers.h"
#include "sim/host/wire/partition.h"

struct mana_sim_machine mana_sim_machine(void)
{
	static const char *const kernels[] = { "6.12", "6.17", "7.3", "next" };
	const struct host_config *config = host_config();
	struct nic_faults faults = { 0 };

	/* mana-sim has checked both. */
	nic_faults_parse(&faults, host_profile_faults(config), NULL, 0);
	nic_faults_parse(&faults, config->faults, NULL, 0);
	return (struct mana_sim_machine){
		.kernel = kernels[config->kernel],
		.extended_wqes =
			config->kernel == HOST_KERNEL_NEXT && !faults.on[NIC_NO_EXTENDED_WQES],
		.windows = config->kernel >= HOST_KERNEL_7_3 && !faults.on[NIC_NO_WINDOWS],
		.large_cqs = !faults.max_cqe,
	};
}

uint64_t mana_sim_counter(const char *name)
{
	struct counters counters;

	model_lock();
	counters = *model_counters();
	model_unlock();

	for (enum nic_stat stat = 0; stat < NIC_STAT_COUNT; stat++)
		if (!strcmp(name, nic_stat_name(stat)))
			return counters.nic.count[stat];
#define RETURN_IF_NAMED(counter)                                                                   \
	if (!strcmp(name, #counter))                                                               \
		return counters.counter;
	HOST_COUNTER_LIST(RETURN_IF_NAMED)
	log_line("there is no counter '%s'", name);
	abort();
}

const char *mana_sim_last_driver_error(void)
{
	const char *name;

	model_lock();
	name = model_last_driver_error();
	model_unlock();
	return name;
}

unsigned int mana_sim_live_objects(enum mana_sim_object kind)
{
	unsigned int count = 0;

	model_lock();
	for (enum mana_sim_object each = 0; each < MANA_SIM_ANY_OBJECT; each++)
		if (kind == each || kind == MANA_SIM_ANY_OBJECT)
			count += each == MANA_SIM_DOORBELL_PAGE ? doorbell_pages_mapped() :
								  uverbs_live_objects(each);
	model_unlock();
	return count;
}

/* A mistake in @spec is left for model_set_faults() to report. */
static int set_partitions(const char *spec)
{
	struct nic_faults faults = { 0 };
	char mistake[256];
	int error;

	if (!host_config() || !nic_faults_parse(&faults, spec, mistake, sizeof(mistake)))
		return 0;
	error = partitions_set(host_config(), &faults);
	return error ? log_failure(error, "faults: cannot set the partitions") : 0;
}

int mana_sim_set_faults(const char *spec, uint64_t seed)
{
	int error = set_partitions(spec);

	if (error)
		return error;
	model_lock();
	error = model_set_faults(spec, seed);
	worker_progress(true);
	model_unlock();
	return error;
}

void mana_sim_set_memlock(uint64_t bytes)
{
	memlock_replace(bytes);
}

void mana_sim_restore_memlock(void)
{
	memlock_restore();
}

bool mana_sim_fail_command(unsigned int nth, int error)
{
	bool was_waiting;

	model_lock();
	was_waiting = uverbs_fail_command(nth, error);
	model_unlock();
	return was_waiting;
}

void mana_sim_remove_device(void)
{
	model_lock();
	nic_remove(model_nic());
	model_catch_up();
	model_unlock();
}

void mana_sim_restore_device(void)
{
	model_lock();
	devices_restore();
	model_unlock();
}

void mana_sim_observe_doorbells(mana_sim_observer *observer, void *context)
{
	model_lock();
	doorbell_observe(observer, context);
	model_unlock();
}

void mana_sim_set_pace(enum mana_sim_pace pace)
{
	bool restart;

	model_lock();
	restart = pace != MANA_SIM_REAL_TIME && !uverbs_live_objects(MANA_SIM_CONTEXT) &&
		  devices_are_present();
	worker_set_pace(pace, restart);
	if (restart)
		model_restart();
	model_unlock();
}

uint64_t mana_sim_advance(uint64_t ns)
{
	return timers_advance(ns);
}
