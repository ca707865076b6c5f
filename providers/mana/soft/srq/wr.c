// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keeps an SRQ's WRs, and copies messages into them. */
#include "soft/srq/wr.h"

#include <stdlib.h>

#include "hw/vendor_err.h"

struct mana_srq_slab {
	struct mana_srq_slab *next;
	_Alignas(struct mana_srq_wr) char wrs[];
};

/*
 * A WR that is handed over keeps its memory until it is polled. So we allocate twice max_wr, which
 * lets a program refill the SRQ before it polls.
 */
int mana_srq_wrs_reserve(struct mana_srq *srq, uint32_t max_wr)
{
	size_t wr_bytes = sizeof(struct mana_srq_wr) + srq->max_sge * sizeof(struct mana_srq_piece);
	struct mana_srq_slab *slab;
	uint32_t count;

	if (2 * max_wr <= srq->slab_wrs)
		return 0;
	count = 2 * max_wr - srq->slab_wrs;
	slab = malloc(sizeof(*slab) + count * wr_bytes);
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

struct mana_srq_wr *mana_srq_wr_take(struct mana_srq *srq)
{
	if (srq->available <= srq->limit) {
		srq->limit = 0;
		mana_defer(srq->ctx, &srq->report_limit);
	}
	return mana_srq_wr_pop(srq);
}

/*
 * Deregistering an MR does not search the WRs, which would be quadratic. Instead, a WR that is
 * older than the last deregistration looks its keys up again. If it finds an MR that is newer than
 * itself, firmware has reused the key, and its own MR is gone.
 */
static bool mrs_are_alive(struct mana_srq *srq, const struct mana_srq_wr *wr)
{
	struct mana_mr_view view;

	if (wr->mr_time >= srq->last_deregistration)
		return true;
	for (uint32_t i = 0; i < wr->count; i++)
		if (!mana_mr_view(to_pd(srq->ibv.pd), wr->pieces[i].lkey, &view) ||
		    view.registered_at > wr->mr_time)
			return false;
	return true;
}

uint32_t mana_srq_wr_scatter(struct mana_srq *srq, const struct mana_srq_wr *wr, const char *data,
			     uint32_t length)
{
	const struct mana_srq_piece *piece = wr->pieces;

	if (length > wr->length)
		return MANA_ERR_RX_MSG_LEN_OVFL;
	if (!length)
		return 0;
	if (!wr->count || !mrs_are_alive(srq, wr))
		return MANA_ERR_RX_ATB_SGE_ADDR_RANGE;
	for (; length > piece->length; piece++) {
		memcpy(piece->data, data, piece->length);
		data += piece->length;
		length -= piece->length;
	}
	memcpy(piece->data, data, length);
	return 0;
}
