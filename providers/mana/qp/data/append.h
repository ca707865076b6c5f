// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks sends and appends them to the SQ, for both posting APIs. The device and the poller learn
 * of them only at mana_sq_finish(). All of this needs the SQ's lock.
 */
#ifndef MANA_QP_DATA_APPEND_H
#define MANA_QP_DATA_APPEND_H

#include "qp/data/inline.h"
#include "qp/data/refusal.h"
#include "qp/data/wqe.h"

/* Whether mana_wqe_open() is all that a WR with @flags needs, those of the cursor included. */
static inline bool mana_sq_is_routine(const struct mana_sq *sq, uint32_t flags)
{
	return sq->next.head != sq->head_limit &&
	       !(flags & ~(IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE));
}

static inline uint32_t mana_op_flags(uint32_t flags)
{
	return flags & (IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
}

/*
 * Opens a draft for any opcode that has data, with any flags, and finds room for it. That uses up
 * MANA_SEND_AFTER_MMQ, so a caller that does not close the draft must put the cursor back.
 */
enum mana_refusal mana_sq_open(struct mana_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags,
			       uint64_t wr_id, struct mana_operands operands,
			       struct mana_draft *draft);

enum mana_refusal mana_sq_append_local_inv(struct mana_qp *qp, uint32_t flags, uint64_t wr_id,
					   uint32_t key);

/* Closes a draft with any data, or says what is wrong with it. The rest are shortcuts for this. */
enum mana_refusal mana_sq_close(struct mana_qp *qp, struct mana_draft draft,
				const struct ibv_sge *sges, size_t count);

/* Makes a draft ready to be closed with @length bytes. Returns false if that needs more care. */
static inline_always bool mana_sq_fit(struct mana_sq *sq, struct mana_draft draft, uint64_t length)
{
	uint32_t more_psns;

	if (likely(length - 1 < sq->mtu_bytes))
		return true;
	if (!length || length > GDMA_MAX_MESSAGE_BYTES)
		return false;
	more_psns = mana_more_psns(sq, length);
	if (is_before(sq->psn_limit, sq->next.psn + more_psns))
		return false;
	mana_wqe_add_psns(sq, draft, more_psns);
	return true;
}

/* Closes a draft with SGEs that are not empty and do not wrap. Returns false for any others. */
static inline_always bool mana_sq_try_list(struct mana_qp *qp, struct mana_draft draft,
					   const struct ibv_sge *sges, size_t count)
{
	struct mana_sq *sq = &qp->sq;
	uint64_t length = 0;

	if (unlikely(draft.kind != MANA_DRAFT_SEND || count > qp->cap.max_send_sge ||
		     draft.slot + count > mana_ring_end(&sq->ring)))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(!sges[i].length))
			return false;
		length += sges[i].length;
		mana_put_sge(&draft.slot[i], &sges[i]);
	}
	if (unlikely(!mana_sq_fit(sq, draft, length)))
		return false;
	mana_wqe_close_list(sq, draft,
			    (struct mana_payload){ length, count, draft.slot + count - 1 });
	return true;
}

/* Closes a draft with the data in its inline slot. Returns false if there is none. */
static inline_always bool mana_sq_try_inline(struct mana_sq *sq, struct mana_draft draft,
					     struct mana_inline_slot slot)
{
	static_assert(MANA_MAX_INLINE_BYTES <= 256, "inline data takes one packet at any MTU");

	if (unlikely(!slot.length || draft.kind != MANA_DRAFT_SEND))
		return false;
	*draft.slot = (struct gdma_sge){ (uintptr_t)slot.data, sq->inline_lkey, slot.length };
	mana_wqe_close(sq, draft, slot.length);
	return true;
}

enum mana_refusal mana_sq_close_inline(struct mana_qp *qp, struct mana_draft draft,
				       struct mana_inline_slot slot);

/* Sets the limits of an empty SQ. */
void mana_sq_reset_limits(struct mana_qp *qp);

#endif
