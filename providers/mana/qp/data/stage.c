// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Feeds staged WQEs to the device. */
#include "qp/data/stage.h"

#include <stdlib.h>

#include "qp/data/sq_doorbell.h"

/*
 * The most WQEs that splitting can add: how many full messages fit in the PSN window at MTU 4096.
 */
#define MAX_EXTRA_WQES (GDMA_PSN_WINDOW / (GDMA_MAX_MESSAGE_BYTES / 4096))

struct mana_stage {
	struct mana_ring sq;
	struct mana_ring read_rq;
	struct mana_ring device_sq;
	struct mana_ring device_read_rq;
	uint32_t device_wqes; /* How many its rings are sure to hold. */
	uint32_t last_long_wr;

	/* While the QP is staged, this also guards the SQ's rung positions. */
	struct mana_lock lock;
	bool active;
	struct mana_sq_cursor posted; /* How far the staged rings are filled. */
	struct mana_sq_cursor fed;    /* How far the device's are. */
	uint32_t signalled_end; /* After the WQE that ask_for_cqe() signalled, if it is not done. */

	_Alignas(GDMA_UNIT_BYTES) char rings[];
};

static struct mana_stage *stage_create(struct mana_rc_qp *qp)
{
	const struct mana_sq *sq = &qp->sq;
	uint32_t sges = qp->base.cap.max_send_sge, wqes = qp->base.cap.max_send_wr + MAX_EXTRA_WQES;
	uint32_t send_bytes = sq->extended ? sq->min_wqe_bytes : gdma_send_wqe_bytes(sges, true);
	uint32_t read_bytes = gdma_recv_wqe_bytes(MIN(sges, GDMA_MAX_RECV_SGE));
	size_t sq_bytes = mana_ring_bytes((size_t)wqes * send_bytes);
	size_t read_rq_bytes = mana_ring_bytes((size_t)wqes * read_bytes);
	struct mana_stage *stage =
		aligned_alloc(GDMA_UNIT_BYTES, sizeof(*stage) + sq_bytes + read_rq_bytes);

	if (!stage)
		return NULL;
	*stage = (struct mana_stage){
		.sq = { .base = stage->rings, .mask = sq_bytes - 1 },
		.read_rq = { .base = stage->rings + sq_bytes, .mask = read_rq_bytes - 1 },
		.device_sq = sq->ring,
		.device_read_rq = sq->read_ring,
		.device_wqes = (sq->ring.mask + 1) / send_bytes,
	};
	if (qp->base.ibv.qp_type == IBV_QPT_RC)
		stage->device_wqes = MIN(stage->device_wqes, (sq->read_ring.mask + 1) / read_bytes);
	return stage;
}

static void copy_units(const struct mana_ring *to, const struct mana_ring *from, uint32_t position,
		       uint32_t end_position)
{
	for (; position != end_position; position += GDMA_UNIT_BYTES)
		memcpy(mana_ring_at(to, position), mana_ring_at(from, position), GDMA_UNIT_BYTES);
}

/* Points the encoder at other memory. Pollers read the ids, so those stay untouched. */
static void encode_to(struct mana_sq *sq, const struct mana_ring *ring,
		      const struct mana_ring *read_ring)
{
	sq->ring.base = ring->base;
	sq->ring.mask = ring->mask;
	sq->ring_end = mana_ring_end(ring);
	sq->read_ring.base = read_ring->base;
	sq->read_ring.mask = read_ring->mask;
}

/* Where the oldest WQE that the device may still need begins. Only the poller moves it. */
static uint32_t oldest_position(const struct mana_sq *sq)
{
	return __atomic_load_n(&sq->progress->rollback.left_units, __ATOMIC_ACQUIRE) *
	       GDMA_UNIT_BYTES;
}

static struct gdma_send_head *staged_wqe(const struct mana_stage *stage, uint32_t position)
{
	return mana_ring_at(&stage->sq, position);
}

static uint32_t end_of(const struct mana_stage *stage, uint32_t position)
{
	uint64_t header = staged_wqe(stage, position)->header;

	return position + gdma_send_wqe_bytes(field_get(GDMA_HDR_SLOTS, header),
					      field_get(GDMA_HDR_OOB, header) == GDMA_OOB_LONG);
}

/* The first PSN of the WQE at @position, which need not have been written yet. */
static uint32_t psn_at(const struct mana_stage *stage, uint32_t position)
{
	if (position == stage->posted.position)
		return stage->posted.psn;
	return staged_wqe(stage, position)->op & SEQ_MASK;
}

bool mana_stage_begin(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_stage *stage;

	if (!sq->stage)
		sq->stage = stage_create(qp);
	stage = sq->stage;
	if (!stage)
		return false;
	stage->last_long_wr = sq->next.head;
	if (stage->active)
		return true;

	mana_lock(&stage->lock);
	stage->signalled_end = oldest_position(sq);
	copy_units(&stage->sq, &sq->ring, stage->signalled_end, sq->next.position);
	copy_units(&stage->read_rq, &sq->read_ring, sq->rung_read_position, sq->next.read_position);
	encode_to(sq, &stage->sq, &stage->read_rq);
	stage->posted = sq->next;
	stage->fed = (struct mana_sq_cursor){
		.position = sq->rung_position,
		.psn = psn_at(stage, sq->rung_position),
		.read_position = sq->rung_read_position,
		.mmq_position = sq->rung_mmq_position,
	};
	/* What has not been rung may belong to a batch that is yet to be aborted. */
	stage->posted = stage->fed;
	stage->active = true;
	mana_unlock(&stage->lock);
	atomic_fetch_or(&qp->base.slow_path, MANA_QP_STAGED);
	return true;
}

void mana_stage_end(struct mana_rc_qp *qp)
{
	struct mana_stage *stage = qp->sq.stage;

	mana_lock(&stage->lock);
	encode_to(&qp->sq, &stage->device_sq, &stage->device_read_rq);
	stage->active = false;
	mana_unlock(&stage->lock);
	atomic_fetch_and(&qp->base.slow_path, ~MANA_QP_STAGED);
}

/*
 * A UC QP reports only signalled WQEs. When its ring is full, one of those in it must be, or no
 * poll would ever free room. One is enough, and the CQ has an entry to spare for it.
 */
static void ask_for_cqe(struct mana_stage *stage, uint32_t oldest)
{
	struct gdma_send_head *newest = mana_ring_at(&stage->device_sq, stage->fed.newest_position);

	if (stage->signalled_end != oldest)
		return;
	newest->op |= GDMA_OP_SIGNALED;
	stage->signalled_end = stage->fed.position;
}

static void feed_one(struct mana_stage *stage)
{
	struct mana_sq_cursor *fed = &stage->fed;

	if ((staged_wqe(stage, fed->position)->op & GDMA_OP_TYPE) == GDMA_WQE_READ) {
		uint32_t start = fed->read_position;

		fed->read_position += gdma_bytes_of_recv_wqe(mana_ring_at(&stage->read_rq, start));
		copy_units(&stage->device_read_rq, &stage->read_rq, start, fed->read_position);
	}
	fed->newest_position = fed->position;
	fed->position = end_of(stage, fed->position);
	fed->psn = psn_at(stage, fed->position);
	copy_units(&stage->device_sq, &stage->sq, fed->newest_position, fed->position);
}

static void feed(struct mana_rc_qp *qp, struct mana_stage *stage)
{
	uint32_t oldest = oldest_position(&qp->sq), room = 0;
	struct mana_sq_cursor *fed = &stage->fed;

	if (is_before(stage->signalled_end, oldest))
		stage->signalled_end = oldest;
	/* SSNs count WQEs. */
	if (fed->position != stage->posted.position)
		room = stage->device_wqes -
		       ((staged_wqe(stage, fed->position)->ssn - staged_wqe(stage, oldest)->ssn) &
			GDMA_SSN_MASK);
	while (room && fed->position != stage->posted.position) {
		feed_one(stage);
		if (!--room && qp->base.ibv.qp_type == IBV_QPT_UC)
			ask_for_cqe(stage, oldest);
	}
	fed->mmq_position = stage->posted.mmq_position;
	mana_sq_ring_up_to(qp, fed);
}

void mana_stage_post(struct mana_rc_qp *qp)
{
	struct mana_stage *stage = qp->sq.stage;
	bool all_fed;

	mana_lock(&stage->lock);
	stage->posted = qp->sq.next;
	feed(qp, stage);
	all_fed = stage->fed.position == stage->posted.position;
	mana_unlock(&stage->lock);
	if (all_fed && is_before(stage->last_long_wr, load_acquire(&qp->sq.progress->retired)))
		mana_stage_end(qp);
}

void mana_stage_refill(struct mana_rc_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	struct mana_stage *stage = sq->stage;
	uint32_t oldest = oldest_position(sq);

	mana_lock(&stage->lock);
	if (stage->active && !mana_qp_is_stopped(qp)) {
		while (is_before(oldest, stage->fed.position) &&
		       !is_before(sq->progress->acked_psn + SEQ_ONE,
				  psn_at(stage, end_of(stage, oldest))))
			oldest = end_of(stage, oldest);
		__atomic_store_n(&sq->progress->rollback.left_units, oldest / GDMA_UNIT_BYTES,
				 __ATOMIC_RELEASE);
		/* The device must see that it cannot roll back to these before they are reused. */
		dma_write_barrier();
		if (mana_qp_may_ring(qp))
			feed(qp, stage);
	}
	mana_unlock(&stage->lock);
}

uint32_t mana_stage_limit_arm(struct mana_rc_qp *qp, uint32_t acked_psn, uint32_t psn)
{
	struct mana_stage *stage = qp->sq.stage;
	uint32_t last_fed;

	mana_lock(&stage->lock);
	last_fed = stage->active ? stage->fed.psn - SEQ_ONE : psn;
	mana_unlock(&stage->lock);
	if (!is_before(last_fed, psn))
		return psn;
	return is_before(acked_psn, last_fed) ? last_fed : acked_psn + SEQ_ONE;
}

bool mana_stage_find_psn(struct mana_rc_qp *qp, uint32_t position, uint32_t *psn)
{
	struct mana_stage *stage = qp->sq.stage;
	uint32_t start = oldest_position(&qp->sq);
	bool found = false;

	mana_lock(&stage->lock);
	while (stage->active && !found && is_before(start, stage->fed.position)) {
		found = gdma_same_position(position, start);
		start = end_of(stage, start);
	}
	if (found)
		*psn = psn_at(stage, start) - SEQ_ONE;
	mana_unlock(&stage->lock);
	return found;
}
