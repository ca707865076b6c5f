// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A process's counters. Each keeps them in a file of the run's folder, where mana-sim adds them up
 * however the process ended.
 */
#ifndef SIM_HOST_ADAPTER_COUNTERS_H
#define SIM_HOST_ADAPTER_COUNTERS_H

#include "sim/nic/stats.h"

#define COUNTERS_FILE_PREFIX "counters-"

/* Those that the adapter does not keep, by their names in --stats. */
#define HOST_COUNTER_LIST(X)                                                                       \
	X(trapped_doorbells)                                                                       \
	X(commands)                                                                                \
	X(firmware_commands)                                                                       \
	X(pinned_bytes)                                                                            \
	X(peak_pinned_bytes)

#define HOST_COUNTER_MEMBER(name) uint64_t name;
struct counters {
	struct nic_stats nic;
	HOST_COUNTER_LIST(HOST_COUNTER_MEMBER)
};

#endif
