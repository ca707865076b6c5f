// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Inline data. */
#ifndef MANA_QP_DATA_INLINE_H
#define MANA_QP_DATA_INLINE_H

#include "qp/data/qp.h"

int mana_inline_create(struct mana_qp *qp);
bool mana_inline_stage(struct mana_qp *qp, const struct ibv_data_buf *pieces, size_t count,
		       struct ibv_sge *sge);

#endif
