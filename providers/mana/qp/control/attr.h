// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's attributes. */
#ifndef MANA_QP_CONTROL_ATTR_H
#define MANA_QP_CONTROL_ATTR_H

#include "qp/data/qp.h"

const char *mana_qp_attr_problem(struct mana_qp *qp, enum ibv_qp_state from, enum ibv_qp_state to,
				 const struct ibv_qp_attr *attr, int mask);
int mana_qp_refuse_modify(struct mana_qp *qp, int err, enum ibv_qp_state from, enum ibv_qp_state to,
			  int mask, const char *why);
void mana_qp_attr_merge(struct ibv_qp_attr *kept, const struct ibv_qp_attr *attr, int mask);
int mana_qp_kernel_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);

#endif
