// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arms PSNs.
 *
 * An RC send gets no CQE of its own. We arm a PSN, and the device writes one ACK CQE when that is
 * acknowledged. An arm costs a fence unless it shares one with the SQ's doorbell, so we arm only
 * for a WR that somebody waits for. If a poll has used the arm up and finds another signalled WR
 * outstanding, it arms for that. Otherwise it leaves the SQ *unarmed*, and the next post of a
 * signalled WR arms as it rings.
 *
 * If a post and a poll each left the arming to the other, the WR would never complete. So the count
 * of posted records and the state of the arm are one word, sq->published, and each side changes it
 * by a compare-and-swap. If the poll goes first, the post finds the SQ unarmed. If the post goes
 * first, the poll's swap fails, and it looks again and finds the new WR. Whoever has swapped in a
 * PSN rings it. tests/handshake checks this exhaustively.
 */
#ifndef MANA_QP_DATA_ARM_H
#define MANA_QP_DATA_ARM_H

#include "qp/data/rc.h"

/*
 * The low half of sq->published is the PSN last armed, with this bit if that arm is used up. On
 * its own the bit stands for no PSN at all. A UC QP never has it.
 */
#define MANA_UNARMED UINT32_C(1)

static inline uint64_t mana_published(uint32_t posted, uint32_t arm)
{
	return (uint64_t)posted << 32 | arm;
}

/* The last PSN of the oldest unacknowledged, signalled WR from @index to @end, or MANA_UNARMED. */
static inline_always uint32_t mana_sq_signalled_psn(const struct mana_sq *sq, uint32_t index,
						    uint32_t end)
{
	for (; index != end; index++) {
		uint32_t op = mana_send_record(sq, index)->op;

		if ((op & GDMA_OP_SIGNALED) && !mana_psn_covers(mana_sq_acked_psn(sq), op))
			return op & SEQ_MASK;
	}
	return MANA_UNARMED;
}

/*
 * What follows the used-up @arm if @psn is wanted. The device may ignore a doorbell that repeats
 * the last. The PSN before does as well: its CQE comes no later, and makes us arm again.
 */
static inline uint32_t mana_next_arm(uint32_t arm, uint32_t psn)
{
	if (psn == MANA_UNARMED)
		return arm | MANA_UNARMED;
	return psn == (arm & SEQ_MASK) ? psn - SEQ_ONE : psn;
}

/* Stores the doorbell for @arm, if it names a PSN. The caller flushes. */
static inline void mana_sq_store_arm(const struct mana_sq *sq, uint32_t arm)
{
	/* We keep a PSN shifted left by eight, so this moves it to its field with one shift. */
	if (!(arm & MANA_UNARMED))
		mana_doorbell_store(sq->doorbells, GDMA_DB_PSN,
				    sq->progress->psn_doorbell |
					    arm * (field_put(GDMA_DB_VALUE, 1) / SEQ_ONE));
}

/*
 * The poster's side: publishes its new records. Returns the PSN that it must now arm, or a value
 * with MANA_UNARMED. On x86 the swap is also the full barrier that the SQ's doorbell needs.
 */
static inline_always uint32_t mana_sq_publish(struct mana_sq *sq)
{
	uint64_t old = load_relaxed(&sq->published);
	uint32_t head = sq->next.head, arm;

	do {
		arm = old;
		if (arm & MANA_UNARMED)
			arm = mana_next_arm(arm, mana_sq_signalled_psn(sq, old >> 32, head));
	} while (!atomic_compare_exchange_weak(&sq->published, &old, mana_published(head, arm)));
	return old & MANA_UNARMED ? arm : MANA_UNARMED;
}

/*
 * The same in one try, for one or more records of the SQ alone, whose PSNs are all new. Returns
 * false if a poll has come in between.
 */
static inline_always bool mana_sq_try_publish(struct mana_sq *sq, uint32_t *to_arm)
{
	uint64_t old = load_relaxed(&sq->published);
	uint32_t head = sq->next.head, arm = old;

	*to_arm = MANA_UNARMED;
	if (arm & MANA_UNARMED) {
		uint32_t index = old >> 32, op;

		do
			op = mana_send_record(sq, index)->op;
		while (!(op & GDMA_OP_SIGNALED) && ++index != head);
		if (op & GDMA_OP_SIGNALED)
			*to_arm = arm = op & SEQ_MASK;
	}
	return atomic_compare_exchange_strong(&sq->published, &old, mana_published(head, arm));
}

/* For a QP that is muted, stopped or staged. mana_sq_arm() makes up for it. */
static inline void mana_sq_publish_only(struct mana_sq *sq)
{
	atomic_fetch_add(&sq->published, mana_published(sq->next.head - mana_sq_posted(sq), 0));
}

/*
 * The poller's side, after an ACK CQE that names @cqe_psn, or MANA_UNARMED if its PSN is not to be
 * trusted. It arms for the oldest signalled WR, or for @needed_psn if that is earlier. @published
 * is the word as the caller saw it. Returns false if that has changed.
 */
bool mana_sq_try_rearm(struct mana_rc_qp *qp, uint64_t published, uint32_t cqe_psn,
		       uint32_t needed_psn);

/* The same at any other time, if the SQ is unarmed. Needs the lock of the SQ or of its CQ. */
void mana_sq_arm(struct mana_rc_qp *qp, uint32_t needed_psn);

/* Arms @psn in place of whatever is pending. */
void mana_sq_force_arm(struct mana_sq *sq, uint32_t psn);

#endif
