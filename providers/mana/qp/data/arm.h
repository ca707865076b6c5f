// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms CQs. */
#ifndef MANA_QP_DATA_ARM_H
#define MANA_QP_DATA_ARM_H

#include "cq/cq.h"

int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only);

#endif
