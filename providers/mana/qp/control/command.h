// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's commands that create and destroy a QP. */
#ifndef MANA_QP_CONTROL_COMMAND_H
#define MANA_QP_CONTROL_COMMAND_H

#include "qp/data/qp.h"

int mana_qp_kernel_create(struct mana_qp *qp, struct ibv_qp_cap cap,
			  const struct ibv_rwq_ind_table *table, struct uverbs_span driver_req,
			  struct uverbs_span driver_resp);
int mana_qp_kernel_destroy(struct mana_qp *qp);

#endif
