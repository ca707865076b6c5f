// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states of RC and UC QPs. Everything here needs the control lock. */
#ifndef MANA_QP_CONTROL_STATE_H
#define MANA_QP_CONTROL_STATE_H

#include "qp/data/qp.h"

void mana_qp_rewind(struct mana_qp *qp);
void mana_qp_mute(struct mana_qp *qp);
void mana_qp_unmute(struct mana_qp *qp);
void mana_qp_set_in_table(struct mana_qp *qp, struct mana_qp *entry);
void mana_qp_discard(struct mana_qp *qp, bool for_good);
int mana_qp_modify_connected(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);
enum ibv_qp_state mana_qp_query_connected(struct mana_qp *qp);

#endif
