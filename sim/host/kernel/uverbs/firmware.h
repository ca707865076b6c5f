// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that the driver would send to firmware: counting them, and refusing some. */
#ifndef SIM_HOST_UVERBS_FIRMWARE_H
#define SIM_HOST_UVERBS_FIRMWARE_H

#include <stdint.h>

#include "sim/nic/faults.h"

/* Sends one command. Returns EPROTO if a fault has firmware refuse it. */
int firmware_accepts(enum nic_command command);

/* Sends commands that no fault refuses. */
void firmware_count(uint64_t commands);

/* Tells firmware the pages of a ring or an MR, which span @bytes. */
void firmware_add_region(uint64_t bytes);

#endif
