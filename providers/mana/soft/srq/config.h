// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The SRQ's limits, and what the environment may set. */
#ifndef MANA_SOFT_SRQ_CONFIG_H
#define MANA_SOFT_SRQ_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

#define MANA_MAX_SRQ_WR 65536
/* The most private receives that a QP has. They fill the smallest ring. */
#define MANA_SRQ_MAX_DEPTH 128

struct mana_srq_config {
	uint32_t depth;
	bool depth_is_fixed; /* The user has set it, so every QP gets just that. */
	uint32_t min_bytes;
	uint32_t max_bytes;
};

/* Returns false, having told stderr why, if a variable has a bad value. */
bool mana_srq_config_read(struct mana_srq_config *config);

#endif
