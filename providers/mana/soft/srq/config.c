// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the MANA_SRQ_* environment variables. */
#include <stdio.h>

#include "soft/srq/srq.h"

bool mana_srq_config_read(struct mana_srq_config *config)
{
	*config = (struct mana_srq_config){ .max_bytes = GDMA_MAX_MESSAGE_BYTES };
	if (!mana_config_number("MANA_SRQ_DEPTH", &config->fixed_depth, 1, MANA_MAX_SRQ_WR) ||
	    !mana_config_number("MANA_SRQ_MIN_BYTES", &config->min_bytes, 1,
				GDMA_MAX_MESSAGE_BYTES) ||
	    !mana_config_number("MANA_SRQ_MAX_BYTES", &config->max_bytes, 1,
				GDMA_MAX_MESSAGE_BYTES))
		return false;
	if (config->min_bytes > config->max_bytes) {
		fprintf(stderr, "libmana: MANA_SRQ_MIN_BYTES=%u is above MANA_SRQ_MAX_BYTES=%u\n",
			config->min_bytes, config->max_bytes);
		return false;
	}
	config->padded_bytes = config->min_bytes ?: MIN(config->max_bytes, 8 << 10);
	return true;
}
