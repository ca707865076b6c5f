// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Inline data. The device has none, so the data goes through a registered ring with a slot for each
 * record. A slot is free when its record is, and not before: a retransmission reads it again.
 */
#include "qp/data/inline.h"

int mana_inline_create(struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;

	if (!qp->cap.max_inline_data)
		return 0;
	sq->inline_stride = roundup(qp->cap.max_inline_data, CACHE_LINE_BYTES);
	return mana_buf_alloc_registered(&sq->inline_buf, (sq->record_mask + 1) * sq->inline_stride,
					 MANADV_RES_TYPE_INLINE, to_pd(qp->verbs.ibv.pd), 0);
}

/* Copies the data of the next WR, and describes the copy in @sge. Fails if it is too long. */
bool mana_inline_stage(struct mana_qp *qp, const struct ibv_data_buf *pieces, size_t count,
		       struct ibv_sge *sge)
{
	struct mana_sq *sq = &qp->sq;
	size_t offset = (sq->next.head & sq->record_mask) * sq->inline_stride;
	uint32_t length = 0;

	for (size_t i = 0; i < count; i++) {
		if (pieces[i].length > qp->cap.max_inline_data - length)
			return false;
		if (pieces[i].length)
			memcpy(sq->inline_buf.data + offset + length, pieces[i].addr,
			       pieces[i].length);
		length += pieces[i].length;
	}
	*sge = (struct ibv_sge){ (uintptr_t)sq->inline_buf.data + offset, length,
				 length ? sq->inline_buf.mr->lkey : 0 };
	return true;
}
