// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's counters for a port, which often tell why a check failed. */
#ifndef MANA_CHECK_COUNTERS_H
#define MANA_CHECK_COUNTERS_H

#include "tools/mana-check/device.h"

struct counters {
	char folder[IBV_SYSFS_PATH_MAX + 32];
	unsigned int count;
	struct counter {
		char name[64];
		uint64_t value;
	} each[64];
};

/*
 * The worker does the reading, since the kernel asks firmware and may hang. What cannot be read is
 * left out.
 */
void counters_read(struct counters *counters, const struct device *device, const struct port *port,
		   double timeout_s);
/* Keeps those that have risen since they were read, each with its rise. */
void counters_keep_risen(struct counters *counters, double timeout_s);

#endif
