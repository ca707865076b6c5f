// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's use of its CQs' relays. These need the control lock, and do nothing if it has none. */
#ifndef MANA_QP_CONTROL_RELAY_H
#define MANA_QP_CONTROL_RELAY_H

#include "qp/data/qp.h"

void mana_relays_join(struct mana_qp *qp);
void mana_relays_leave(struct mana_qp *qp);

/* The device has reset or destroyed the QP, which is muted. Copies its last CQEs. */
void mana_relays_rewind(struct mana_qp *qp);

#endif
