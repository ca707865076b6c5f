// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's rings. */
#ifndef MANA_QP_CONTROL_RINGS_H
#define MANA_QP_CONTROL_RINGS_H

#include "qp/data/qp.h"

int mana_qp_make_queues(struct mana_qp *qp, struct ibv_qp_cap cap, bool extended);

#endif
