// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps track of whether the devices are there, and brings them back when a fault says. */
#include "presence.h"

#include "sim/host/adapter/model.h"
#include "sim/host/adapter/worker.h"
#include "sim/host/os/config.h"

static atomic_bool removed;
static atomic_uint removals;
static uint64_t return_ns;

bool devices_note_removal(void)
{
	uint64_t absence_ns = nic_faults(model_nic())->restore_after_ns;

	if (atomic_exchange(&removed, true))
		return false;
	return_ns = absence_ns ? worker_now_ns() + absence_ns : NIC_NEVER;
	removals++;
	return true;
}

void devices_restore(void)
{
	if (!removed)
		return;
	model_clear_removal_fault();
	model_restart();
	removed = false;
}

/* Nothing announces a return, so it can wait until somebody looks. */
bool devices_are_present(void)
{
	if (removed) {
		model_lock();
		if (worker_now_ns() >= return_ns)
			devices_restore();
		model_unlock();
	}
	return !removed;
}

unsigned int devices_removals(void)
{
	return removals;
}

uint32_t device_index(unsigned int device)
{
	return removals * host_device_count(host_config()) + device;
}

void devices_after_fork(void)
{
	removed = false;
}
