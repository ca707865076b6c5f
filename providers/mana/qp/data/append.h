// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Checks sends and appends them to the SQ, for both posting APIs. The device and the poller learn
 * of them only at mana_sq_finish(). All of this needs the SQ's lock.
 */
#ifndef MANA_QP_DATA_APPEND_H
#define MANA_QP_DATA_APPEND_H

#include "qp/data/inline.h"
#include "qp/refusal.h"
#include "qp/data/wqe.h"

/* Sets the limits that follow from the newest retired WR and its last PSN. */
static inline void mana_sq_set_limits(struct mana_rc_qp *qp, uint32_t retired, uint32_t last_psn)
{
	qp->sq.head_limit = retired + qp->base.cap.max_send_wr;
	/*
	 * A WR of one packet is not checked against this limit, so leave room for a full queue of
	 * those.
	 */
	qp->sq.psn_limit =
		last_psn + seq_from_number(GDMA_PSN_WINDOW - 1 - qp->base.cap.max_send_wr);
}

/*
 * Moves the limits on to where the poller has come. The newest retired record is still intact,
 * because we reuse a record only after a call of this function has seen it retired.
 */
static inline_always void mana_sq_refresh_limits(struct mana_rc_qp *qp)
{
	uint32_t retired = load_acquire(&qp->sq.progress->retired);

	if (retired + qp->base.cap.max_send_wr != qp->sq.head_limit)
		mana_sq_set_limits(qp, retired,
				   mana_send_record(&qp->sq, retired - 1)->op & SEQ_MASK);
}

static inline_always bool mana_sq_is_full(struct mana_rc_qp *qp)
{
	if (likely(qp->sq.next.head != qp->sq.head_limit))
		return false;
	mana_sq_refresh_limits(qp);
	return qp->sq.next.head == qp->sq.head_limit;
}

/* Whether mana_wqe_open() does all that @flags ask for. They include those of the cursor. */
static inline bool mana_flags_are_routine(uint32_t flags)
{
	return !(flags & ~(MANA_OP_FLAGS | IBV_SEND_INLINE));
}

/*
 * Opens a draft for any opcode that has data, with any flags, and finds room for it. That uses up
 * MANA_SEND_AFTER_MMQ, so a caller that does not close the draft must put the cursor back.
 */
enum mana_refusal mana_sq_open(struct mana_rc_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags,
			       uint64_t wr_id, struct mana_operands operands,
			       struct mana_draft *draft);

enum mana_refusal mana_sq_append_local_inv(struct mana_rc_qp *qp, uint32_t flags, uint64_t wr_id,
					   uint32_t key);

/* Closes a draft with any data, or says what is wrong with it. The rest are shortcuts for this. */
enum mana_refusal mana_sq_close(struct mana_rc_qp *qp, struct mana_draft draft,
				const struct ibv_sge *sges, size_t count);

/*
 * For a @length that is 0 or more than the MTU. Gives the draft the PSNs for its packets, or
 * returns false if the WR needs the general path.
 */
static inline_always bool mana_sq_try_packets(struct mana_sq *sq, struct mana_draft draft,
					      uint64_t length)
{
	uint32_t more_psns;

	if (!length || length > GDMA_MAX_MESSAGE_BYTES)
		return false;
	more_psns = mana_more_psns(sq, length);
	if (is_before(sq->psn_limit, sq->next.psn + more_psns))
		return false;
	mana_wqe_add_psns(sq, draft, more_psns);
	return true;
}

/* Makes a draft ready for one SGE of @length. Returns false if that takes mana_sq_close(). */
static inline_always bool mana_sq_fit(struct mana_sq *sq, struct mana_draft draft, uint32_t length)
{
	return likely(length - 1 < sq->mtu_bytes) || mana_sq_try_packets(sq, draft, length);
}

/* Closes a draft with SGEs that are not empty and do not wrap. Returns false for any others. */
static inline_always bool mana_sq_try_list(struct mana_sq *sq, struct mana_draft draft,
					   const struct ibv_sge *sges, size_t count)
{
	struct gdma_sge *slot = draft.slot, *end = slot + count;
	uint64_t length = count;

	if (unlikely(draft.kind != MANA_DRAFT_SEND || count - 1 >= sq->max_sges ||
		     end > sq->ring_end))
		return false;
	do {
		/* An empty SGE counts as 4 GiB here, which spares the loop a test. */
		length += sges->length - 1;
		mana_put_sge(slot++, sges++);
	} while (slot != end);
	if (unlikely(length > sq->mtu_bytes) && !mana_sq_try_packets(sq, draft, length))
		return false;
	mana_wqe_close_list(sq, draft, (struct mana_payload){ length, count, end });
	return true;
}

/* Closes a draft with the data in its inline slot. Returns false if there is none. */
static inline_always bool mana_sq_try_inline(struct mana_sq *sq, struct mana_draft draft,
					     struct mana_inline_slot slot)
{
	static_assert(MANA_MAX_INLINE_BYTES <= 256, "inline data takes one packet at any MTU");
	uint32_t length = slot.next - slot.data;

	if (unlikely(!length || draft.kind != MANA_DRAFT_SEND))
		return false;
	*draft.slot = (struct gdma_sge){ (uintptr_t)slot.data, sq->inline_lkey, length };
	mana_wqe_close(sq, draft, length);
	return true;
}

enum mana_refusal mana_sq_close_inline(struct mana_rc_qp *qp, struct mana_draft draft,
				       struct mana_inline_slot slot);

#endif
