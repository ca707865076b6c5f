// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Polls CQs.
 *
 * poll_any() is the poll loop. Ahead of it runs a shortcut for the first CQE, if that is *plain*: a
 * receive, or an ACK CQE that ends exactly at the oldest signalled send. The shortcut has no loop
 * and calls nothing, so it saves no registers. Of the slow-path flags it allows only MANY_RINGS.
 */
#include "qp/data/poll.h"

#include "cq/feed.h"
#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/retire.h"

/* A busy ring is tried first for so many polls, and then the next has its turn. */
#define POLLS_PER_TURN 16

/*
 * Returns false, having changed nothing, unless the ACK CQE is plain. @index is that of the oldest
 * record not yet scanned, and @alone says that none follows it.
 */
static inline_always bool take_plain_ack(struct mana_qp *qp, const struct gdma_cqe *cqe,
					 struct ibv_wc *wc, uint32_t index, bool alone)
{
	struct mana_sq *sq = &qp->sq;
	const struct mana_send_record *record = mana_send_record(sq, index);
	uint32_t psn = seq_from_number(cqe->sequence);

	if (unlikely(((record->op ^ psn) & (SEQ_MASK | MANA_RECORD_NEEDS_COMPLETION)) !=
			     GDMA_OP_SIGNALED ||
		     (cqe->aeth & GDMA_CQE_AETH_NAK) || is_before(psn, sq->armed_psn)))
		return false;
	/* A LOCAL_INV that overtook this send may have been waiting for it. */
	if (!alone && unlikely(sq->retired_fsn != sq->done_fsn))
		return false;

	sq->acked_psn = psn;
	sq->scanned = index + 1;
	sq->armed_psn = alone ? psn + SEQ_ONE : mana_sq_next_arm(sq, psn);
	/* Should the QP have stopped, the device ignores this. */
	mana_doorbell_store(qp->doorbells, GDMA_DB_PSN, mana_psn_doorbell_word(sq, sq->armed_psn));
	mana_wc_send(wc, qp, record, record->op);
	mana_sq_release(sq, sq->scanned, record);
	return true;
}

/* Returns false if the CQE has more completions than fit; it then stays in the ring. */
static bool take_any(struct mana_cq_ring *ring, struct mana_qp *qp, struct gdma_cqe *cqe,
		     struct mana_wcs *wcs)
{
	if (gdma_cqe_is_error(cqe))
		return mana_take_error(ring, qp, cqe, wcs);
	if (!gdma_cqe_is_receive(cqe))
		return qp->send_cq_ring != ring || mana_take_send_cqe(qp, cqe, wcs);
	if (qp->recv_cq_ring == ring)
		wcs->next += qp->recv_ops ? qp->recv_ops->take(qp, cqe, wcs->next) :
					    mana_take_receive(qp, cqe, wcs->next);
	return true;
}

static void take_cqes(struct mana_cq *cq, struct mana_cq_ring *ring, struct mana_wcs *wcs)
{
	struct gdma_cqe *cqe;
	uint32_t info;

	while (wcs->next != wcs->end && mana_cq_ring_glance(ring, &cqe, &info)) {
		struct mana_qp *qp = mana_cq_find_qp(cq, info);

		if (!mana_cq_ring_is_new(ring, info)) {
			mana_cq_overflowed(cq);
			return;
		}
		if (cqe->type == MANA_CQE_REMOVED)
			store_relaxed(&ring->removed, MAX(load_relaxed(&ring->removed), 1) - 1);
		else if (qp && !take_any(ring, qp, cqe, wcs))
			return;
		mana_cq_ring_advance(ring, cqe);
	}
}

static inline void end_turn_if_due(struct mana_cq *cq, struct mana_cq_ring *ring)
{
	if (unlikely(++cq->polls_this_turn % POLLS_PER_TURN == 0))
		ring = load_acquire(&ring->following);
	store_release(&cq->turn, ring);
}

static void take_from_rings(struct mana_cq *cq, struct mana_wcs *wcs)
{
	struct mana_cq_ring *start = load_acquire(&cq->turn), *ring = start;

	do {
		if (mana_cq_ring_is_empty(ring))
			continue;
		if (ring->for_tenants)
			wcs->next +=
				mana_cq_ring_poll_tenant(ring, wcs->end - wcs->next, wcs->next);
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

/* Goes on with a poll that holds the lock and has @taken completions so far. */
static inline_never int poll_any(struct mana_cq *cq, int count, struct ibv_wc *wc, int taken)
{
	struct mana_wcs wcs = { wc + taken, wc + count };

	/* Sources go first, lest a busy ring starve them, and last, as CQEs may delay them. */
	if (can_take_from_sources(cq, &wcs))
		mana_cq_poll_sources_first(cq, &wcs);
	if (likely(is_usable(cq)) && wcs.next != wcs.end)
		take_from_rings(cq, &wcs);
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

/* Ends the shortcut, which has taken @cqe if @took. On many rings, @count is 1. */
static inline_always int poll_on(struct mana_cq_ring *ring, int count, struct ibv_wc *wc,
				 struct gdma_cqe *cqe, bool took)
{
	if (unlikely(!took))
		return poll_any(ring->cq, count, wc, 0);
	store_relaxed(&ring->next, ++cqe);
	if (count > 1 && mana_cq_ring_is_new(ring, load_relaxed(&cqe->info)))
		return poll_any(ring->cq, count, wc, 1);
	mana_unlock(&ring->cq->lock);
	return 1;
}

static inline_never int poll_ack_among_many(struct mana_cq_ring *ring, int count, struct ibv_wc *wc,
					    struct gdma_cqe *cqe, struct mana_qp *qp)
{
	struct mana_sq *sq = &qp->sq;
	uint32_t posted = load_acquire(&sq->posted);

	sq->scanned = mana_sq_find_completion(sq, sq->scanned, posted);
	return poll_on(ring, count, wc, cqe,
		       sq->scanned != posted && take_plain_ack(qp, cqe, wc, sq->scanned, false));
}

static inline_always int poll_ack(struct mana_cq_ring *ring, int count, struct ibv_wc *wc,
				  struct gdma_cqe *cqe, struct mana_qp *qp)
{
	uint32_t newest = load_acquire(&qp->sq.posted) - 1;

	if (newest != qp->sq.scanned)
		return poll_ack_among_many(ring, count, wc, cqe, qp);
	return poll_on(ring, count, wc, cqe, take_plain_ack(qp, cqe, wc, newest, true));
}

static inline_never int poll_receive(struct mana_cq_ring *ring, int count, struct ibv_wc *wc,
				     struct gdma_cqe *cqe, struct mana_qp *qp)
{
	return poll_on(ring, count, wc, cqe, !qp->recv_ops && mana_take_receive(qp, cqe, wc));
}

/* Needs the lock. */
static inline_always int poll_shortcut(struct mana_cq *cq, struct mana_cq_ring *ring, int count,
				       struct ibv_wc *wc, struct gdma_cqe *cqe, uint32_t info)
{
	struct mana_qp *qp;

	if (unlikely(cqe == ring->last || !mana_cq_ring_is_new(ring, info)))
		return poll_any(cq, count, wc, 0);
	qp = mana_cq_find_qp(cq, info);
	if (likely(qp) && cqe->type == GDMA_CQE_ACK && likely(qp->send_cq_ring == ring))
		return poll_ack(ring, count, wc, cqe, qp);
	if (likely(qp && gdma_cqe_is_receive(cqe) && qp->recv_cq_ring == ring))
		return poll_receive(ring, count, wc, cqe, qp);
	return poll_any(cq, count, wc, 0);
}

/* Returns the first ring that is not empty, from the one whose turn it is, or NULL. */
static inline struct mana_cq_ring *find_busy_ring(struct mana_cq *cq)
{
	struct mana_cq_ring *start = load_acquire(&cq->turn), *ring = start;

	do {
		if (!mana_cq_ring_is_empty(ring))
			return ring;
	} while ((ring = load_acquire(&ring->following)) != start);
	return NULL;
}

/* The flags come after the rings: a tenant adds its source before it lets go of the CQE. */
static inline bool is_idle(struct mana_cq *cq)
{
	return !find_busy_ring(cq) && !(load_acquire(&cq->slow_path) &
					~(MANA_CQ_MANY_RINGS | MANA_CQ_SEAM | MANA_CQ_FEEDS));
}

static inline_never int poll_slowly(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	if (count <= 0)
		return count ? -EINVAL : 0;
	if ((load_relaxed(&cq->slow_path) & MANA_CQ_SEAM) && !find_busy_ring(cq))
		cq->ctx->seam.work();
	if (is_idle(cq))
		return 0;
	mana_lock(&cq->lock);
	return poll_any(cq, count, wc, 0);
}

static inline_never int poll_tenant(struct mana_cq_ring *ring, struct ibv_wc *wc)
{
	struct mana_cq *cq = ring->cq;

	if (unlikely(!mana_cq_ring_poll_tenant(ring, 1, wc)))
		return poll_any(cq, 1, wc, 0);
	mana_unlock(&cq->lock);
	mana_run_deferred(cq->ctx);
	return 1;
}

static inline_never int poll_many_rings(struct mana_cq *cq, int count, struct ibv_wc *wc)
{
	struct mana_cq_ring *ring = find_busy_ring(cq);
	struct gdma_cqe *cqe;

	if (!ring)
		return load_acquire(&cq->slow_path) == MANA_CQ_MANY_RINGS ?
			       0 :
			       poll_slowly(cq, count, wc);
	if (count != 1 || unlikely(!mana_trylock(&cq->lock)))
		return poll_slowly(cq, count, wc);
	if (unlikely(load_relaxed(&cq->slow_path) != MANA_CQ_MANY_RINGS))
		return poll_any(cq, 1, wc, 0);
	end_turn_if_due(cq, ring);
	if (ring->for_tenants)
		return poll_tenant(ring, wc);
	cqe = load_relaxed(&ring->next);
	return poll_shortcut(cq, ring, 1, wc, cqe, load_acquire(&cqe->info));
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
		if (may_fetch && (slow_path & MANA_CQ_FEEDS))
			return fetch_and_poll(cq, count, wc);
		return poll_slowly(cq, count, wc);
	}
	if (!mana_cq_ring_glance(&cq->first, &cqe, &info))
		return 0;
	if (unlikely(count <= 0))
		return poll_slowly(cq, count, wc);
	if (cq->lock.elided)
		return poll_shortcut(cq, &cq->first, count, wc, cqe, info);
	if (unlikely(!mana_grab(&cq->lock)))
		return poll_slowly(cq, count, wc);
	/* A QP may have been muted since, and the shortcut would ring its doorbell. */
	if (unlikely(load_relaxed(&cq->slow_path)))
		return poll_any(cq, count, wc, 0);
	cqe = load_relaxed(&cq->first.next);
	return poll_shortcut(cq, &cq->first, count, wc, cqe, load_acquire(&cqe->info));
}

int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	return poll_cq(to_cq(ibv), count, wc, true);
}

int mana_poll_cq_in_session(struct mana_cq *cq)
{
	return poll_cq(cq, 1, &cq->current, false);
}
