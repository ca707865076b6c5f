// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts receives. */
#ifndef MANA_QP_DATA_RECV_H
#define MANA_QP_DATA_RECV_H

#include "qp/data/qp.h"

mana_post_recv_fn mana_rq_post;
mana_post_recv_fn mana_rq_post_relayed;

/* Tells the device of the receives that it has not heard of. Needs the RQ's lock. */
void mana_rq_ring(struct mana_qp *qp);

/* Tells it of as many as a narrow ring has room for. Needs the lock of a relay that holds back. */
void mana_rq_release(struct mana_cq_relay *relay);

int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
