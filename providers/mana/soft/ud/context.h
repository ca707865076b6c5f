// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the UD QPs of a context share. */
#ifndef MANA_SOFT_UD_CONTEXT_H
#define MANA_SOFT_UD_CONTEXT_H

#include "soft/ud/watcher.h"

struct mana_ud_context {
	bool enabled;
	struct mana_ud_watcher watcher;
};

#endif
