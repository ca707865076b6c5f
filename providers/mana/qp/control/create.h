// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates QPs. */
#ifndef MANA_QP_CONTROL_CREATE_H
#define MANA_QP_CONTROL_CREATE_H

#include "qp/data/qp.h"

/* Makes what every kind of QP has. mana_qp_free() also undoes a creation that failed halfway. */
struct mana_qp *mana_qp_alloc(struct mana_context *ctx, const struct ibv_qp_init_attr_ex *attr);
void mana_qp_free(struct mana_qp *qp);

/* Makes an RC or UC QP of it. Needs the control lock. */
int mana_qp_create_connected(struct mana_qp *qp, uint64_t send_ops);

#endif
