// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the CQ rings of which an SRQ is the handler. */
#ifndef MANA_SOFT_SRQ_INTAKE_H
#define MANA_SOFT_SRQ_INTAKE_H

#include "soft/srq/shared.h"

/* The handler's operations. They take the SRQ's lock. */
int mana_srq_poll_ring(struct mana_cq_ring *ring, int count, struct ibv_wc *wc);

/* Takes in all that the ring has now. Needs the SRQ's lock. */
void mana_srq_take_in(struct mana_cq_ring *ring);

#endif
