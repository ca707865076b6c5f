// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Inline data. The device has none, so the data goes through a registered ring with a slot for each
 * record. A slot is free when its record is, and not before: a retransmission reads it again.
 */
#ifndef MANA_QP_DATA_INLINE_H
#define MANA_QP_DATA_INLINE_H

#include "qp/data/qp.h"

struct mana_inline_slot {
	char *data;
	size_t length; /* So far. */
};

int mana_inline_create(struct mana_qp *qp);

/* The slot of the WR that is being posted. */
static inline struct mana_inline_slot mana_inline_slot(const struct mana_sq *sq)
{
	uint32_t offset = (sq->next.head & sq->record_mask) * sq->inline_stride;

	return (struct mana_inline_slot){ address_to_pointer(sq->inline_address + offset), 0 };
}

/* Most pieces are a few words long, and calling memcpy() would cost more than copying those. */
static inline_always void copy_piece(char *to, const char *from, size_t length)
{
	if (length >= 16) {
		memcpy(to, from, 16);
		for (size_t end = length; end > 16; end -= 16)
			memcpy(to + end - 16, from + end - 16, 16);
	} else if (length >= 8) {
		memcpy(to, from, 8);
		memcpy(to + length - 8, from + length - 8, 8);
	} else {
		while (length--)
			*to++ = *from++;
	}
}

/* Returns false if the data would then be longer than the QP allows. */
static inline_always bool mana_inline_add(const struct mana_qp *qp, struct mana_inline_slot *slot,
					  const void *data, size_t length)
{
	if (unlikely(length > qp->cap.max_inline_data - slot->length))
		return false;
	copy_piece(slot->data + slot->length, data, length);
	slot->length += length;
	return true;
}

#endif
