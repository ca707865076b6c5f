// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Feeds held WRs to the device, splitting the long ones into messages. */
#include "qp/data/stage.h"

#include <stdlib.h>

#include "qp/data/sq_doorbell.h"

int mana_stage_create(struct mana_rc_qp *qp)
{
	size_t slot_bytes =
		sizeof(struct mana_held_wr) + qp->base.cap.max_send_sge * sizeof(struct ibv_sge);
	size_t bytes = sizeof(struct mana_stage) + (qp->sq.record_mask + 1) * slot_bytes;

	qp->sq.stage = aligned_alloc(CACHE_LINE_BYTES, roundup(bytes, CACHE_LINE_BYTES));
	if (!qp->sq.stage)
		return ENOMEM;
	*qp->sq.stage = (struct mana_stage){ .qp = qp, .slot_bytes = slot_bytes };
	return 0;
}

void mana_stage_start(struct mana_rc_qp *qp)
{
	const struct mana_sq *sq = &qp->sq;
	struct mana_stage *stage = sq->stage;
	uint32_t sges = qp->base.cap.max_send_sge;
	uint32_t send_bytes = sq->extended ? sq->min_wqe_bytes : gdma_send_wqe_bytes(sges, true);
	uint32_t read_bytes = gdma_recv_wqe_bytes(MIN(sges, GDMA_MAX_RECV_SGE));

	stage->encoder = *sq;
	stage->encoder.records = &stage->scratch_record;
	stage->encoder.read_lengths = &stage->scratch_length;
	stage->encoder.record_mask = 0;
	stage->device_wqes = (sq->ring.mask + 1) / send_bytes;
	if (qp->base.ibv.qp_type == IBV_QPT_RC)
		stage->device_wqes = MIN(stage->device_wqes, (sq->read_ring.mask + 1) / read_bytes);
}

/* Where the oldest WQE that the device may still need begins. The CQ's lock is needed to move it.
 */
static uint32_t oldest_position(const struct mana_sq *sq)
{
	return __atomic_load_n(&sq->progress->rollback.left_units, __ATOMIC_ACQUIRE) *
	       GDMA_UNIT_BYTES;
}

static struct gdma_send_head *wqe_at(const struct mana_stage *stage, uint32_t position)
{
	return mana_ring_at(&stage->encoder.ring, position);
}

static uint32_t end_of(const struct mana_stage *stage, uint32_t position)
{
	uint64_t header = wqe_at(stage, position)->header;

	return position + gdma_send_wqe_bytes(field_get(GDMA_HDR_SLOTS, header),
					      field_get(GDMA_HDR_OOB, header) == GDMA_OOB_LONG);
}

static uint32_t last_psn_of(const struct mana_stage *stage, uint32_t position)
{
	uint32_t end = end_of(stage, position);

	if (end == stage->encoder.next.position)
		return stage->encoder.next.psn - SEQ_ONE;
	return (wqe_at(stage, end)->op & SEQ_MASK) - SEQ_ONE;
}

/* Moves the next @length bytes of the WR's data to @sges, and returns how many that takes. */
static uint32_t take_sges(struct mana_held_wr *wr, struct ibv_sge *sges, uint32_t length)
{
	uint32_t count = 0;

	wr->length -= length;
	while (length) {
		struct ibv_sge *from = &wr->sges[wr->first_sge];
		uint32_t part = MIN(length, from->length);

		sges[count++] = (struct ibv_sge){ from->addr, part, from->lkey };
		from->addr += part;
		from->length -= part;
		length -= part;
		wr->first_sge += !from->length;
	}
	return count;
}

/* A WR's first message waits for the fences. Its last has the immediate and the other flags. */
static void encode_message(struct mana_sq *encoder, struct mana_held_wr *wr)
{
	uint32_t length = MIN(wr->length, GDMA_MAX_MESSAGE_BYTES);
	bool is_last = length == wr->length;
	enum ibv_wr_opcode opcode =
		is_last || wr->opcode == IBV_WR_RDMA_READ ? wr->opcode : IBV_WR_RDMA_WRITE;
	struct ibv_sge sges[GDMA_MAX_SEND_SGE];
	uint32_t count = take_sges(wr, sges, length);
	struct mana_draft draft =
		mana_wqe_open(encoder, opcode, is_last ? wr->flags & MANA_OP_FLAGS : 0,
			      &(uint64_t){ 0 }, wr->operands);

	mana_wqe_fence(encoder, draft, wr->flags);
	mana_wqe_add_psns(encoder, draft, mana_more_psns(encoder, MAX(length, 1)));
	mana_wqe_close_list(encoder, draft, mana_wqe_put_list(encoder, draft, sges, count));
	wr->flags &= MANA_OP_FLAGS;
	wr->operands.remote_addr += length;
}

/* How many more WQEs the rings can take. SSNs count WQEs. */
static uint32_t room_after(const struct mana_stage *stage, uint32_t oldest)
{
	const struct mana_sq_cursor *next = &stage->encoder.next;

	if (oldest == next->position)
		return stage->device_wqes;
	return stage->device_wqes -
	       ((mana_ssn(next, next->head) - wqe_at(stage, oldest)->ssn) & GDMA_SSN_MASK);
}

/*
 * A UC QP reports only signalled WQEs. When its ring is full, one of those in it must be, or no CQE
 * would ever free room. One is enough.
 */
static void ask_for_cqe(struct mana_stage *stage, uint32_t oldest)
{
	const struct mana_sq_cursor *next = &stage->encoder.next;

	if (is_before(oldest, stage->signalled_end))
		return;
	wqe_at(stage, next->newest_position)->op |= GDMA_OP_SIGNALED;
	stage->signalled_end = next->position;
}

/* Encodes what can go now. Returns the PSN that the rest waits for, or MANA_UNARMED. */
static uint32_t encode_due_wrs(struct mana_stage *stage)
{
	struct mana_sq *sq = &stage->qp->sq, *encoder = &stage->encoder;
	uint32_t oldest = oldest_position(sq), room = room_after(stage, oldest);

	while (stage->fed != mana_sq_posted(sq)) {
		struct mana_held_wr *wr = mana_held_wr(sq, stage->fed);

		if (wr->read_psn != MANA_UNARMED && is_before(mana_sq_acked_psn(sq), wr->read_psn))
			return wr->read_psn;
		if (!room)
			return encoder->next.psn - SEQ_ONE;
		if (wr->opcode == IBV_WR_LOCAL_INV) {
			mana_put_local_inv_wqe(encoder, wr->flags, wr->operands.invalidate_rkey);
		} else {
			encode_message(encoder, wr);
			if (!--room && stage->qp->base.ibv.qp_type == IBV_QPT_UC)
				ask_for_cqe(stage, oldest);
		}
		if (!wr->length)
			mana_send_record(sq, stage->fed++)->end_position = encoder->next.position;
	}
	return MANA_UNARMED;
}

/* Returns the PSN to arm. An arm for a WQE that the device has not been given would never fire. */
static uint32_t feed(struct mana_stage *stage)
{
	uint32_t needed_psn;

	if (!mana_qp_may_ring(stage->qp))
		return MANA_UNARMED;
	needed_psn = encode_due_wrs(stage);
	mana_sq_ring_late(&stage->qp->sq, &stage->encoder.next);
	return needed_psn;
}

static uint32_t backlog(struct mana_stage *stage)
{
	struct mana_rc_qp *qp = stage->qp;

	return mana_qp_is_staged(qp) && !mana_qp_is_stopped(qp) ?
		       mana_sq_posted(&qp->sq) - stage->fed :
		       0;
}

/* The poster takes the encoding over again. */
static void stop_holding(struct mana_rc_qp *qp)
{
	struct mana_sq_cursor *posters = &qp->sq.next, next = qp->sq.stage->encoder.next;

	next.ssn_offset += next.head - posters->head;
	next.head = posters->head;
	next.newest_read = posters->newest_read;
	next.flags = posters->flags & ~MANA_SEND_HOLD;
	*posters = next;
	atomic_fetch_and(&qp->base.slow_path, ~MANA_QP_STAGED);
}

void mana_stage_post(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_stage *stage = sq->stage;

	mana_lock(&stage->lock);
	/* A poller that sees the held WRs must see this flag too, or it could arm for one of them.
	 */
	if (!mana_qp_is_staged(qp)) {
		stage->signalled_end = oldest_position(sq);
		atomic_fetch_or(&qp->base.slow_path, MANA_QP_STAGED);
	}
	mana_sq_publish_only(sq);
	mana_sq_arm(qp, feed(stage));
	if (backlog(stage) && !stage->watched) {
		stage->watched = true;
		mana_defer(qp->base.ctx, &stage->watch);
	}
	/* Once no long WR is left, a free record is again all the room that a WR needs. */
	if (stage->fed == sq->next.head &&
	    !is_before(load_acquire(&sq->progress->retired), stage->long_end))
		stop_holding(qp);
	mana_unlock(&stage->lock);
}

/* A record frees its WQEs only when its WR is complete and polled, which may be never. */
static void free_acknowledged_wqes(struct mana_stage *stage)
{
	struct mana_sq *sq = &stage->qp->sq;
	uint32_t oldest = oldest_position(sq);

	while (is_before(oldest, stage->encoder.next.position) &&
	       !is_before(mana_sq_acked_psn(sq), last_psn_of(stage, oldest)))
		oldest = end_of(stage, oldest);
	mana_sq_free_wqes(sq->progress, oldest);
	if (is_before(stage->signalled_end, oldest))
		stage->signalled_end = oldest;
}

bool mana_stage_refill(struct mana_rc_qp *qp, uint32_t cqe_psn)
{
	struct mana_stage *stage = qp->sq.stage;
	uint32_t needed_psn;
	bool staged;

	mana_lock(&stage->lock);
	staged = mana_qp_is_staged(qp);
	if (staged && !mana_qp_is_stopped(qp)) {
		free_acknowledged_wqes(stage);
		needed_psn = feed(stage);
		while (qp->base.ibv.qp_type == IBV_QPT_RC &&
		       !mana_sq_try_rearm(qp, load_acquire(&qp->sq.published), cqe_psn, needed_psn))
			;
	}
	mana_unlock(&stage->lock);
	return staged;
}

bool mana_stage_find_psn(struct mana_rc_qp *qp, uint32_t position, uint32_t *psn)
{
	struct mana_stage *stage = qp->sq.stage;
	uint32_t start = oldest_position(&qp->sq);
	bool staged;

	mana_lock(&stage->lock);
	staged = mana_qp_is_staged(qp);
	for (; staged && is_before(start, stage->encoder.next.position);
	     start = end_of(stage, start)) {
		if (gdma_same_position(position, start)) {
			*psn = last_psn_of(stage, start);
			break;
		}
	}
	mana_unlock(&stage->lock);
	return staged;
}

uint32_t mana_stage_backlog(struct mana_rc_qp *qp)
{
	uint32_t count;

	mana_lock(&qp->sq.stage->lock);
	count = backlog(qp->sq.stage);
	mana_unlock(&qp->sq.stage->lock);
	return count;
}

bool mana_stage_keep_watching(struct mana_stage *stage)
{
	bool watched;

	mana_lock(&stage->lock);
	watched = stage->watched = backlog(stage);
	mana_unlock(&stage->lock);
	return watched;
}
