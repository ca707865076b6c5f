// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts receives. */
#ifndef MANA_QP_DATA_RECV_H
#define MANA_QP_DATA_RECV_H

#include "qp/data/qp.h"

mana_post_recv_fn mana_rq_post;
void mana_rq_ring(struct mana_qp *qp);
int mana_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
