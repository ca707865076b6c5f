// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts sends. All but the verb need the SQ's lock, which mana_sq_finish() drops. */
#ifndef MANA_QP_DATA_SEND_H
#define MANA_QP_DATA_SEND_H

#include "qp/data/qp.h"

void mana_sq_set_format(struct mana_sq *sq, uint32_t wqe_bytes);
void mana_sq_set_mtu(struct mana_sq *sq, enum ibv_mtu mtu);
int mana_sq_append(struct mana_qp *qp, const struct ibv_send_wr *wr);
int mana_sq_append_inline(struct mana_qp *qp, const struct ibv_send_wr *wr,
			  const struct ibv_data_buf *pieces, size_t count);
void mana_sq_ring(struct mana_qp *qp);
int mana_sq_finish(struct mana_qp *qp, int err);
int mana_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);

#endif
