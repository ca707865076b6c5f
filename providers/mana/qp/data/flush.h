// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The poller's side of a failure. */
#ifndef MANA_QP_DATA_FLUSH_H
#define MANA_QP_DATA_FLUSH_H

#include "hw/vendor_err.h"
#include "qp/data/rc.h"

/* Whether a CQE that names @queue is about the QP's own requests. */
static inline bool mana_qp_is_send_side(const struct mana_rc_qp *qp, uint32_t queue)
{
	const struct mana_sq *sq = &qp->sq;

	return queue == (GDMA_CQE_IS_SEND | sq->ring.id) ||
	       queue == (GDMA_CQE_IS_SEND | sq->mmq.id) || queue == sq->read_ring.id;
}

/* The vendor error of an error CQE, which is never 0. */
static inline uint32_t mana_cqe_error(const struct gdma_cqe *cqe)
{
	uint32_t vendor_err = gdma_cqe_vendor_err(cqe);

	return vendor_err ? vendor_err : MANA_ERR_SW_NO_CODE;
}

/* A peer's bad request is no fault of a receive that happens to be waiting. */
static inline bool mana_is_peers_fault(uint32_t vendor_err)
{
	enum ibv_wc_status status = mana_vendor_err_status(vendor_err);

	return status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR;
}

void mana_qp_stop(struct mana_rc_qp *qp);
void mana_qp_fail_later(struct mana_rc_qp *qp, uint32_t vendor_err, bool reported);
void mana_sq_flush_later(struct mana_rc_qp *qp);
void mana_rq_flush_later(struct mana_rc_qp *qp);
bool mana_sq_flush(struct mana_cq_source *source, struct mana_wcs *wcs);
bool mana_rq_flush(struct mana_cq_source *source, struct mana_wcs *wcs);
bool mana_take_error(struct mana_cq_ring *ring, struct mana_rc_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs);

#endif
