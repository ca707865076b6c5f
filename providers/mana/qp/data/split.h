// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Long WRs: WRITEs and READs of more than the device's largest message. */
#ifndef MANA_QP_DATA_SPLIT_H
#define MANA_QP_DATA_SPLIT_H

#include "qp/data/qp.h"

/* Says why @draft cannot be closed with @length bytes, which are more than one message. */
enum mana_refusal mana_split_check(struct mana_qp *qp, struct mana_draft draft, uint64_t length);

/* Closes such a draft, which has passed that check and has PSNs. */
enum mana_refusal mana_split(struct mana_qp *qp, struct mana_draft draft,
			     const struct ibv_sge *sges, uint32_t length);

#endif
