// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The poller's side of a failure. */
#ifndef MANA_QP_DATA_FLUSH_H
#define MANA_QP_DATA_FLUSH_H

#include "qp/data/qp.h"

void mana_qp_stop(struct mana_qp *qp);
void mana_qp_fail_later(struct mana_qp *qp, uint32_t vendor_err, bool reported);
void mana_sq_flush_later(struct mana_qp *qp);
void mana_rq_flush_later(struct mana_qp *qp);
bool mana_sq_flush(struct mana_cq_source *source, struct mana_wcs *wcs);
bool mana_rq_flush(struct mana_cq_source *source, struct mana_wcs *wcs);
bool mana_take_error(struct mana_cq *cq, struct mana_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs);

#endif
