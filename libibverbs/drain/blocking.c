// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The blocking calls: a handle, and a loop that polls for it. They nap between polls and leave the
 * completion channel alone: its events are the program's, and some providers raise none for a
 * flush.
 */
#include <poll.h>

#include "deadline.h"
#include "handle.h"

#define POLL_BATCH 32
#define SHORTEST_NAP_NS 16000
#define LAST_WQE_GRACE_NS NS_PER_S

/* No other thread knows of the drain, so its state is read here without the lock. */
struct waiter {
	struct ibv_drain drain;
	const struct ibv_drain_attr *attr;
	unsigned int queues;
	int64_t deadline_ns;
	int64_t grace_ns;
	int64_t sq_drained_ns;
	bool found_work;
};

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
		for (int i = 0; i < count; i++)
			if (!ibv_drain_is_marker(&wc[i]))
				waiter->attr->on_wc(&wc[i], waiter->attr->context);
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

/*
 * Last WQE Reached comes once. If the QP was in ERR before this call and one of its events has been
 * acknowledged, an earlier drain may have read it: verbs keep no record of which event that was.
 * Returns how long to wait for it in that case.
 */
static int64_t last_wqe_grace(const struct waiter *waiter)
{
	struct ibv_qp *qp = waiter->drain.qp;
	int64_t half_timeout_ns = (waiter->deadline_ns - now_ns()) / 2;
	uint32_t acknowledged;

	if (!waiter->drain.was_in_err || waiter->drain.rq.step != QUEUE_AWAITS_LAST_WQE)
		return INT64_MAX;
	pthread_mutex_lock(&qp->mutex);
	acknowledged = qp->events_completed;
	pthread_mutex_unlock(&qp->mutex);
	if (!acknowledged)
		return INT64_MAX;
	return half_timeout_ns < LAST_WQE_GRACE_NS ? half_timeout_ns : LAST_WQE_GRACE_NS;
}

/* Silence proves nothing unless the send marker has shown that the device has done its flush. */
static int note_silence(struct waiter *waiter)
{
	if (waiter->drain.sq.step != QUEUE_DRAINED)
		return 0;
	if (!waiter->sq_drained_ns)
		waiter->sq_drained_ns = now_ns();
	if (now_ns() - waiter->sq_drained_ns < waiter->grace_ns)
		return 0;
	if (!(waiter->queues & IBV_DRAIN_SQ))
		return EALREADY;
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
	if (ibv_get_async_event(context, &event))
		return errno == EAGAIN || errno == EINTR ? 0 : errno;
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

static int run(struct waiter *waiter)
{
	int64_t nap_ns = 0;

	for (int round = 0;; round++) {
		int status = run_once(waiter);
		struct timespec nap;

		if (status != EINPROGRESS)
			return status;
		/* The first round only posts the markers: look for them, however late it is. */
		if (round && now_ns() >= waiter->deadline_ns)
			return ETIMEDOUT;
		if (!round || waiter->found_work) {
			nap_ns = SHORTEST_NAP_NS;
			continue;
		}
		nap = to_timespec(nap_ns);
		nanosleep(&nap, NULL);
		nap_ns = 2 * nap_ns < LONGEST_NAP_NS ? 2 * nap_ns : LONGEST_NAP_NS;
	}
}

static int drain_queues(struct ibv_qp *qp, unsigned int queues, const struct ibv_drain_attr *attr)
{
	struct waiter waiter = { .attr = attr, .queues = queues };
	int err;

	if (!attr || !attr->on_wc)
		return EINVAL;
	waiter.deadline_ns = deadline_after(attr->timeout_ms);
	err = drain_init(&waiter.drain, qp, queues, attr);
	if (err)
		return err;
	waiter.grace_ns = last_wqe_grace(&waiter);
	err = run(&waiter);
	drain_cleanup(&waiter.drain);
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
