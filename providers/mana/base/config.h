// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The provider's own limits, and what the environment may set. libmana(7) lists both. */
#ifndef MANA_CONFIG_H
#define MANA_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

#define MANA_MAX_INLINE_BYTES 256
#define MANA_MAX_LONG_BYTES (UINT32_C(1) << 30) /* A WRITE or READ that is split. */
/* The kernel's max_cqe limits one ring, and a CQ may have many rings. */
#define MANA_MAX_CQE (1 << 20)

enum mana_format {
	MANA_FORMAT_AUTO,
	MANA_FORMAT_LEGACY,
	MANA_FORMAT_EXTENDED,
};

struct mana_config {
	enum mana_format format;
	uint32_t max_message_bytes; /* MANA_MAX_MESSAGE, or 0. */
	uint32_t cq_spare;
};

/* Returns false, having told stderr why, if a variable has a bad value. */
bool mana_config_read(struct mana_config *config);

/* The same for one variable. If that is not set, the result stays as it is. */
bool mana_config_number(const char *name, uint32_t *number, uint32_t min, uint32_t max);
bool mana_config_switch(const char *name, bool *on);

#endif
