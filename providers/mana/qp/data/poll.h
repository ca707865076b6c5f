// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls CQs. */
#ifndef MANA_QP_DATA_POLL_H
#define MANA_QP_DATA_POLL_H

#include "cq/cq.h"

/* Goes on with a poll that holds the CQ's lock and has @taken completions so far. */
int mana_poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken);

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);

/* Polls one completion into cq->current. It leaves the feeds out, as they make system calls. */
int mana_poll_cq_in_session(struct mana_cq *cq);

#endif
