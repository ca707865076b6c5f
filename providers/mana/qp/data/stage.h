// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The stage holds back WRs that the device cannot be given yet. There are two kinds:
 *
 *  - A *long* WR is a WRITE or READ of more than the device's largest message. It takes up to 64
 *    WQEs, and the rings have room for only one for each WR.
 *  - A fenced WR on a legacy QP must wait until the earlier READs are acknowledged, since nobody
 *    knows whether that format's fence bit does anything.
 *
 * From such a WR on, the QP is *staged*. Its posts publish records as always, so completing,
 * failing and flushing know nothing of this. But each WR is kept as it was written (hold.c), and is
 * encoded only when its turn has come (stage.c). That is usually at once. Otherwise we arm the PSN
 * that it waits for, and whoever first sees that CQE feeds the device: a poll, or else the tick.
 */
#ifndef MANA_QP_DATA_STAGE_H
#define MANA_QP_DATA_STAGE_H

#include "qp/data/arm.h"
#include "qp/data/wqe.h"

/* Each record has a slot for one. Feeding a long WR uses it up, a message at a time. */
struct mana_held_wr {
	struct mana_operands operands;
	enum ibv_wr_opcode opcode;
	uint32_t flags;
	uint32_t length;
	uint32_t read_psn; /* What its fence waits for, or MANA_UNARMED. */
	uint32_t first_sge;
	struct ibv_sge sges[];
};

struct mana_stage {
	/*
	 * The feeder's copy of the SQ, of which it uses only the constants and the cursor. The
	 * poster's own cursor has run ahead, and has just its head and PSN kept up.
	 */
	struct mana_sq encoder;
	struct mana_send_record scratch_record;
	uint32_t scratch_length;

	struct mana_rc_qp *qp;
	size_t slot_bytes;
	uint32_t device_wqes; /* How many the rings are sure to hold. */
	uint32_t long_end;    /* The poster's: no long WR has this record or a later one. */

	/* While the QP is staged, this also guards the encoder and the SQ's rung positions. */
	struct mana_lock lock;
	uint32_t fed;		/* The first record that is not wholly encoded. */
	uint32_t signalled_end; /* On UC, the end of the WQE that we last signalled for our sake. */
	bool watched;		/* The tick knows of it, or is about to. */
	struct mana_deferred watch;
	LIST_ENTRY(mana_stage) link; /* Under the control lock. le_prev is NULL off the list. */

	_Alignas(struct mana_held_wr) char slots[];
};

static inline bool mana_qp_is_staged(struct mana_rc_qp *qp)
{
	return load_acquire(&qp->base.slow_path) & MANA_QP_STAGED;
}

static inline struct mana_held_wr *mana_held_wr(const struct mana_sq *sq, uint32_t index)
{
	return (void *)(sq->stage->slots + (index & sq->record_mask) * sq->stage->slot_bytes);
}

/* Whether the next WR, which has @flags, must wait for the newest READ. Needs the SQ's lock. */
static inline bool mana_fence_must_wait(const struct mana_sq *sq, uint32_t flags)
{
	uint32_t retired, op;

	if (!(flags & IBV_SEND_FENCE) || sq->extended)
		return false;
	retired = load_acquire(&sq->progress->retired);
	if (sq->next.newest_read - retired >= sq->next.head - retired)
		return false;
	/* After four billion WRs with no READ, the index names another WR. */
	op = mana_send_record(sq, sq->next.newest_read)->op;
	return (op & GDMA_OP_TYPE) == IBV_WC_RDMA_READ &&
	       !mana_psn_covers(mana_sq_acked_psn(sq), op);
}

/*
 * hold.c, under the SQ's lock. These stand in for the encoder's two steps. In between,
 * mana_hold_long() turns any draft into a held one, or says why it cannot have @length bytes.
 */
struct mana_draft mana_hold_open(struct mana_sq *sq, enum ibv_wr_opcode opcode, uint32_t flags,
				 uint64_t wr_id, struct mana_operands operands);
enum mana_refusal mana_hold_long(struct mana_rc_qp *qp, struct mana_draft *draft, uint64_t length);
void mana_hold_close(struct mana_sq *sq, struct mana_draft draft, const struct ibv_sge *sges,
		     size_t count, uint32_t length);

/* stage.c. The slots are not pinned, and stay untouched until they are used. */
int mana_stage_create(struct mana_rc_qp *qp);

/* On the way to RTS, with posters and pollers shut out. */
void mana_stage_start(struct mana_rc_qp *qp);

/* Ends a post that has MANA_SEND_HOLD: publishes its WRs, and feeds. Needs the SQ's lock. */
void mana_stage_post(struct mana_rc_qp *qp);

/*
 * These need the send CQ's lock, and return false if the QP has just ceased to be staged. One feeds
 * after a CQE has reported progress, and then does what mana_sq_try_rearm() does. The other finds
 * the last PSN of the WQE that a UC CQE names, and leaves @psn as it is if there is none.
 */
bool mana_stage_refill(struct mana_rc_qp *qp, uint32_t cqe_psn);
bool mana_stage_find_psn(struct mana_rc_qp *qp, uint32_t position, uint32_t *psn);

/* How many WRs are waiting. */
uint32_t mana_stage_backlog(struct mana_rc_qp *qp);

/* For the tick. If no WR is waiting, it returns false, and defers stage->watch when one next is. */
bool mana_stage_keep_watching(struct mana_stage *stage);

#endif
