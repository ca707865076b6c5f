// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Members' RNR timers. Everything here needs the control lock. */
#ifndef MANA_SOFT_SRQ_RNR_H
#define MANA_SOFT_SRQ_RNR_H

#include "soft/srq/shared.h"

/* Changes the timer in attributes that are on their way to the kernel. */
void mana_srq_rnr_adjust(struct mana_srq_member *member, struct ibv_qp_attr *attr);

/* The deferred work that shortens a member's timer, once the SRQ has WRs for it again. */
void mana_srq_rnr_shorten(struct mana_deferred *work);

/* For an SRQ that has been empty for a while. Returns whether there may be more to do. */
bool mana_srq_rnr_restore(struct mana_srq *srq);

#endif
