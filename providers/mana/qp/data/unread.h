// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Work on CQEs that are still in a ring. Everything here needs the CQ's lock. */
#ifndef MANA_QP_DATA_UNREAD_H
#define MANA_QP_DATA_UNREAD_H

#include "qp/data/qp.h"

/* Arms the PSN again for each QP that has a new ACK CQE in @ring. */
void mana_unread_index(struct mana_cq_ring *ring);

/* Removes the CQEs of a QP that the device has reset or destroyed. Needs the control lock too. */
void mana_unread_remove(struct mana_qp *qp, struct mana_cq_ring *ring);

#endif
