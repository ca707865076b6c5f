// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The drain handle: a state machine that its owner feeds, and that never polls by itself. */
#include "handle.h"

#include <stdlib.h>
#include <sys/param.h>

#include "deadline.h"

#define KNOWN_QUEUES (IBV_DRAIN_SQ | IBV_DRAIN_RQ)
#define KNOWN_FLAGS (IBV_DRAIN_MARKERS_FIRST | IBV_DRAIN_LAST_WQE_SEEN)
#define REMOVAL_PATIENCE_NS (5 * NS_PER_S)

static int check_request(const struct ibv_qp *qp, unsigned int queues,
			 const struct ibv_drain_attr *attr)
{
	if (!qp || !queues || (queues & ~KNOWN_QUEUES) || (attr->flags & ~KNOWN_FLAGS))
		return EINVAL;
	if (attr->comp_mask)
		return EOPNOTSUPP;

	switch (qp->qp_type) {
	case IBV_QPT_RC:
	case IBV_QPT_UC:
	case IBV_QPT_UD:
	case IBV_QPT_RAW_PACKET:
		return qp->send_cq && qp->recv_cq ? 0 : EOPNOTSUPP;
	default:
		return EOPNOTSUPP;
	}
}

/* Where the provider cannot be asked, the state is the last one that the program set. */
static enum ibv_qp_state inspect_qp(struct ibv_drain *drain)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr = {};

	if (ibv_query_qp(drain->qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &init))
		return drain->qp->state;
	drain->sq.has_no_slots = !attr.cap.max_send_wr;
	drain->rq.has_no_slots = !attr.cap.max_recv_wr;
	return attr.qp_state;
}

/* An SRQ in software can hold a completion for each of its WRs, apart from the CQ. */
static int64_t recv_cq_capacity(const struct ibv_qp *qp)
{
	struct ibv_srq_attr srq = {};

	if (ibv_query_srq(qp->srq, &srq))
		return qp->recv_cq->cqe;
	return (int64_t)qp->recv_cq->cqe + srq.max_wr;
}

static void plan_queues(struct ibv_drain *drain, enum ibv_qp_state state, unsigned int queues,
			uint32_t flags)
{
	/* A QP that is not yet ready to send holds no sends, and would refuse an early marker. */
	if ((flags & IBV_DRAIN_MARKERS_FIRST) && (state == IBV_QPS_INIT || state == IBV_QPS_RTR))
		queues &= ~IBV_DRAIN_SQ;

	drain->sq.marker_id = marker_new_id();
	drain->rq.marker_id = marker_new_id();
	if (queues & IBV_DRAIN_SQ)
		drain->sq.step = QUEUE_NEEDS_MARKER;
	if (!(queues & IBV_DRAIN_RQ))
		return;
	if (!drain->qp->srq) {
		drain->rq.step = QUEUE_NEEDS_MARKER;
		return;
	}
	drain->recv_cq_capacity = recv_cq_capacity(drain->qp);
	if (flags & IBV_DRAIN_LAST_WQE_SEEN)
		drain->rq.step = QUEUE_AWAITS_EMPTY_CQ;
	else
		drain->rq.step = QUEUE_AWAITS_LAST_WQE;
}

static bool needs_marker(const struct ibv_drain *drain)
{
	return drain->sq.step == QUEUE_NEEDS_MARKER || drain->rq.step == QUEUE_NEEDS_MARKER;
}

static int request_err(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	return verb_errno(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

/*
 * When a device is removed, the kernel fails commands with EIO at once, but says that DMA has ended
 * only when it has destroyed the queues. A provider that flushes in software then shows the QP in
 * ERR. One that has to ask the kernel cannot answer a query, and there is nothing to wait for.
 */
static int await_removal(struct ibv_drain *drain)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr = {};

	if (ibv_query_qp(drain->qp, &attr, IBV_QP_STATE, &init))
		return EIO;
	if (attr.qp_state == IBV_QPS_ERR)
		drain->removal_deadline_ns = 0;
	else if (now_ns() >= drain->removal_deadline_ns)
		return EIO;
	return 0;
}

static int move_to_err(struct ibv_drain *drain)
{
	int err = request_err(drain->qp);

	drain->needs_move_to_err = false;
	/* Not every device takes the step from ERR to ERR, and one that was removed takes none. */
	if (drain->was_in_err)
		return 0;
	if (err != EIO)
		return err;
	drain->removal_deadline_ns = now_ns() + REMOVAL_PATIENCE_NS;
	return await_removal(drain);
}

static int start(struct ibv_drain *drain, unsigned int queues, uint32_t flags)
{
	enum ibv_qp_state state = inspect_qp(drain);
	int err;

	/* A QP in RESET holds nothing, and may not go to ERR. */
	if (state == IBV_QPS_RESET)
		return 0;
	drain->was_in_err = state == IBV_QPS_ERR;
	drain->needs_move_to_err = true;
	plan_queues(drain, state, queues, flags);

	if ((flags & IBV_DRAIN_MARKERS_FIRST) && needs_marker(drain) && drain->was_in_err)
		return EALREADY;
	if (drain->qp->qp_type == IBV_QPT_UD && drain->sq.step == QUEUE_NEEDS_MARKER) {
		err = marker_route_create(&drain->route, drain->qp);
		if (err)
			return err;
	}
	return (flags & IBV_DRAIN_MARKERS_FIRST) ? 0 : move_to_err(drain);
}

int drain_init(struct ibv_drain *drain, struct ibv_qp *qp, unsigned int queues,
	       const struct ibv_drain_attr *attr)
{
	int err = check_request(qp, queues, attr);

	if (err)
		return err;
	*drain = (struct ibv_drain){
		.qp = qp,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.finished = PTHREAD_COND_INITIALIZER,
	};
	err = start(drain, queues, attr->flags);
	if (err)
		drain_cleanup(drain);
	return err;
}

void drain_cleanup(struct ibv_drain *drain)
{
	int cancel_state = forbid_cancellation();

	marker_route_destroy(&drain->route);
	restore_cancellation(cancel_state);
	pthread_cond_destroy(&drain->finished);
	pthread_mutex_destroy(&drain->lock);
}

/* Takes the outcome of posting a queue's marker, and returns the error that ends the drain. */
static int note_post(struct drain_queue *queue, int err)
{
	if (!err)
		queue->step = QUEUE_AWAITS_MARKER;
	else if (queue->has_no_slots)
		queue->step = QUEUE_DRAINED;
	else if (err != EAGAIN)
		return err;
	return 0;
}

static int post_recv_marker(struct ibv_drain *drain)
{
	int err = marker_post_recv(drain->qp, drain->rq.marker_id);

	/*
	 * On rxe a receive rings no doorbell, so one posted in ERR lies unseen until the QP is told
	 * again to flush. Other devices may refuse the repeat, and do not need it.
	 */
	if (!err && !drain->needs_move_to_err)
		request_err(drain->qp);
	return note_post(&drain->rq, err);
}

static int issue_verbs(struct ibv_drain *drain)
{
	struct drain_queue *sq = &drain->sq, *rq = &drain->rq;
	int err = drain->removal_deadline_ns ? await_removal(drain) : 0;

	if (err || drain->removal_deadline_ns)
		return err;
	/* Before ERR the send marker executes and may fail the QP, so it must be the last post. */
	if (rq->step == QUEUE_NEEDS_MARKER)
		err = post_recv_marker(drain);
	if (err || (drain->needs_move_to_err && rq->step == QUEUE_NEEDS_MARKER))
		return err;
	if (sq->step == QUEUE_NEEDS_MARKER)
		err = note_post(sq, marker_post_send(drain->qp, sq->marker_id, &drain->route));
	if (!err && drain->needs_move_to_err && !needs_marker(drain))
		err = move_to_err(drain);
	return err;
}

static bool is_drained(const struct ibv_drain *drain)
{
	return drain->sq.step == QUEUE_DRAINED && drain->rq.step == QUEUE_DRAINED &&
	       !drain->removal_deadline_ns;
}

/* Does whatever can be done now, and returns the drain's status. The caller holds the lock. */
static int advance(struct ibv_drain *drain)
{
	int cancel_state = forbid_cancellation();

	if (!drain->error)
		drain->error = issue_verbs(drain);
	restore_cancellation(cancel_state);
	if (!drain->error && !is_drained(drain))
		return EINPROGRESS;
	pthread_cond_broadcast(&drain->finished);
	return drain->error;
}

static int advance_and_unlock(struct ibv_drain *drain)
{
	int status = advance(drain);

	pthread_mutex_unlock(&drain->lock);
	return status;
}

static struct ibv_drain *begin(struct ibv_qp *qp, unsigned int queues,
			       const struct ibv_drain_attr *attr)
{
	struct ibv_drain *drain = malloc(sizeof(*drain));
	int err;

	if (!drain)
		return NULL;
	err = drain_init(drain, qp, queues, attr);
	if (err)
		goto free_drain;
	err = ibv_drain_status(drain);
	if (!err || err == EINPROGRESS)
		return drain;

	drain_cleanup(drain);
free_drain:
	free(drain);
	errno = err;
	return NULL;
}

struct ibv_drain *ibv_drain_begin(struct ibv_qp *qp, unsigned int queues,
				  const struct ibv_drain_attr *attr)
{
	static const struct ibv_drain_attr defaults;
	int cancel_state = forbid_cancellation();
	struct ibv_drain *drain = begin(qp, queues, attr ? attr : &defaults);

	restore_cancellation(cancel_state);
	return drain;
}

void ibv_drain_end(struct ibv_drain *drain)
{
	if (!drain)
		return;
	drain_cleanup(drain);
	free(drain);
}

static void match_marker(struct drain_queue *queue, const struct ibv_wc *wc)
{
	/* Any status will do, and in an error completion the opcode means nothing. */
	if (queue->step == QUEUE_AWAITS_MARKER && wc->wr_id == queue->marker_id)
		queue->step = QUEUE_DRAINED;
}

void drain_note_poll(struct ibv_drain *drain, const struct ibv_cq *cq, const struct ibv_wc *wc,
		     int num_entries)
{
	bool counts = drain->rq.step == QUEUE_AWAITS_EMPTY_CQ && cq == drain->qp->recv_cq;

	for (int i = 0; i < num_entries; i++) {
		bool ours = wc[i].qp_num == drain->qp->qp_num;

		if (counts)
			drain->others_polled = ours ? 0 : drain->others_polled + 1;
		if (!ours)
			continue;
		match_marker(&drain->sq, &wc[i]);
		match_marker(&drain->rq, &wc[i]);
	}
	/* Other QPs may keep the CQ from ever emptying, but only so many can be ahead of ours. */
	if (counts && (!num_entries || drain->others_polled >= drain->recv_cq_capacity))
		drain->rq.step = QUEUE_DRAINED;
}

void drain_note_event(struct ibv_drain *drain, const struct ibv_async_event *event)
{
	if (drain->rq.step == QUEUE_AWAITS_LAST_WQE &&
	    event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED && event->element.qp == drain->qp)
		drain->rq.step = QUEUE_AWAITS_EMPTY_CQ;
}

int ibv_drain_feed_cq(struct ibv_drain *drain, const struct ibv_cq *cq, const struct ibv_wc *wc,
		      int num_entries)
{
	if (num_entries < 0)
		return EINVAL;
	pthread_mutex_lock(&drain->lock);
	drain_note_poll(drain, cq, wc, num_entries);
	return advance_and_unlock(drain);
}

int ibv_drain_feed_event(struct ibv_drain *drain, const struct ibv_async_event *event)
{
	pthread_mutex_lock(&drain->lock);
	drain_note_event(drain, event);
	return advance_and_unlock(drain);
}

int ibv_drain_status(struct ibv_drain *drain)
{
	pthread_mutex_lock(&drain->lock);
	return advance_and_unlock(drain);
}

static void unlock(void *lock)
{
	pthread_mutex_unlock(lock);
}

/* A thread that is cancelled in the wait has the lock again by then. */
static void sleep_until(struct ibv_drain *drain, int64_t wake_ns)
{
	struct timespec wake = to_timespec(wake_ns);

	pthread_cleanup_push(unlock, &drain->lock);
	pthread_cond_clockwait(&drain->finished, &drain->lock, CLOCK_MONOTONIC, &wake);
	pthread_cleanup_pop(false);
}

int ibv_drain_wait(struct ibv_drain *drain, int timeout_ms)
{
	int64_t deadline_ns = deadline_after(timeout_ms);
	int status;

	pthread_mutex_lock(&drain->lock);
	while ((status = advance(drain)) == EINPROGRESS && now_ns() < deadline_ns) {
		/* Nobody feeds us when a full queue gets room, or when a removal is noticed. */
		bool must_look = needs_marker(drain) || drain->removal_deadline_ns;
		int64_t nap_ns = must_look ? LONGEST_NAP_NS : 60 * NS_PER_S;

		sleep_until(drain, MIN(now_ns() + nap_ns, deadline_ns));
	}
	pthread_mutex_unlock(&drain->lock);
	return status == EINPROGRESS ? ETIMEDOUT : status;
}
