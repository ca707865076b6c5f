// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Puts QPs on relays (cq/relay.h), and does the part of the context's thread.
 *
 * A poll empties a narrow ring. But after ibv_resize_cq() a program may rightly leave more unread
 * than that holds, and then the thread must keep the messages coming. The ring's events go to the
 * application's channel, so the thread looks by a timer.
 */
#include "qp/control/relay.h"

#include "qp/data/relay.h"

#define WORKING_PERIOD_MS 1
#define IDLE_PERIOD_MS 32

/* Whether the QP has receives that must wait until the narrow ring is read. */
static bool is_held_up(struct mana_cq_relay *relay)
{
	struct mana_rq *rq = &relay->qp->rq;
	bool held_up;

	if (load_relaxed(&relay->narrow.cq->slow_path) & MANA_CQ_OVERFLOWED)
		return false;
	mana_lock(&relay->lock);
	held_up = rq->rung != load_acquire(&rq->posted) && !mana_cq_ring_is_empty(&relay->narrow);
	mana_unlock(&relay->lock);
	return held_up;
}

static void serve_all(struct mana_timer *timer)
{
	struct mana_context *ctx = container_of(timer, struct mana_context, relays.timer);
	uint32_t period_ms = MIN(2 * ctx->relays.period_ms, IDLE_PERIOD_MS);
	struct mana_cq_relay *relay;

	LIST_FOREACH(relay, &ctx->relays.holding_back, link) {
		if (is_held_up(relay)) {
			mana_relay_run(relay);
			period_ms = WORKING_PERIOD_MS;
		}
	}
	ctx->relays.period_ms = period_ms;
	if (!LIST_EMPTY(&ctx->relays.holding_back))
		mana_timer_start(ctx, timer, period_ms);
	if (period_ms == WORKING_PERIOD_MS)
		mana_run_deferred(ctx);
}

static void report_full(struct mana_deferred *work)
{
	struct mana_cq_relay *relay = container_of(work, struct mana_cq_relay, report_full);
	struct mana_qp *qp = relay->qp;

	verbs_notice(
		qp->verbs.ibv.context,
		"QP %u: its CQ was created for fewer completions than were left unread, so its sender meets RNR; create the CQ with room for its %u receives, or set MANA_CQ_SPARE to that",
		qp->verbs.ibv.qp_num, qp->cap.max_recv_wr);
}

static void start_holding_back(struct mana_cq_relay *relay, struct mana_qp *qp)
{
	struct mana_context *ctx = qp->ctx;

	relay->report_full.run = report_full;
	qp->rq.post = mana_rq_post_relayed;
	LIST_INSERT_HEAD(&ctx->relays.holding_back, relay, link);
	ctx->relays.timer.expire = serve_all;
	ctx->relays.period_ms = IDLE_PERIOD_MS;
	mana_timer_start(ctx, &ctx->relays.timer, IDLE_PERIOD_MS);
}

static void join(struct mana_cq_relay *relay, struct mana_qp *qp)
{
	if (!relay)
		return;
	mana_lock(&relay->lock);
	relay->qp = qp;
	/* An RC QP's sends never need a relay, so this is the one of its receives. */
	relay->holds_back = qp->verbs.ibv.qp_type == IBV_QPT_RC;
	relay->spare_receives = relay->capacity;
	mana_unlock(&relay->lock);
	if (relay->holds_back)
		start_holding_back(relay, qp);
}

static void leave(struct mana_cq_relay *relay)
{
	if (!relay)
		return;
	if (relay->holds_back)
		LIST_REMOVE(relay, link);
	mana_lock(&relay->lock);
	relay->qp = NULL;
	relay->holds_back = false;
	mana_unlock(&relay->lock);
	mana_deferred_cancel(relay->narrow.cq->ctx, &relay->report_full);
}

static void copy_last_cqes(struct mana_cq_relay *relay)
{
	if (!relay)
		return;
	mana_lock(&relay->lock);
	mana_cq_relay_copy(relay);
	relay->spare_receives = relay->capacity;
	mana_unlock(&relay->lock);
}

/* Returns the relay of a UC QP's send CQ, if that is not the one of its receives. */
static struct mana_cq_relay *send_relay(const struct mana_qp *qp)
{
	return qp->send_cq_ring == qp->recv_cq_ring ? NULL : qp->send_cq_ring->relay;
}

void mana_relays_join(struct mana_qp *qp)
{
	join(qp->recv_cq_ring->relay, qp);
	join(send_relay(qp), qp);
}

void mana_relays_leave(struct mana_qp *qp)
{
	leave(qp->recv_cq_ring->relay);
	leave(send_relay(qp));
}

void mana_relays_rewind(struct mana_qp *qp)
{
	copy_last_cqes(qp->recv_cq_ring->relay);
	copy_last_cqes(send_relay(qp));
}
