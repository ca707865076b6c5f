// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counts firmware commands as Linux 7.3's mana_ib sends them. */
#include "firmware.h"

#include <errno.h>

#include "sim/host/adapter/model.h"

/* The worst case: the driver uses larger pages where memory is contiguous. */
#define REGION_PAGE_BYTES 4096

/* How many page addresses fit in CREATE_DMA_REGION, and in each DMA_REGION_ADD_PAGES. */
enum {
	PAGES_IN_CREATE = 504,
	PAGES_IN_ADD = 505,
};

void firmware_count(uint64_t commands)
{
	model_counters()->firmware_commands += commands;
}

int firmware_accepts(enum nic_command command)
{
	firmware_count(1);
	return nic_refuses(model_nic(), command) ? EPROTO : 0;
}

void firmware_add_region(uint64_t bytes)
{
	uint64_t pages = bytes / REGION_PAGE_BYTES;

	firmware_count(1);
	if (pages > PAGES_IN_CREATE)
		firmware_count((pages - PAGES_IN_CREATE + PAGES_IN_ADD - 1) / PAGES_IN_ADD);
}
