// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion events on demand. */
#ifndef MANA_SOFT_WAKER_H
#define MANA_SOFT_WAKER_H

#include "cq/cq.h"

extern const struct mana_cq_ops mana_waker_cq_ops;

#endif
