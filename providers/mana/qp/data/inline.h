// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Inline data. The device has none, so the data goes through a registered ring with a slot for each
 * record. A slot is free when its record is, and not before: a retransmission reads it again.
 */
#ifndef MANA_QP_DATA_INLINE_H
#define MANA_QP_DATA_INLINE_H

#include "qp/data/rc.h"

struct mana_inline_slot {
	char *data;
	char *next; /* Where the next piece goes. */
	size_t room;
};

int mana_inline_create(struct mana_rc_qp *qp);

/* The slot of the WR that is being posted. */
static inline struct mana_inline_slot mana_inline_slot(const struct mana_rc_qp *qp)
{
	const struct mana_sq *sq = &qp->sq;
	uint32_t offset = (sq->next.head & sq->record_mask) * sq->inline_stride;
	char *data = address_to_pointer(sq->inline_address + offset);

	return (struct mana_inline_slot){ data, data, qp->base.cap.max_inline_data };
}

/*
 * Most pieces are a few words long, and calling memcpy() would cost more than copying those. The
 * last word or vector may overlap the one before.
 */
static inline_always void copy_piece(char *to, const char *from, size_t length)
{
	if (length >= 16) {
		memcpy(to, from, 16);
		for (size_t done = 16; unlikely(done + 16 < length); done += 16)
			memcpy(to + done, from + done, 16);
		memcpy(to + length - 16, from + length - 16, 16);
	} else if (likely(length >= 8)) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else {
		while (length--)
			*to++ = *from++;
	}
}

/* Returns false if the data would then be longer than the QP allows. */
static inline_always bool mana_inline_add(struct mana_inline_slot *slot, const void *data,
					  size_t length)
{
	if (unlikely(__builtin_sub_overflow(slot->room, length, &slot->room)))
		return false;
	copy_piece(slot->next, data, length);
	slot->next += length;
	return true;
}

#endif
