// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states of a UD QP. All of these need the control lock. */
#ifndef MANA_SOFT_UD_STATE_H
#define MANA_SOFT_UD_STATE_H

#include "soft/ud/qp.h"

int mana_ud_attach_port(struct mana_ud_qp *ud, uint8_t number, uint16_t udp_port);
int mana_ud_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);
void mana_ud_stop(struct mana_qp *qp);
void mana_ud_reset(struct mana_ud_qp *ud);

#endif
