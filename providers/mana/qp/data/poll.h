// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls CQs. */
#ifndef MANA_QP_DATA_POLL_H
#define MANA_QP_DATA_POLL_H

#include "cq/cq.h"

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);

#endif
