// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sending on a UD QP. */
#ifndef MANA_SOFT_UD_SEND_H
#define MANA_SOFT_UD_SEND_H

#include "soft/ud/qp.h"

int mana_ud_post_send(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);

/* These need the send lock, which mana_ud_send_finish() drops. */
enum mana_refusal mana_ud_send_check(struct mana_ud_qp *ud, const struct ibv_send_wr *wr);
void mana_ud_send(struct mana_ud_qp *ud, const struct ibv_send_wr *wr);
int mana_ud_send_finish(struct mana_ud_qp *ud, enum mana_refusal refusal);

#endif
