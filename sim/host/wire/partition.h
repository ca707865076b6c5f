// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The paths that the fault "partition" has cut. One table serves the whole fabric, so it does not
 * matter which run was given the fault. A run's entries count only while it lives.
 */
#ifndef SIM_HOST_WIRE_PARTITION_H
#define SIM_HOST_WIRE_PARTITION_H

#include "sim/host/os/config.h"
#include "sim/nic/faults.h"

#define FABRIC_MAX_PARTITIONS 64

/* Maps the table, and makes it if need be. Returns 0 or an errno. */
int partitions_open(const struct host_config *config);

/*
 * Replaces this run's partitions with those of @faults, whose times count from now. Returns 0 or an
 * errno, which is ENOSPC if the table is full. Call it without the model's lock.
 */
int partitions_set(const struct host_config *config, const struct nic_faults *faults);

/* Whether the path between two GIDs is cut now. It makes a system call only if it seems to be. */
bool partitions_separate(const struct host_config *config, const void *a, const void *b);

#endif
