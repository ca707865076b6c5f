// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Markers: empty work requests whose completion shows that all before them have retired. */
#ifndef DRAIN_MARKER_H
#define DRAIN_MARKER_H

#include <infiniband/verbs.h>

/* Where the send marker of a UD QP is addressed. */
struct marker_route {
	struct ibv_ah *ah;
	uint32_t qkey;
};

uint64_t marker_new_id(void);

/* These return 0 or an errno, which is EAGAIN if and only if the queue is full. */
int marker_post_send(struct ibv_qp *qp, uint64_t id, const struct marker_route *route);
int marker_post_recv(struct ibv_qp *qp, uint64_t id);

int marker_route_create(struct marker_route *route, struct ibv_qp *qp);
void marker_route_destroy(struct marker_route *route);

/* Providers fail with an errno, with its negative, or with -1 and errno set. */
static inline int verb_errno(int result)
{
	if (result == -1)
		return errno ? errno : EIO;
	return result < 0 ? -result : result;
}

#endif
