// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps an SRQ's WRs, and copies messages into them. */
#include <stdlib.h>

#include "hw/vendor_err.h"
#include "soft/srq/srq.h"

struct mana_srq_slab {
	struct mana_srq_slab *next;
	_Alignas(struct mana_srq_wr) char wrs[];
};

int mana_srq_wrs_add(struct mana_srq *srq, uint32_t count)
{
	size_t wr_bytes = sizeof(struct mana_srq_wr) + srq->max_sge * sizeof(struct mana_srq_piece);
	struct mana_srq_slab *slab = malloc(sizeof(*slab) + count * wr_bytes);

	if (!slab)
		return ENOMEM;
	slab->next = srq->slabs;
	srq->slabs = slab;
	srq->slab_wrs += count;

	mana_lock(&srq->lock);
	while (count--)
		mana_srq_wr_recycle(srq, (struct mana_srq_wr *)(slab->wrs + count * wr_bytes));
	mana_unlock(&srq->lock);
	return 0;
}

void mana_srq_wrs_free(struct mana_srq *srq)
{
	for (struct mana_srq_slab *slab = srq->slabs, *next; slab; slab = next) {
		next = slab->next;
		free(slab);
	}
}

/*
 * Deregistering an MR does not search the WRs, which would be quadratic. Instead, a WR that is
 * older than the last deregistration looks its keys up again. If it finds an MR that is newer than
 * itself, firmware has reused the key, and its own MR is gone.
 */
static inline_never bool mrs_are_alive(struct mana_srq *srq, const struct mana_srq_wr *wr)
{
	struct mana_mr_view view;

	for (uint32_t i = 0; i < wr->count; i++)
		if (!mana_mr_view(to_pd(srq->ibv.pd), wr->pieces[i].lkey, &view) ||
		    view.registered_at > wr->mr_time)
			return false;
	return true;
}

/* Returns 0, or the vendor error that the device would give. */
static uint32_t scatter(struct mana_srq *srq, const struct mana_srq_wr *wr, const char *data,
			uint32_t length)
{
	const struct mana_srq_piece *piece = wr->pieces;

	if (unlikely(length > wr->length))
		return MANA_ERR_RX_MSG_LEN_OVFL;
	if (!length)
		return 0;
	if (unlikely(wr->mr_time < srq->last_deregistration) && !mrs_are_alive(srq, wr))
		return MANA_ERR_RX_ATB_SGE_ADDR_RANGE;
	for (; unlikely(length > piece->length); piece++) {
		memcpy(piece->data, data, piece->length);
		data += piece->length;
		length -= piece->length;
	}
	memcpy(piece->data, data, length);
	return 0;
}

struct mana_srq_wr *mana_srq_wr_fill(struct mana_srq *srq, const struct mana_srq_message *message,
				     const char *data)
{
	struct mana_srq_wr *wr = STAILQ_FIRST(&srq->posted);

	STAILQ_REMOVE_HEAD(&srq->posted, link);
	if (unlikely(--srq->available < srq->limit)) {
		srq->limit = 0;
		mana_defer(srq->ctx, &srq->report_limit);
	}
	wr->message = *message;
	if (likely(!message->vendor_err && message->type != GDMA_CQE_RECV_WRITE_IMM))
		wr->message.vendor_err = scatter(srq, wr, data, message->length);
	return wr;
}
