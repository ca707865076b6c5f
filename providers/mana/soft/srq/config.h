// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The SRQ's limits, and what the environment may set. */
#ifndef MANA_SOFT_SRQ_CONFIG_H
#define MANA_SOFT_SRQ_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

#define MANA_MAX_SRQ_WR 65536

struct mana_srq_config {
	uint32_t depth;
	uint32_t min_bytes;
	uint32_t max_bytes;
};

/* Returns false, having told stderr why, if a variable has a bad value. */
bool mana_srq_config_read(struct mana_srq_config *config);

#endif
