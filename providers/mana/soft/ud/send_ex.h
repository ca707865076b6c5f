// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ibv_wr_*() calls of a UD QP. */
#ifndef MANA_SOFT_UD_SEND_EX_H
#define MANA_SOFT_UD_SEND_EX_H

#include "soft/ud/qp.h"

#define MANA_UD_SEND_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)

int mana_ud_offer_ex(struct mana_ud_qp *ud);
void mana_ud_batch_free(struct mana_ud_batch *batch);

#endif
