// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shared receive queues, in software.
 *
 * The device has none, and a receive cannot be taken back from a live QP, so lending the
 * application's buffers would strand them on idle QPs. Instead each member QP keeps private buffers
 * posted. When a poll finds a message in one, it copies that to the SRQ's oldest WR and posts the
 * buffer again. A message that finds the SRQ empty is held, in order, until a WR is posted.
 */
#ifndef MANA_SRQ_H
#define MANA_SRQ_H

#include "core/mr.h"
#include "qp/data/qp.h"
#include "soft/context.h"

struct mana_srq_piece {
	char *data;
	uint32_t length;
	uint32_t lkey;
};

struct mana_srq_wr {
	uint64_t wr_id;
	uint32_t length;
	uint32_t count; /* 0 if a piece lies outside its MR, or that is gone. */
	struct mana_srq_piece pieces[];
};

struct mana_srq {
	struct ibv_srq ibv;
	struct mana_context *ctx;

	/* Under the lock. */
	own_cache_line struct mana_lock lock;
	bool sized; /* A WR has been posted, and no member waits. Set under both locks. */
	uint32_t head;
	uint32_t tail;
	uint32_t max_wr;
	uint32_t max_sge;
	uint32_t limit;
	char *wrs;
	uint32_t wr_mask;
	uint32_t wr_bytes;
	uint32_t buffer_bytes; /* Of each private buffer. It grows only while no member has any. */
	uint32_t filled;
	struct mana_mr_view view; /* The MR last used. */
	TAILQ_HEAD(, mana_srq_member) starved;
	struct mana_deferred report_limit;

	/* Under the control lock. */
	struct mana_mr_observer observer;
	LIST_HEAD(, mana_srq_member) members;
	uint32_t async_events;
};

/* What a CQE said of a message. */
struct mana_srq_message {
	uint16_t type;
	uint16_t vendor_err;
	uint32_t length;
	uint32_t operand;
};

struct mana_srq_member {
	struct mana_srq *srq;
	struct mana_qp *qp;
	uint32_t depth;
	uint32_t buffer_mask;
	uint32_t buffer_stride;

	/* Under the receive CQ's lock. Counts of private receives, which are used in order. */
	uint32_t posted;
	uint32_t rung;
	uint32_t arrived;
	uint32_t delivered;

	/* Under the SRQ's lock. */
	TAILQ_ENTRY(mana_srq_member) starved_link;
	bool starved;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq_member) link;
	bool unfilled; /* It is past INIT, and waits for the SRQ's first WR to size its buffers. */
	struct mana_buf buffers;

	struct mana_srq_message held[]; /* From delivered to arrived. */
};

static inline struct mana_srq_member *mana_srq_member(const struct mana_qp *qp)
{
	return qp->recv_state;
}

static inline struct mana_srq *to_srq(struct ibv_srq *ibv)
{
	return container_of(ibv, struct mana_srq, ibv);
}

static inline struct mana_srq_wr *mana_srq_wr(const struct mana_srq *srq, uint32_t index)
{
	return (struct mana_srq_wr *)(srq->wrs + (index & srq->wr_mask) * srq->wr_bytes);
}

static inline char *mana_srq_buffer(const struct mana_srq_member *member, uint32_t index)
{
	return member->buffers.data + (size_t)(index & member->buffer_mask) * member->buffer_stride;
}

/* srq.c */
struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr);
int mana_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask);
int mana_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr);
int mana_destroy_srq(struct ibv_srq *ibv);

/* member.c: the first three need the control lock. */
int mana_srq_join(struct mana_qp *qp);
int mana_srq_start(struct mana_qp *qp);
void mana_srq_rewind(struct mana_qp *qp);
void mana_srq_fill_members(struct mana_srq *srq);
void mana_srq_leave(struct mana_qp *qp);

/* datapath.c: the first four need the receive CQ's lock. */
void mana_srq_ring(struct mana_qp *qp);
int mana_srq_take(struct mana_qp *qp, const struct gdma_cqe *cqe, struct ibv_wc *wc);
bool mana_srq_take_error(struct mana_qp *qp, uint32_t vendor_err);
bool mana_srq_poll_held(struct mana_cq_source *source, struct mana_wcs *wcs);
void mana_srq_release_held(struct mana_qp *qp);
void mana_srq_unstarve(struct mana_srq_member *member);
int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif
