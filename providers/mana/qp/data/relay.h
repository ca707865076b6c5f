// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the narrow ring of a CQ's relay (cq/relay.h). */
#ifndef MANA_QP_DATA_RELAY_H
#define MANA_QP_DATA_RELAY_H

#include "cq/relay.h"
#include "qp/data/recv.h"
#include "qp/data/shortcut.h"

/*
 * Empties the narrow ring, and releases the receives that waited for the room. To keep out a reset,
 * it needs the control lock, or a lock of the relay's QP or of one of that QP's CQs.
 */
void mana_relay_run(struct mana_cq_relay *relay);

/*
 * The shortcut for the CQ's only CQE, which needs no copy. Returns false, having changed nothing,
 * for any other. Needs the locks of the CQ and the relay.
 */
static inline_always bool mana_relay_take(struct mana_cq *cq, struct mana_cq_relay *relay,
					  struct ibv_wc *wc)
{
	struct mana_cq_ring *narrow = &relay->narrow;
	struct gdma_cqe *cqe = load_relaxed(&narrow->next);
	struct mana_qp *qp = mana_shortcut_qp(cq, narrow, cqe, load_acquire(&cqe->info));

	if (!qp || qp != relay->qp || mana_cq_relay_is_lapped(relay) ||
	    !mana_cq_ring_is_empty(&cq->first) ||
	    mana_cq_ring_is_new(narrow, load_relaxed(&cqe[1].info)) ||
	    !mana_shortcut_take(cq, narrow, qp, cqe, wc))
		return false;
	mana_cq_relay_note_read(relay, cqe);
	if (relay->holds_back && (wc->opcode & IBV_WC_RECV))
		mana_rq_release(relay);
	return true;
}

#endif
