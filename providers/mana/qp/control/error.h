// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control side of a failure. Everything here needs the control lock. */
#ifndef MANA_QP_CONTROL_ERROR_H
#define MANA_QP_CONTROL_ERROR_H

#include "qp/data/qp.h"

/* Raises an async event about the QP; IBV_EVENT_QP_FATAL only once per connection. */
void mana_qp_raise_event(struct mana_qp *qp, enum ibv_event_type type);

/* The deferred work of mana_qp_fail_later(): logs, raises any event, and moves to ERR. */
void mana_qp_finish_failure(struct mana_deferred *work);

/* For a QP that the device has stopped: tells the kernel, and enters ERR whatever it says. */
void mana_qp_halted(struct mana_qp *qp);

/* Handles the kernel's IBV_EVENT_QP_FATAL. */
void mana_qp_fatal_event(struct mana_qp *qp);

/* Asks the kernel to move the QP to ERR, and enters ERR if DMA has then stopped. */
int mana_qp_force_error(struct mana_qp *qp);

/* Our side of ERR, with no command: sets the state and starts the flush. */
void mana_qp_enter_error(struct mana_qp *qp);

#endif
