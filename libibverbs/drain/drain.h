// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Draining a queue pair: retiring every work request posted to it, so that its buffers can be
 * freed. For any verbs device. See ibv_drain_qp(3) and ibv_drain_begin(3).
 */
#ifndef INFINIBAND_DRAIN_H
#define INFINIBAND_DRAIN_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ibv_drain_flags {
	/* For devices that do not flush what is posted after the move to ERR. */
	IBV_DRAIN_MARKERS_FIRST = 1 << 0,
	/* The QP is on an SRQ, and its Last WQE Reached event has been read already. */
	IBV_DRAIN_LAST_WQE_SEEN = 1 << 1,
};

/* Zero is a sound default for everything but on_wc. */
struct ibv_drain_attr {
	uint32_t comp_mask; /* Names later additions; must be 0. */
	uint32_t flags;	    /* enum ibv_drain_flags */
	/* Gets every completion polled, of whichever QP, but for the markers. */
	void (*on_wc)(const struct ibv_wc *wc, void *context);
	/* Gets every async event read, which is acknowledged when it returns. */
	void (*on_async_event)(const struct ibv_async_event *event, void *context);
	void *context;
	int timeout_ms; /* 0 is 60 seconds, and negative is forever. */
};

/*
 * The blocking calls move the QP to ERR and poll until it is drained. They need its CQs, and with
 * an SRQ the context's async events, to themselves. They return 0 or an errno.
 */
int ibv_drain_qp(struct ibv_qp *qp, const struct ibv_drain_attr *attr);
int ibv_drain_sq(struct ibv_qp *qp, const struct ibv_drain_attr *attr);
int ibv_drain_rq(struct ibv_qp *qp, const struct ibv_drain_attr *attr);

/* Whether this is the completion of a marker, of any drain, even one that has ended. */
bool ibv_drain_is_marker(const struct ibv_wc *wc);

/* A drain in progress, for programs that do their own polling. */
struct ibv_drain;

enum ibv_drain_queues {
	IBV_DRAIN_SQ = 1 << 0,
	IBV_DRAIN_RQ = 1 << 1,
};

/* Returns NULL with errno set on failure. attr may be NULL; callbacks and timeout are unused. */
struct ibv_drain *ibv_drain_begin(struct ibv_qp *qp, unsigned int queues,
				  const struct ibv_drain_attr *attr);
void ibv_drain_end(struct ibv_drain *drain);

/* These return 0 once the QP is drained, EINPROGRESS until then, or the errno of a failure. */
int ibv_drain_feed_cq(struct ibv_drain *drain, const struct ibv_cq *cq, const struct ibv_wc *wc,
		      int num_entries);
int ibv_drain_feed_event(struct ibv_drain *drain, const struct ibv_async_event *event);
int ibv_drain_status(struct ibv_drain *drain);

/* Sleeps while another thread feeds the drain. Returns ETIMEDOUT in place of EINPROGRESS. */
int ibv_drain_wait(struct ibv_drain *drain, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
