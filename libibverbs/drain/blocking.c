// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The blocking calls: a handle, and a loop that polls for it. They nap between polls and leave the
 * completion channel alone: its events are the program's, and some providers raise none for a
 * flush.
 */
#include <poll.h>
#include <sys/param.h>

#include "deadline.h"
#include "handle.h"

#define POLL_BATCH 32
#define SHORTEST_NAP_NS 16000
/* libmana holds the event back for up to a second, while a failed QP's messages wait for WRs. */
#define LAST_WQE_GRACE_NS (2 * NS_PER_S)

/*
 * Last WQE Reached comes once. If the QP was in ERR before this call and one of its events has been
 * acknowledged, that may have been the one: verbs keep no record of which it was. We then go by how
 * long the QP has been silent.
 */
struct silence {
	bool may_end_the_wait;
	int64_t longest_ns;  /* Half of the timeout. */
	int64_t since_ns;    /* The send marker, or the QP's latest completion after it. */
	int64_t callback_ns; /* Spent in on_wc since then. The SRQ may be waiting for its posts. */
};

/* No other thread knows of the drain, so its state is read here without the lock. */
struct waiter {
	struct ibv_drain drain;
	const struct ibv_drain_attr *attr;
	unsigned int queues;
	int64_t deadline_ns;
	struct silence silence;
	int cancel_state; /* The caller's. */
	bool found_work;
};

static void hand_over(struct waiter *waiter, const struct ibv_wc *wcs, int count)
{
	struct silence *silence = &waiter->silence;
	int64_t start_ns = now_ns();
	bool any_ours = false;

	for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
		any_ours |= wc->qp_num == waiter->drain.qp->qp_num;
		if (!ibv_drain_is_marker(wc))
			waiter->attr->on_wc(wc, waiter->attr->context);
	}
	if (any_ours) {
		silence->since_ns = now_ns();
		silence->callback_ns = 0;
	} else {
		silence->callback_ns += now_ns() - start_ns;
	}
}

/* Hands on what the CQ holds, up to its capacity, since other QPs may refill it for ever. */
static int sweep_cq(struct waiter *waiter, struct ibv_cq *cq)
{
	struct ibv_wc wc[POLL_BATCH];
	int64_t total = 0;
	int count;

	do {
		count = ibv_poll_cq(cq, POLL_BATCH, wc);
		if (count < 0)
			return EIO;
		if (count)
			hand_over(waiter, wc, count);
		drain_note_poll(&waiter->drain, cq, wc, count);
		total += count;
	} while (count && total < cq->cqe && now_ns() < waiter->deadline_ns);

	waiter->found_work |= total > 0;
	return 0;
}

static int sweep_cqs(struct waiter *waiter)
{
	struct ibv_qp *qp = waiter->drain.qp;
	int err = 0;

	if (waiter->queues & IBV_DRAIN_SQ)
		err = sweep_cq(waiter, qp->send_cq);
	if (!err && (waiter->queues & IBV_DRAIN_RQ))
		err = sweep_cq(waiter, qp->recv_cq);
	return err;
}

static bool has_acknowledged_an_event(struct ibv_qp *qp)
{
	uint32_t acknowledged;

	pthread_mutex_lock(&qp->mutex);
	acknowledged = qp->events_completed;
	pthread_mutex_unlock(&qp->mutex);
	return acknowledged;
}

static void start_silence(struct waiter *waiter)
{
	const struct ibv_drain *drain = &waiter->drain;

	waiter->silence = (struct silence){
		.may_end_the_wait = drain->was_in_err && has_acknowledged_an_event(drain->qp),
		.longest_ns = (waiter->deadline_ns - now_ns()) / 2,
		.since_ns = now_ns(),
	};
}

/* Silence proves nothing unless the send marker has shown that the device has done its flush. */
static int note_silence(struct waiter *waiter)
{
	const struct silence *silence = &waiter->silence;
	int64_t silent_ns = now_ns() - silence->since_ns;

	if (!silence->may_end_the_wait || waiter->drain.sq.step != QUEUE_DRAINED)
		return 0;
	if (silent_ns - silence->callback_ns < LAST_WQE_GRACE_NS && silent_ns < silence->longest_ns)
		return 0;
	if (!(waiter->queues & IBV_DRAIN_SQ))
		return EALREADY;
	waiter->drain.rq.step = QUEUE_AWAITS_EMPTY_CQ;
	return 0;
}

/* The device has been removed, and every event that it raised has been read. */
static int note_end_of_events(struct waiter *waiter)
{
	if (!waiter->silence.may_end_the_wait)
		return EIO;
	waiter->drain.rq.step = QUEUE_AWAITS_EMPTY_CQ;
	return 0;
}

/* Reads at most one event, and none once ours has come: the rest stay where the program looks. */
static int read_event(struct waiter *waiter)
{
	struct ibv_context *context = waiter->drain.qp->context;
	struct pollfd stream = { .fd = context->async_fd, .events = POLLIN };
	struct ibv_async_event event;
	int ready;

	if (waiter->drain.rq.step != QUEUE_AWAITS_LAST_WQE)
		return 0;
	ready = poll(&stream, 1, 0);
	if (ready <= 0)
		return ready ? 0 : note_silence(waiter);

	/* At the end of the stream the verb fails and leaves errno as it was. */
	errno = EIO;
	if (ibv_get_async_event(context, &event)) {
		if (errno == EIO)
			return note_end_of_events(waiter);
		return errno == EAGAIN || errno == EINTR ? 0 : errno;
	}
	drain_note_event(&waiter->drain, &event);
	if (waiter->attr->on_async_event)
		waiter->attr->on_async_event(&event, waiter->attr->context);
	ibv_ack_async_event(&event);
	waiter->found_work = true;
	return 0;
}

/* The CQs are swept before a marker is posted, so that its completion finds room. */
static int run_once(struct waiter *waiter)
{
	int err;

	waiter->found_work = false;
	err = read_event(waiter);
	if (!err)
		err = sweep_cqs(waiter);
	return err ? err : ibv_drain_status(&waiter->drain);
}

static void abandon(void *drain)
{
	drain_cleanup(drain);
}

/* The one place where the thread can be cancelled: all that was read has been handed over. */
static void nap(struct waiter *waiter, int64_t ns)
{
	struct timespec length = to_timespec(ns);

	pthread_cleanup_push(abandon, &waiter->drain);
	restore_cancellation(waiter->cancel_state);
	pthread_testcancel();
	if (length.tv_nsec)
		nanosleep(&length, NULL);
	forbid_cancellation();
	pthread_cleanup_pop(false);
}

static int run(struct waiter *waiter)
{
	int64_t nap_ns = 0;

	for (int round = 0;; round++) {
		int status = run_once(waiter);

		if (status != EINPROGRESS)
			return status;
		/* The first round only posts the markers: look for them, however late it is. */
		if (round && now_ns() >= waiter->deadline_ns)
			return waiter->drain.removal_deadline_ns ? EIO : ETIMEDOUT;
		if (!round || waiter->found_work)
			nap_ns = 0;
		else
			nap_ns = MIN(MAX(2 * nap_ns, SHORTEST_NAP_NS), LONGEST_NAP_NS);
		nap(waiter, nap_ns);
	}
}

static int drain_queues(struct ibv_qp *qp, unsigned int queues, const struct ibv_drain_attr *attr)
{
	struct waiter waiter = { .attr = attr, .queues = queues };
	int err;

	if (!attr || !attr->on_wc)
		return EINVAL;
	waiter.deadline_ns = deadline_after(attr->timeout_ms);
	waiter.cancel_state = forbid_cancellation();
	err = drain_init(&waiter.drain, qp, queues, attr);
	if (!err) {
		start_silence(&waiter);
		err = run(&waiter);
		drain_cleanup(&waiter.drain);
	}
	restore_cancellation(waiter.cancel_state);
	return err;
}

int ibv_drain_qp(struct ibv_qp *qp, const struct ibv_drain_attr *attr)
{
	return drain_queues(qp, IBV_DRAIN_SQ | IBV_DRAIN_RQ, attr);
}

int ibv_drain_sq(struct ibv_qp *qp, const struct ibv_drain_attr *attr)
{
	return drain_queues(qp, IBV_DRAIN_SQ, attr);
}

int ibv_drain_rq(struct ibv_qp *qp, const struct ibv_drain_attr *attr)
{
	return drain_queues(qp, IBV_DRAIN_RQ, attr);
}
