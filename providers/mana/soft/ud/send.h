// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sending on a UD QP. */
#ifndef MANA_SOFT_UD_SEND_H
#define MANA_SOFT_UD_SEND_H

#include "soft/ud/qp.h"

mana_post_fn mana_ud_post_send;

/* These need the send lock, which mana_ud_send_finish() drops. */
int mana_ud_send_check(struct mana_ud_qp *ud, const struct ibv_send_wr *wr, const char **refusal);
void mana_ud_send(struct mana_ud_qp *ud, const struct ibv_send_wr *wr);
int mana_ud_send_finish(struct mana_ud_qp *ud, int err, const char *refusal);

#endif
