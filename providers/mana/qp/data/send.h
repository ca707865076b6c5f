// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_post_send(). */
#ifndef MANA_QP_DATA_SEND_H
#define MANA_QP_DATA_SEND_H

#include "qp/data/qp.h"

/* For an RC or UC QP. */
mana_post_fn mana_sq_post;
int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);

#endif
