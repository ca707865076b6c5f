// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes messages from members' private buffers to the SRQ's WRs. Messages are held only while the
 * SRQ is empty, and a post gives its WRs to them first.
 */
#include "cq/source.h"
#include "qp/data/flush.h"
#include "soft/srq/srq.h"

static void ask_for_look(struct mana_srq_member *member)
{
	if (!member->wants_look)
		TAILQ_INSERT_TAIL(&member->srq->to_look_at, member, look_link);
	member->wants_look = true;
}

/* The buffer that was used last is the most likely to be in the cache, so it is used next. */
static inline void release(struct mana_srq_member *member, struct mana_srq_buffer *buffer)
{
	member->in_use--;
	if (likely(!buffer->block->outgrown))
		STAILQ_INSERT_HEAD(&member->idle, buffer, link);
	else if (!--buffer->block->count)
		ask_for_look(member);
}

static void discard(struct mana_srq_member *member, struct mana_srq_buffer *buffer)
{
	/* A message that failed in its private buffer was not acknowledged. */
	member->discarded += !buffer->message.vendor_err;
	release(member, buffer);
}

static void hold(struct mana_srq_member *member, struct mana_srq_buffer *buffer)
{
	STAILQ_INSERT_TAIL(&member->held, buffer, link);
	TAILQ_INSERT_TAIL(&member->srq->held, buffer, held_link);
	member->held_count++;
	member->srq->held_count++;
}

static struct mana_srq_buffer *take_oldest_held(struct mana_srq_member *member)
{
	struct mana_srq_buffer *buffer = STAILQ_FIRST(&member->held);

	STAILQ_REMOVE_HEAD(&member->held, link);
	TAILQ_REMOVE(&member->srq->held, buffer, held_link);
	member->held_count--;
	member->srq->held_count--;
	return buffer;
}

static void discard_held(struct mana_srq_member *member)
{
	while (member->held_count)
		discard(member, take_oldest_held(member));
}

void mana_srq_drop_buffers(struct mana_srq_member *member)
{
	struct mana_srq_buffer *buffer;

	discard_held(member);
	while ((buffer = STAILQ_FIRST(&member->posted))) {
		STAILQ_REMOVE_HEAD(&member->posted, link);
		release(member, buffer);
	}
}

/* Gives a message the SRQ's oldest WR. The caller refills the member. */
static inline struct mana_srq_wr *deliver(struct mana_srq_member *member,
					  struct mana_srq_buffer *buffer)
{
	struct mana_srq_wr *wr = mana_srq_wr_fill(member->srq, &buffer->message, buffer->data);

	wr->member = member;
	release(member, buffer);
	if (unlikely(wr->message.vendor_err)) {
		member->failed = true;
		member->open = false;
		discard_held(member);
		mana_qp_fail_later(member->qp, wr->message.vendor_err, true);
	}
	return wr;
}

void mana_srq_deliver_held(struct mana_srq *srq)
{
	while (srq->available && srq->held_count) {
		struct mana_srq_member *member = TAILQ_FIRST(&srq->held)->block->member;

		srq->held_took_wrs = true;
		mana_srq_queue_completion(deliver(member, take_oldest_held(member)));
		mana_srq_await_wrs(member);
		if (member->in_error)
			mana_srq_hurry_completions(member->outlet);
		else
			mana_cq_add_source(member->outlet->cq, &member->outlet->source);
		if (member->in_error && !member->held_count)
			mana_defer(srq->ctx, &member->finish);
	}
}

/* A message has come to the member's oldest receive. Returns the WR that it completes, or NULL. */
static inline_always struct mana_srq_wr *take_message(struct mana_srq_member *member,
						      struct mana_srq_message message)
{
	struct mana_srq_buffer *buffer = STAILQ_FIRST(&member->posted);

	STAILQ_REMOVE_HEAD(&member->posted, link);
	buffer->message = message;
	if (unlikely(++member->arrived_total == member->look_at))
		ask_for_look(member);
	if (unlikely(member->failed))
		discard(member, buffer);
	else if (unlikely(!member->srq->available))
		hold(member, buffer);
	else
		return deliver(member, buffer);
	return NULL;
}

/* A message that failed in its private buffer takes a WR, as it would on a hardware SRQ. */
static inline_never struct mana_srq_wr *take_error(struct mana_srq_member *member,
						   const struct gdma_cqe *cqe)
{
	const struct mana_srq_buffer *buffer = STAILQ_FIRST(&member->posted);
	uint32_t queue = load_relaxed(&cqe->info) & GDMA_CQE_QUEUE;
	uint32_t vendor_err = mana_cqe_error(cqe);
	enum ibv_wc_status status = mana_vendor_err_status(vendor_err);
	bool is_flush = status == IBV_WC_WR_FLUSH_ERR;
	bool takes_wr = buffer && !is_flush && !member->error_seen &&
			queue == member->qp->rq.ring.id && !mana_is_peers_fault(vendor_err);

	member->open = false;
	mana_srq_refill(member);
	mana_qp_stop(member->qp);
	mana_qp_fail_later(member->qp, is_flush ? 0 : vendor_err,
			   is_flush || takes_wr || member->error_seen);
	member->error_seen |= !is_flush;
	if (!takes_wr)
		return NULL;
	member->met_small_buffer = status == IBV_WC_LOC_LEN_ERR && buffer->block->outgrown;
	return take_message(member, (struct mana_srq_message){ GDMA_CQE_RECV, vendor_err, 0, 0 });
}

/*
 * Returns the WR that a new CQE completes, or NULL. @info is the CQE's last word. The caller
 * refills the WR's member, but only once it has consumed the CQE, whose slot the next message may
 * need.
 */
static inline_always struct mana_srq_wr *take_cqe(struct mana_cq_ring *ring,
						  const struct gdma_cqe *cqe, uint32_t info)
{
	struct mana_rc_qp *qp = mana_cq_find_qp(ring->cq, info);
	struct mana_srq_member *member;

	if (unlikely(!qp || qp->recv_cq_ring != ring))
		return NULL;
	member = mana_srq_member(qp);
	if (unlikely(!gdma_cqe_is_receive(cqe)))
		return gdma_cqe_is_error(cqe) ? take_error(member, cqe) : NULL;
	if (unlikely(member->error_seen || STAILQ_EMPTY(&member->posted) ||
		     !gdma_same_position(cqe->position_bytes,
					 mana_srq_position(member->arrived_total))))
		return NULL;
	return take_message(member,
			    (struct mana_srq_message){ cqe->type, 0, cqe->length, cqe->operand });
}

static inline_always bool has_new_cqe(struct mana_cq_ring *ring, struct gdma_cqe **cqe,
				      uint32_t *info)
{
	if (!mana_cq_ring_has_next(ring, cqe, info))
		return false;
	if (likely(mana_cq_ring_is_new(ring, *info)))
		return true;
	mana_cq_overflowed(ring->cq);
	return false;
}

void mana_srq_take_in(struct mana_cq_ring *ring)
{
	struct gdma_cqe *cqe;
	uint32_t info;

	/* One lap covers all that was there at the start, however fast more arrives. */
	for (uint32_t left = ring->kernel.entries; left && has_new_cqe(ring, &cqe, &info); left--) {
		struct mana_srq_wr *wr = take_cqe(ring, cqe, info);

		if (wr) {
			mana_srq_queue_completion(wr);
			mana_cq_add_announced_source(ring->cq, &wr->member->outlet->source);
		}
		/* This comes last: a poll that finds the ring empty must then find the source. */
		mana_cq_ring_advance(ring, cqe);
		if (wr)
			mana_srq_refill(wr->member);
	}
}

int mana_srq_poll_ring(struct mana_cq_ring *ring, int count, struct ibv_wc *wc)
{
	struct mana_srq_outlet *outlet =
		container_of(load_relaxed(&ring->handler), struct mana_srq_outlet, handler);
	struct ibv_wc *next = wc, *end = wc + count;
	struct gdma_cqe *cqe;
	uint32_t info;

	mana_lock(&outlet->srq->lock);
	/* The completions that are queued are older than any in the ring. */
	if (unlikely(!TAILQ_EMPTY(&outlet->completed))) {
		struct mana_wcs wcs = { next, end };

		mana_srq_take_completions(outlet, &wcs);
		next = wcs.next;
	}
	while (next != end && has_new_cqe(ring, &cqe, &info)) {
		struct mana_srq_wr *wr = take_cqe(ring, cqe, info);

		mana_cq_ring_advance(ring, cqe);
		if (likely(wr)) {
			mana_srq_refill(wr->member);
			mana_srq_complete(wr, next++);
		}
	}
	mana_unlock(&outlet->srq->lock);
	return next - wc;
}
