// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Room for the WQEs of long WRs.
 *
 * The device's rings hold a WQE for each WR, and a long WR takes up to 64. So from a long WR's post
 * until the last one has retired, its QP is *staged*: the encoder writes to larger rings in plain
 * memory, and WQEs are copied to the same positions of the device's rings as those have room.
 * That is usually at once. Otherwise the poll that frees the room does it.
 */
#ifndef MANA_QP_DATA_STAGE_H
#define MANA_QP_DATA_STAGE_H

#include "qp/data/rc.h"

static inline bool mana_qp_is_staged(struct mana_rc_qp *qp)
{
	return load_acquire(&qp->base.slow_path) & MANA_QP_STAGED;
}

/* These need the SQ's lock. Call the first for each long WR; it fails for want of memory. */
bool mana_stage_begin(struct mana_rc_qp *qp);
void mana_stage_post(struct mana_rc_qp *qp);
void mana_stage_end(struct mana_rc_qp *qp);

/*
 * These need the send CQ's lock.
 *
 * mana_stage_refill() frees the WQEs that acked_psn covers, and fills their room. Call it only when
 * the records that acked_psn covers have all been retired.
 */
void mana_stage_refill(struct mana_rc_qp *qp);

/* The device cannot acknowledge what it has not been given. Returns what to arm for @psn. */
uint32_t mana_stage_limit_arm(struct mana_rc_qp *qp, uint32_t acked_psn, uint32_t psn);

/* Finds the last PSN of the outstanding WQE at @position, which a UC CQE has named. */
bool mana_stage_find_psn(struct mana_rc_qp *qp, uint32_t position, uint32_t *psn);

#endif
