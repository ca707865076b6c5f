// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What every kind of QP has. RC and UC, UD and raw packet QPs each begin with it. */
#ifndef MANA_QP_H
#define MANA_QP_H

#include "cq/cq.h"
#include "qp/refusal.h"

struct mana_qp;

/* Reasons why a post leaves the fast path. */
enum {
	MANA_QP_OWN_POSTS = 1 << 0, /* It is not RC or UC, and its ops post for it. */
	MANA_QP_MUTED = 1 << 1,	    /* A reset or destroy is under way. */
	MANA_QP_STOPPED = 1 << 2,   /* DMA has ended: every WR is ours to flush. */
	MANA_QP_STAGED = 1 << 3,    /* Software holds sends back; see data/stage.h. */
};

/* One kind of QP. */
struct mana_qp_ops {
	size_t size_bytes;

	/* These five run under the control lock. */
	int (*create)(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr);
	int (*modify)(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);
	/* Returns the state, having looked for a failure that has yet to be noticed. */
	enum ibv_qp_state (*query_state)(struct mana_qp *qp);
	/* Moves the QP to ERR, after the device has gone. Null if it has no states. */
	void (*stop)(struct mana_qp *qp);
	/* Stops the QP for good. If that fails, the QP still works. */
	int (*destroy)(struct mana_qp *qp);

	/* Frees what create has allocated, even if that failed halfway. */
	void (*release)(struct mana_qp *qp);

	/* Null for RC and UC, whose posts take no indirect call. */
	int (*post_send)(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
	int (*post_recv)(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
};

struct mana_qp {
	/* Every post reads the start of the ibv_qp, so these two cost no other cache line. */
	own_cache_line atomic_uint slow_path;
	_Atomic enum ibv_qp_state state; /* As the kernel last agreed to it. */
	union {
		struct ibv_qp ibv;
		struct verbs_qp verbs;
	};

	const struct mana_qp_ops *ops;
	struct mana_context *ctx;
	struct ibv_qp_cap cap;
	uint32_t forced_flags; /* IBV_SEND_SIGNALED, with sq_sig_all. */

	/* Under the control lock. */
	LIST_ENTRY(mana_qp) link;
	struct ibv_qp_attr attr;
	uint32_t async_events;
	struct mana_stall stall;
};

static_assert(offsetof(struct mana_qp, ibv.qp_num) < CACHE_LINE_BYTES,
	      "a poll touches one line of the ibv_qp");

static inline struct mana_qp *to_qp(struct ibv_qp *ibv)
{
	return container_of(ibv, struct mana_qp, ibv);
}

static inline struct mana_cq *mana_send_cq(struct mana_qp *qp)
{
	return to_cq(qp->ibv.send_cq);
}

static inline struct mana_cq *mana_recv_cq(struct mana_qp *qp)
{
	return to_cq(qp->ibv.recv_cq);
}

static inline bool mana_qp_is_raw(const struct mana_qp *qp)
{
	return qp->ibv.qp_type == IBV_QPT_RAW_PACKET;
}

static inline bool mana_qp_is_rc_or_uc(const struct mana_qp *qp)
{
	return qp->ibv.qp_type == IBV_QPT_RC || qp->ibv.qp_type == IBV_QPT_UC;
}

#endif
