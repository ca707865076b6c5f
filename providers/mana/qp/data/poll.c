// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls CQs. mana_poll_any() is the poll loop, and shortcut.h may spare a poll from entering it. */
#include "qp/data/poll.h"

#include "cq/feed.h"
#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/relay.h"
#include "qp/data/shortcut.h"

/* A busy ring is tried first for so many polls, and then the next has its turn. */
#define POLLS_PER_TURN 16
/* The slow-path flags that only say where to look for CQEs. */
#define RING_FLAGS (MANA_CQ_MANY_RINGS | MANA_CQ_RELAY)

/* Returns false if the CQE has more completions than fit; it then stays in the ring. */
static inline_always bool take_any(struct mana_cq_ring *ring, struct mana_qp *qp,
				   struct gdma_cqe *cqe, struct mana_wcs *wcs)
{
	if (gdma_cqe_is_receive(cqe)) {
		if (likely(qp->recv_cq_ring == ring))
			wcs->next += mana_take_receive(qp, cqe, wcs->next);
		return true;
	}
	if (unlikely(gdma_cqe_is_error(cqe)))
		return mana_take_error(ring, qp, cqe, wcs);
	return qp->send_cq_ring != ring || mana_take_send_cqe(qp, cqe, wcs);
}

static inline_always void take_cqes(struct mana_cq *cq, struct mana_cq_ring *ring,
				    struct mana_wcs *wcs)
{
	while (wcs->next != wcs->end) {
		struct gdma_cqe *cqe = load_relaxed(&ring->next);
		uint32_t info = load_acquire(&cqe->info);
		struct mana_qp *qp;

		if (!mana_cq_ring_is_new(ring, info)) {
			if (unlikely(field_get(GDMA_CQE_OWNER, info) !=
				     load_relaxed(&ring->stale_owner)))
				mana_cq_overflowed(cq);
			return;
		}
		qp = mana_cq_find_qp(cq, info);
		if (unlikely(cqe->type == MANA_CQE_REMOVED))
			store_relaxed(&ring->removed, MAX(load_relaxed(&ring->removed), 1) - 1);
		else if (likely(qp) && !take_any(ring, qp, cqe, wcs))
			return;
		mana_cq_ring_advance(ring, cqe);
	}
}

static inline void end_turn_if_due(struct mana_cq *cq, struct mana_cq_ring *ring)
{
	if (unlikely(--cq->polls_left_in_turn < 0)) {
		cq->polls_left_in_turn = POLLS_PER_TURN - 1;
		ring = load_acquire(&ring->following);
	}
	store_release(&cq->turn, ring);
}

static void take_from_rings(struct mana_cq *cq, struct mana_wcs *wcs)
{
	struct mana_cq_ring *start = load_acquire(&cq->turn), *ring = start;

	do {
		if (mana_cq_ring_is_empty(ring))
			continue;
		if (ring->for_handler)
			wcs->next +=
				mana_cq_ring_poll_handler(ring, wcs->end - wcs->next, wcs->next);
		else
			take_cqes(cq, ring, wcs);
		if (wcs->next == wcs->end) {
			end_turn_if_due(cq, ring);
			return;
		}
	} while ((ring = load_acquire(&ring->following)) != start);
}

static bool is_usable(struct mana_cq *cq)
{
	return !(load_relaxed(&cq->slow_path) & (MANA_CQ_OVERFLOWED | MANA_CQ_ETHERNET));
}

static bool can_take_from_sources(struct mana_cq *cq, const struct mana_wcs *wcs)
{
	return unlikely(load_acquire(&cq->slow_path) & MANA_CQ_SOURCES) && is_usable(cq) &&
	       wcs->next != wcs->end;
}

inline_never int mana_poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken)
{
	struct mana_wcs wcs = { wc + taken, wc + count };

	if (likely(!load_relaxed(&cq->slow_path))) {
		take_cqes(cq, &cq->first, &wcs);
	} else {
		if (unlikely(load_acquire(&cq->slow_path) & MANA_CQ_RELAY))
			mana_relay_run(cq->first.relay);
		/*
		 * Poll the sources before the rings, so that a busy ring cannot starve them. They
		 * are polled again afterwards, since a flush waits for the CQEs that were ahead of
		 * it.
		 */
		if (can_take_from_sources(cq, &wcs))
			mana_cq_poll_sources_first(cq, &wcs);
		if (likely(is_usable(cq)) && wcs.next != wcs.end)
			take_from_rings(cq, &wcs);
	}
	if (can_take_from_sources(cq, &wcs))
		mana_cq_poll_sources(cq, &wcs);
	mana_unlock(&cq->lock);
	mana_run_deferred(cq->ctx);

	taken = wcs.next - wc;
	if (likely(taken) || is_usable(cq))
		return taken;
	if (mana_cq_is_ethernet(cq))
		return -verbs_refuse(cq->ibv.context, EOPNOTSUPP,
				     "poll CQ: raw packet queues are driven through manadv");
	return -EOVERFLOW;
}

/* Goes on with a poll that holds the lock, and whose first CQE, @cqe, is an ACK for @qp. */
static inline_never int poll_ack(struct mana_cq *cq, int count, struct ibv_wc *wc,
				 struct mana_qp *qp, struct gdma_cqe *cqe)
{
	struct mana_cq_ring *ring = qp->send_cq_ring;
	struct mana_wcs wcs = { wc, wc + count };
	int taken;

	if (unlikely(qp->verbs.ibv.qp_type != IBV_QPT_RC || load_relaxed(&ring->next) != cqe))
		return mana_poll_any(cq, count, wc, 0);
	if (likely(mana_take_ack(qp, cqe, &wcs)))
		store_release(&ring->next, cqe + 1);
	taken = wcs.next - wc;
	if (taken != count && (!taken || !mana_cq_ring_is_empty(ring)))
		return mana_poll_any(cq, count, wc, taken);
	mana_unlock(&cq->lock);
	return taken;
}

/* Goes on with a poll that holds the lock. On many rings, @count is 1. */
static inline_always int poll_ring(struct mana_cq *cq, struct mana_cq_ring *ring, int count,
				   struct ibv_wc *wc, struct gdma_cqe *cqe, uint32_t info)
{
	struct mana_qp *qp = mana_shortcut_qp(cq, ring, cqe, info);

	if (unlikely(!qp))
		return mana_poll_any(cq, count, wc, 0);
	if (unlikely(!mana_shortcut_take(cq, ring, qp, cqe, wc))) {
		if (cqe->type == GDMA_CQE_ACK)
			return poll_ack(cq, count, wc, qp, cqe);
		return mana_poll_any(cq, count, wc, 0);
	}
	if (count > 1 && mana_cq_ring_is_new(ring, load_relaxed(&cqe[1].info)))
		return mana_poll_any(cq, count, wc, 1);
	mana_unlock(&cq->lock);
	return 1;
}

static inline bool has_cqes(struct mana_cq *cq)
{
	return ((load_acquire(&cq->slow_path) & MANA_CQ_RELAY) &&
		!mana_cq_relay_is_empty(cq->first.relay)) ||
	       mana_cq_find_busy_ring(cq);
}

/*
 * Reads a narrow ring, then the others, and the flags last. A relay or a handler on another thread
 * writes its copy or adds its completion source before it consumes the CQE, so we see at least one
 * of the two.
 */
static inline bool is_idle(struct mana_cq *cq)
{
	return !has_cqes(cq) &&
	       !(load_acquire(&cq->slow_path) & ~(RING_FLAGS | MANA_CQ_SEAM | MANA_CQ_FEEDS));
}

static inline_never int poll_slowly(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (count <= 0)
		return count ? -EINVAL : 0;
	if ((load_relaxed(&cq->slow_path) & MANA_CQ_SEAM) && !has_cqes(cq))
		cq->ctx->seam.work();
	if (is_idle(cq))
		return 0;
	mana_lock(&cq->lock);
	return mana_poll_any(cq, count, wc, 0);
}

static inline_never int poll_many_rings(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	struct mana_cq_ring *start = load_acquire(&cq->turn), *ring = start;
	struct mana_cq_handler *handler;
	struct gdma_cqe *cqe;

	/* This is mana_cq_find_busy_ring(), written out to spare every poll a test for NULL. */
	while (mana_cq_ring_is_empty(ring))
		if ((ring = load_acquire(&ring->following)) == start)
			return load_acquire(&cq->slow_path) & ~RING_FLAGS ?
				       poll_slowly(cq, count, wc) :
				       0;
	if (unlikely(count <= 0 || !mana_trylock(&cq->lock)))
		return poll_slowly(cq, count, wc);
	end_turn_if_due(cq, ring);
	handler = load_acquire(&ring->handler);
	if (handler)
		return handler->poll_first(cq, count, wc, ring);
	if (count > 1)
		return mana_poll_any(cq, count, wc, 0);
	cqe = load_relaxed(&ring->next);
	return poll_ring(cq, ring, 1, wc, cqe, load_acquire(&cqe->info));
}

static inline_never int poll_relayed(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	unsigned int slow_path = load_acquire(&cq->slow_path);
	struct mana_cq_relay *relay = cq->first.relay;
	bool taken;

	if (mana_cq_relay_is_empty(relay))
		return poll_many_rings(cq, count, wc);
	if (slow_path != MANA_CQ_RELAY || count <= 0 || !mana_trylock(&cq->lock))
		return poll_slowly(cq, count, wc);
	if (!mana_trylock_unelided(&relay->lock))
		return mana_poll_any(cq, count, wc, 0);
	taken = mana_relay_take(cq, relay, wc);
	mana_unlock(&relay->lock);
	if (!taken)
		return mana_poll_any(cq, count, wc, 0);
	mana_unlock(&cq->lock);
	return 1;
}

static inline_never int fetch_and_poll(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	mana_cq_fetch(cq);
	return poll_slowly(cq, count, wc);
}

static inline_always int poll_cq(struct mana_cq *cq, int count, struct ibv_wc *wc, bool may_fetch)
{
	unsigned int slow_path = load_relaxed(&cq->slow_path);
	struct gdma_cqe *cqe;
	uint32_t info;

	if (slow_path) {
		if (slow_path == MANA_CQ_MANY_RINGS)
			return poll_many_rings(cq, count, wc);
		if (!(slow_path & ~RING_FLAGS))
			return poll_relayed(cq, count, wc);
		if (may_fetch && (slow_path & MANA_CQ_FEEDS))
			return fetch_and_poll(cq, count, wc);
		return poll_slowly(cq, count, wc);
	}
	if (!mana_cq_ring_has_next(&cq->first, &cqe, &info))
		return 0;
	if (unlikely(count <= 0))
		return poll_slowly(cq, count, wc);
	if (cq->lock.elided)
		return poll_ring(cq, &cq->first, count, wc, cqe, info);
	if (unlikely(!mana_trylock_unelided(&cq->lock)))
		return poll_slowly(cq, count, wc);
	cqe = load_relaxed(&cq->first.next);
	return poll_ring(cq, &cq->first, count, wc, cqe, load_acquire(&cqe->info));
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	return poll_cq(to_cq(ibv), count, wc, true);
}

int mana_poll_cq_in_session(struct mana_cq *cq)
{
	return poll_cq(cq, 1, &cq->current, false);
}
