// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The state of one drain, which the blocking calls share with the public handle. */
#ifndef DRAIN_HANDLE_H
#define DRAIN_HANDLE_H

#include <pthread.h>

#include <infiniband/drain.h>

#include "marker.h"

enum queue_step {
	QUEUE_DRAINED,	    /* Or not asked for. */
	QUEUE_NEEDS_MARKER, /* Not posted yet, or the queue was full. */
	QUEUE_AWAITS_MARKER,
	QUEUE_AWAITS_LAST_WQE, /* On an SRQ, in place of the two above. */
	QUEUE_AWAITS_EMPTY_CQ,
};

struct drain_queue {
	enum queue_step step;
	uint64_t marker_id;
	bool has_no_slots;
};

/* What follows `lock` is protected by it. */
struct ibv_drain {
	struct ibv_qp *qp;
	struct marker_route route;
	int64_t recv_cq_capacity; /* On an SRQ: the most completions that can be ahead of ours. */

	pthread_mutex_t lock;
	pthread_cond_t finished;
	struct drain_queue sq, rq;
	int64_t others_polled; /* Since Last WQE Reached, and since the QP's latest completion. */
	bool was_in_err;
	bool needs_move_to_err;
	int64_t removal_deadline_ns; /* Not 0 while we wait for the provider to notice a removal. */
	int error;
};

/*
 * A verb or a callback may be a cancellation point. A thread that ended there could leave the lock
 * held, a completion unreported or an event unacknowledged. So we allow it only where we sleep.
 */
static inline int forbid_cancellation(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void restore_cancellation(int state)
{
	pthread_setcancelstate(state, NULL);
}

/* All of ibv_drain_begin() but posting the markers, which any later call does. */
int drain_init(struct ibv_drain *drain, struct ibv_qp *qp, unsigned int queues,
	       const struct ibv_drain_attr *attr);
void drain_cleanup(struct ibv_drain *drain);

/* Feeding, without the lock and without posting. */
void drain_note_poll(struct ibv_drain *drain, const struct ibv_cq *cq, const struct ibv_wc *wc,
		     int num_entries);
void drain_note_event(struct ibv_drain *drain, const struct ibv_async_event *event);

#endif
