// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ibv_wr_*() calls. */
#ifndef MANA_QP_DATA_SEND_EX_H
#define MANA_QP_DATA_SEND_EX_H

#include "qp/data/qp.h"

uint64_t mana_send_ops(enum ibv_qp_type type, bool extended);
void mana_qp_offer_ex(struct mana_qp *qp);

#endif
