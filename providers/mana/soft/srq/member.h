// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's place on an SRQ. */
#ifndef MANA_SOFT_SRQ_MEMBER_H
#define MANA_SOFT_SRQ_MEMBER_H

#include "soft/srq/shared.h"

/* Makes a new RC or UC QP a member, before it has queues. Needs the control lock. */
int mana_srq_join(struct mana_rc_qp *qp);

/* Ends an SRQ's first post: gives buffers to the members that have waited to learn their size. */
void mana_srq_open_members(struct mana_srq *srq);

#endif
