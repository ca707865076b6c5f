// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An SRQ's WRs. Everything here needs the SRQ's lock, unless it says otherwise. */
#ifndef MANA_SOFT_SRQ_WR_H
#define MANA_SOFT_SRQ_WR_H

#include "soft/srq/shared.h"

/* Makes enough WRs for an SRQ of @max_wr. Needs the control lock instead. */
int mana_srq_wrs_reserve(struct mana_srq *srq, uint32_t max_wr);
void mana_srq_wrs_free(struct mana_srq *srq);

/* Does what the device would with @wr. Returns 0 or the vendor error that it would give. */
uint32_t mana_srq_wr_scatter(struct mana_srq *srq, const struct mana_srq_wr *wr, const char *data,
			     uint32_t length);

/* Whether one memcpy() to its first piece is all that a message of @length needs. */
static inline bool mana_srq_wr_is_plain(const struct mana_srq *srq, const struct mana_srq_wr *wr,
					uint32_t length)
{
	return wr->count == 1 && length <= wr->length && wr->mr_time >= srq->last_deregistration;
}

/* The SRQ must not be empty. This does not check whether the limit event is due. */
static inline struct mana_srq_wr *mana_srq_wr_pop(struct mana_srq *srq)
{
	struct mana_srq_wr *wr = STAILQ_FIRST(&srq->posted);

	STAILQ_REMOVE_HEAD(&srq->posted, link);
	srq->available--;
	return wr;
}

/* The same, with the limit event. */
struct mana_srq_wr *mana_srq_wr_take(struct mana_srq *srq);

static inline void mana_srq_wr_recycle(struct mana_srq *srq, struct mana_srq_wr *wr)
{
	STAILQ_NEXT(wr, link) = srq->free;
	srq->free = wr;
}

#endif
