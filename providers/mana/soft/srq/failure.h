// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The end of a member that has failed. Everything here needs the control lock. */
#ifndef MANA_SOFT_SRQ_FAILURE_H
#define MANA_SOFT_SRQ_FAILURE_H

#include "soft/srq/shared.h"

/* The QP is in ERR, and the device has written its last CQE. */
void mana_srq_entered_error(struct mana_rc_qp *qp);

/* The deferred work that discards what a failed member still holds, and raises Last WQE Reached. */
void mana_srq_finish_later(struct mana_deferred *work);

/* Finishes the members that have waited too long for WRs. */
void mana_srq_give_up_waiting(struct mana_srq *srq);

/* The QP has been reset or destroyed: drops its messages, and raises no event. */
void mana_srq_abandon(struct mana_srq_member *member);

#endif
