// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls CQs. poll_any() is the poll loop, and shortcut.h may spare a poll from entering it. */
#include "qp/data/data.h"

#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/shortcut.h"

/* A busy ring is tried first for so many polls, and then the next has its turn. */
#define POLLS_PER_TURN 16

/* Returns false if the CQE has more completions than fit; it then stays in the ring. */
static inline_always bool take_any(struct mana_cq_ring *ring, struct mana_rc_qp *qp,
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
	if (!mana_cq_ring_is_empty(ring) && unlikely(mana_cq_ring_is_lapped(ring))) {
		mana_cq_overflowed(cq);
		return;
	}
	while (wcs->next != wcs->end) {
		struct gdma_cqe *cqe = load_relaxed(&ring->next);
		uint32_t info = load_acquire(&cqe->info);
		struct mana_rc_qp *qp;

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

/* Goes on with a poll that holds the CQ's lock and has @taken completions so far. */
static inline_never int poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken)
{
	struct mana_wcs wcs = { wc + taken, wc + count };

	if (likely(!load_relaxed(&cq->slow_path))) {
		take_cqes(cq, &cq->first, &wcs);
	} else {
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

/*
 * Reads the rings first and the flags last. A handler on another thread adds its completion source
 * before it consumes the CQE, so we see at least one of the two.
 */
static inline bool is_idle(struct mana_cq *cq)
{
	return !mana_cq_find_busy_ring(cq) &&
	       !(load_acquire(&cq->slow_path) & ~(MANA_CQ_MANY_RINGS | MANA_CQ_FEEDS));
}

/* On a CQ of several rings, the shortcut is for the one that poll_any() would start with. */
static inline_never int lock_and_poll(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	struct mana_cq_ring *ring = NULL;

	if (count <= 0)
		return count ? -EINVAL : 0;
	mana_lock(&cq->lock);
	if (load_relaxed(&cq->slow_path) == MANA_CQ_MANY_RINGS)
		ring = mana_cq_find_busy_ring(cq);
	if (!ring || ring->for_handler ||
	    !mana_shortcut_take(cq, ring, load_relaxed(&ring->next), wc))
		return poll_any(cq, count, wc, 0);
	if (count > 1)
		return poll_any(cq, count, wc, 1);
	end_turn_if_due(cq, ring);
	mana_unlock(&cq->lock);
	return 1;
}

static inline_never int fetch_and_poll(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (count > 0)
		cq->ops->fetch(cq, count);
	return is_idle(cq) ? 0 : lock_and_poll(cq, count, wc);
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct mana_cq *cq = to_cq(ibv);
	unsigned int slow_path = load_relaxed(&cq->slow_path);
	struct gdma_cqe *cqe;

	if (slow_path) {
		if (unlikely(slow_path & MANA_CQ_FEEDS))
			return fetch_and_poll(cq, count, wc);
		return is_idle(cq) ? 0 : lock_and_poll(cq, count, wc);
	}
	if (mana_cq_ring_is_empty(&cq->first))
		return 0;
	if (unlikely(count <= 0 || !mana_trylock(&cq->lock)))
		return lock_and_poll(cq, count, wc);

	cqe = load_relaxed(&cq->first.next);
	if (unlikely(!mana_shortcut_take(cq, &cq->first, cqe, wc)))
		return poll_any(cq, count, wc, 0);
	if (count > 1 && mana_cq_ring_is_new(&cq->first, load_relaxed(&cqe[1].info)))
		return poll_any(cq, count, wc, 1);
	mana_unlock(&cq->lock);
	return 1;
}
