// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The check of UD, whose two halves let a peer learn where to send. */
#ifndef MANA_CHECK_DATAGRAM_H
#define MANA_CHECK_DATAGRAM_H

#include "tools/mana-check/loop.h"

/* Returns the number of a QP that is ready to receive, or skips the check if there is no UD. */
uint32_t datagrams_open(struct loop *loop);

/* Sends to such a QP, waits for a datagram on our own, and closes what was opened. */
void datagrams_exchange(struct loop *loop, const union ibv_gid *gid, uint32_t qp_number);

/* For when the exchange is called off. It does nothing if nothing is open. */
void datagrams_close(void);

#endif
