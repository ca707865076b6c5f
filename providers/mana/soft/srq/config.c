// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the MANA_SRQ_* environment variables. */
#include "soft/srq/config.h"

#include <stdio.h>

#include "base/config.h"
#include "hw/gdma.h"

bool mana_srq_config_read(struct mana_srq_config *config)
{
	uint32_t min_bytes = 0, max_bytes = 0;

	config->depth = 0;
	if (!mana_config_number("MANA_SRQ_DEPTH", &config->depth, 1, MANA_SRQ_MAX_DEPTH) ||
	    !mana_config_number("MANA_SRQ_MIN_BYTES", &min_bytes, 1, GDMA_MAX_MESSAGE_BYTES) ||
	    !mana_config_number("MANA_SRQ_MAX_BYTES", &max_bytes, 1, GDMA_MAX_MESSAGE_BYTES))
		return false;

	config->depth_is_fixed = config->depth;
	if (!config->depth)
		config->depth = MANA_SRQ_MAX_DEPTH;
	/* A default yields to the bound that the user did set. */
	config->max_bytes = max_bytes ? max_bytes : GDMA_MAX_MESSAGE_BYTES;
	config->min_bytes = min_bytes ? min_bytes : MIN(config->max_bytes, 8 << 10);
	if (config->min_bytes > config->max_bytes) {
		fprintf(stderr, "libmana: MANA_SRQ_MIN_BYTES=%u is above MANA_SRQ_MAX_BYTES=%u\n",
			min_bytes, max_bytes);
		return false;
	}
	return true;
}
