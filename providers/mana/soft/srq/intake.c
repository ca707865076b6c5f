// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads the CQ rings of which an SRQ is the handler. */
#include "soft/srq/intake.h"

#include "cq/source.h"
#include "qp/data/flush.h"
#include "qp/data/retire.h"
#include "soft/srq/deliver.h"
#include "soft/srq/refill.h"
#include "soft/srq/wr.h"

/* Whether the CQE is for the oldest private receive. */
static inline bool is_next(const struct mana_srq_member *member, const struct gdma_cqe *cqe)
{
	return member->arrived != member->posted &&
	       gdma_same_position(cqe->position_bytes, mana_srq_position(member->arrived));
}

/* A message that failed in its private buffer takes a WR, as it would on a hardware SRQ. */
static void take_error(struct mana_srq_member *member, const struct gdma_cqe *cqe)
{
	uint32_t queue = load_relaxed(&cqe->info) & GDMA_CQE_QUEUE,
		 vendor_err = mana_cqe_error(cqe);
	bool is_flush = mana_vendor_err_status(vendor_err) == IBV_WC_WR_FLUSH_ERR;
	bool takes_wr = !is_flush && !member->error_seen && queue == member->qp->rq.ring.id &&
			!mana_is_peers_fault(vendor_err) && member->arrived != member->posted;

	member->open = false;
	mana_srq_relist(member);
	mana_qp_stop(member->qp);
	mana_qp_fail_later(member->qp, is_flush ? 0 : vendor_err,
			   is_flush || takes_wr || member->error_seen);
	member->error_seen |= !is_flush;
	if (takes_wr)
		mana_srq_accept(member, (struct mana_srq_message){ .type = GDMA_CQE_RECV,
								   .vendor_err = vendor_err });
}

/* Takes the ring's next CQE, whatever it is. Returns false if there is none. */
static inline_never bool take_any(struct mana_cq_ring *ring)
{
	struct gdma_cqe *cqe;
	struct mana_rc_qp *qp;
	uint32_t info;

	if (!mana_cq_ring_has_next(ring, &cqe, &info))
		return false;
	if (!mana_cq_ring_is_new(ring, info)) {
		mana_cq_overflowed(ring->cq);
		return false;
	}
	qp = mana_cq_find_qp(ring->cq, info);
	if (qp && qp->recv_cq_ring == ring) {
		struct mana_srq_member *member = mana_srq_member(qp);

		if (gdma_cqe_is_error(cqe))
			take_error(member, cqe);
		else if (gdma_cqe_is_receive(cqe) && is_next(member, cqe) && !member->error_seen)
			mana_srq_accept(member, (struct mana_srq_message){
							cqe->type, 0, cqe->length, cqe->operand });
	}
	/* This comes last: a poll that finds the ring empty must then find the source. */
	mana_cq_ring_advance(ring, cqe);
	return true;
}

void mana_srq_take_in(struct mana_cq_ring *ring)
{
	/* One lap covers all that was there at the start, however fast more arrives. */
	for (uint32_t left = ring->kernel.entries; left && take_any(ring); left--)
		;
}

/*
 * Whether a message can go straight to a completion: the member has nothing older waiting, the
 * oldest WR needs just one memcpy(), and no limit event is due.
 */
static inline_always bool can_deliver_directly(const struct mana_srq *srq,
					       const struct mana_srq_member *member,
					       const struct gdma_cqe *cqe)
{
	return srq->available > srq->limit && member->open && STAILQ_EMPTY(&member->handed_over) &&
	       is_next(member, cqe) &&
	       mana_srq_wr_is_plain(srq, STAILQ_FIRST(&srq->posted), cqe->length);
}

static inline_always void deliver_directly(struct mana_srq *srq, struct mana_rc_qp *qp,
					   struct mana_srq_member *member,
					   const struct gdma_cqe *cqe, uint32_t type,
					   struct ibv_wc *wc)
{
	struct mana_srq_wr *wr = mana_srq_wr_pop(srq);
	uint32_t length = cqe->length;

	mana_srq_wr_recycle(srq, wr);
	mana_wc_receive(wc, qp, wr->wr_id, type, length, cqe->operand);
	if (unlikely(++member->arrived == member->growth_check_at))
		mana_srq_suggest_growth(member);
	memcpy(wr->pieces[0].data, mana_srq_rotate(member), length);
}

/* Delivers a SEND to @wc. Returns the member, which needs a refill, or NULL having done nothing. */
static inline_always struct mana_srq_member *take_plain(struct mana_srq *srq,
							struct mana_cq_ring *ring,
							struct gdma_cqe *cqe, uint32_t info,
							struct ibv_wc *wc)
{
	struct mana_rc_qp *qp = mana_cq_find_qp(ring->cq, info);
	struct mana_srq_member *member;

	if (unlikely(!qp || !gdma_cqe_is_receive(cqe) || cqe->type == GDMA_CQE_RECV_WRITE_IMM ||
		     qp->recv_cq_ring != ring))
		return NULL;
	member = mana_srq_member(qp);
	if (unlikely(!can_deliver_directly(srq, member, cqe)))
		return NULL;

	deliver_directly(srq, qp, member, cqe, cqe->type, wc);
	mana_cq_ring_advance(ring, cqe);
	return member;
}

/*
 * Messages that this cannot deliver straight to @wc are handed over. The same poll then finds them,
 * when it polls the CQ's completion sources.
 */
int mana_srq_poll_ring(struct mana_cq_ring *ring, int count, struct ibv_wc *wc)
{
	struct mana_srq *srq = container_of(load_relaxed(&ring->handler), struct mana_srq, handler);
	/* Messages in a row from one QP share a doorbell. */
	struct mana_srq_member *to_refill = NULL;
	int taken = 0;

	mana_lock(&srq->lock);
	do {
		struct gdma_cqe *cqe = load_relaxed(&ring->next);
		uint32_t info = load_acquire(&cqe->info);
		struct mana_srq_member *member = NULL;

		if (likely(mana_cq_ring_is_new(ring, info)))
			member = take_plain(srq, ring, cqe, info, wc + taken);
		else if (field_get(GDMA_CQE_OWNER, info) == load_relaxed(&ring->stale_owner))
			break;
		if (unlikely(!member)) {
			mana_srq_take_in(ring);
			break;
		}
		if (to_refill && to_refill != member)
			mana_srq_refill(to_refill);
		to_refill = member;
	} while (++taken < count);
	if (to_refill)
		mana_srq_refill(to_refill);
	mana_unlock(&srq->lock);
	return taken;
}
