// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control side of a failure. Everything here needs the control lock. */
#ifndef MANA_QP_CONTROL_ERROR_H
#define MANA_QP_CONTROL_ERROR_H

#include "qp/data/qp.h"

void mana_qp_raise_event(struct mana_qp *qp, enum ibv_event_type type);
void mana_qp_finish_failure(struct mana_deferred *work);
void mana_qp_halted(struct mana_qp *qp);
void mana_qp_fatal_event(struct mana_qp *qp);
int mana_qp_force_error(struct mana_qp *qp);
void mana_qp_enter_error(struct mana_qp *qp);

#endif
