// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes the registered ring that a QP's inline data goes through. */
#include "qp/data/inline.h"

int mana_inline_create(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	int err;

	if (!qp->base.cap.max_inline_data)
		return 0;
	sq->inline_stride = roundup(qp->base.cap.max_inline_data, CACHE_LINE_BYTES);
	err = mana_pool_take(to_pd(qp->base.ibv.pd),
			     (size_t)(sq->record_mask + 1) * sq->inline_stride,
			     MANADV_RES_TYPE_INLINE, &sq->inline_ring);
	if (err)
		return err;
	sq->inline_address = (uintptr_t)sq->inline_ring.data;
	sq->inline_lkey = sq->inline_ring.lkey;
	return 0;
}
