// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_start_poll() and its kin. */
#ifndef MANA_QP_DATA_POLL_EX_H
#define MANA_QP_DATA_POLL_EX_H

#include "cq/cq.h"

void mana_cq_offer_ex(struct mana_cq *cq);

#endif
