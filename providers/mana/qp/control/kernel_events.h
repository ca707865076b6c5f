// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's async events. */
#ifndef MANA_QP_CONTROL_KERNEL_EVENTS_H
#define MANA_QP_CONTROL_KERNEL_EVENTS_H

#include "core/context.h"

void mana_kernel_events_read(struct mana_context *ctx);

#endif
