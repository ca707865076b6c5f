// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the context's thread does for SRQs. */
#ifndef MANA_SOFT_SRQ_PROGRESS_H
#define MANA_SOFT_SRQ_PROGRESS_H

#include "soft/srq/shared.h"

/* Keeps the thread looking, for as long as an SRQ has a member. Needs the control lock. */
void mana_srq_progress_start(struct mana_context *ctx);
uint64_t mana_srqs_tick(struct mana_context *ctx, uint64_t now_ms);

#endif
