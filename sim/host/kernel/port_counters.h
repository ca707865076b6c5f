// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver's hw_counters. Firmware counts for the whole adapter, so every port shows the same:
 * here, the sum over the processes, living or not, of this host's runs.
 */
#ifndef SIM_HOST_KERNEL_PORT_COUNTERS_H
#define SIM_HOST_KERNEL_PORT_COUNTERS_H

#include "sim/host/os/config.h"
#include "sim/nic/stats.h"

static inline bool device_has_counters(const struct host_config *config, unsigned int device)
{
	return device == HOST_DEVICE_RDMA && config->kernel >= HOST_KERNEL_6_17;
}

void port_counters_read(uint64_t values[NIC_PORT_COUNTERS]);

/* Brings the files in this run's sysfs up to date. Any process of the run may, at any time. */
void port_counters_refresh(void);

#endif
