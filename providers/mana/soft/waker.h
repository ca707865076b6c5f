// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion events on demand. */
#ifndef MANA_SOFT_WAKER_H
#define MANA_SOFT_WAKER_H

#include "cq/cq.h"

/* These need the control lock. */
void mana_waker_note_address(struct mana_cq *cq, const struct ibv_qp_attr *attr, int mask);
void mana_waker_raise_event(struct mana_cq *cq);
uint64_t mana_wakers_tick(struct mana_context *ctx, uint64_t now_ms);
int mana_waker_release(struct mana_cq *cq);

#endif
