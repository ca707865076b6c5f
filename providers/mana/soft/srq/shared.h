// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shared receive queues, in software: the state that their parts share.
 *
 * The device has no SRQ, and a receive cannot be taken back from a live QP, so lending the
 * application's buffers would strand them on idle QPs. Instead each *member* QP keeps private
 * buffers posted, and a message is copied from there to the SRQ's oldest WR.
 *
 * A member never has more private receives posted than the SRQ has WRs. So a lone QP acknowledges
 * only what has a WR. Members that compete for the last WRs can acknowledge more. Such a message is
 * *held* in its private buffer, in order, until a WR is posted.
 *
 * Members complete their receives on CQ rings of which the SRQ is the handler. A poll reads those
 * directly. When nobody polls, the context's thread does, and *hands over* the completions: they
 * wait in a list of the member's, which is a completion source of its CQ.
 */
#ifndef MANA_SOFT_SRQ_SHARED_H
#define MANA_SOFT_SRQ_SHARED_H

#include "core/mr.h"
#include "qp/data/rc.h"
#include "soft/context.h"

/* What a CQE said of a message. */
struct mana_srq_message {
	uint16_t type;
	uint16_t vendor_err;
	uint32_t length;
	uint32_t operand;
};

struct mana_srq_piece {
	char *data;
	uint32_t length;
	uint32_t lkey;
};

/* A WR is free, then posted, and then perhaps handed over. Each of those is a list. */
struct mana_srq_wr {
	STAILQ_ENTRY(mana_srq_wr) link;
	uint64_t wr_id;
	/* A value of the context's mr_clock at which all of its MRs were registered. */
	uint64_t mr_time;
	uint32_t length;
	uint32_t count;			 /* 0 if a piece lies outside its MR. */
	struct mana_srq_message message; /* Once it is handed over. */
	struct mana_srq_piece pieces[];
};

STAILQ_HEAD(mana_srq_wrs, mana_srq_wr);

struct mana_srq {
	struct ibv_srq ibv;
	struct mana_context *ctx;
	uint32_t max_sge;

	/* Under the lock. */
	own_cache_line struct mana_lock lock;
	/* A WR has been posted, and no member still waits for buffers. Set under both locks. */
	bool sized;
	uint32_t available; /* The WRs in posted. */
	uint32_t max_wr;
	uint32_t limit;
	uint32_t buffer_bytes; /* Of each private buffer. It grows only while no member has any. */
	uint32_t members_with_buffers;
	struct mana_srq_wrs posted;
	struct mana_srq_wr *free;
	uint64_t mr_time;
	uint64_t last_deregistration;
	struct mana_mr_view view; /* The MR last used. */
	uint32_t times_refilled; /* Moves on with each post that finds it empty, and some others. */
	TAILQ_HEAD(, mana_srq_member) holding;
	TAILQ_HEAD(, mana_srq_member) growth_candidates;
	/* Members that have buffers to spare, by how many they are using. See refill.h. */
	LIST_HEAD(, mana_srq_member) short_of_wrs[MANA_SRQ_MAX_DEPTH];

	struct mana_cq_handler handler;
	struct mana_deferred report_limit;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq) link;
	struct mana_mr_observer observer;
	struct mana_srq_slab *slabs; /* The memory of the WRs. */
	uint32_t slab_wrs;
	LIST_HEAD(, mana_cq_ring) rings;
	LIST_HEAD(, mana_srq_member) members;
	LIST_HEAD(, mana_srq_member) failing; /* They are in ERR, and still hold messages. */
	uint32_t member_count;
	uint32_t other_users; /* QPs that take WRs without being members. */
	uint32_t refills_seen;
	uint64_t refilled_ms;
	bool was_empty;
	bool rnr_restore_due;
	uint32_t async_events;
};

#define MANA_SRQ_MAX_BLOCKS 8

struct mana_srq_member {
	/* Under the SRQ's lock. The counts are of private receives, which are used in order. */
	uint32_t posted;
	uint32_t arrived;
	uint32_t delivered; /* From here to arrived, messages are held. */
	uint32_t depth;	    /* How many buffers it has. Set under both locks. */
	/* When delivered gets here, it becomes a candidate for more buffers. */
	uint32_t growth_check_at;
	bool open;	 /* It posts private receives. */
	bool failed;	 /* A receive has failed, so nothing more may be delivered. */
	bool error_seen; /* An error CQE has come. */
	bool is_growth_candidate;
	bool rnr_timer_is_long; /* Set under both locks. See rnr.c. */
	/* It is in ERR, and Last WQE Reached is still to come. Set under both locks. */
	bool awaits_last_wqe;
	struct mana_srq *srq;
	struct mana_rc_qp *qp;
	/* Copied from the QP with its first buffers, so that a message need not go through it. */
	char *first_sge;
	char *doorbells;
	uint64_t doorbell_word; /* For no receives, at the first position. */
	struct mana_srq_wrs handed_over;
	LIST_ENTRY(mana_srq_member) short_link; /* le_prev is NULL if it is on no such list. */
	TAILQ_ENTRY(mana_srq_member) holding_link;
	TAILQ_ENTRY(mana_srq_member) growth_link;
	uint32_t discarded; /* Acknowledged messages that are lost, and not yet reported. */
	struct mana_deferred finish;
	struct mana_deferred shorten_rnr_timer;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq_member) link;
	LIST_ENTRY(mana_srq_member) failing_link;
	bool started; /* It is past INIT, so it has buffers, or gets them at the SRQ's first post.
		       */
	bool cannot_grow; /* Pinning more has failed. */
	uint64_t failed_ms;
	uint64_t growth_checked_ms;
	uint64_t budget_used_bytes;
	uint32_t block_count;
	struct mana_srq_block {
		struct mana_buf buf;
		uint32_t buffers;
	} blocks[MANA_SRQ_MAX_BLOCKS];

	struct mana_srq_message held[MANA_SRQ_MAX_DEPTH]; /* Under the SRQ's lock. */
};

static inline struct mana_srq *to_srq(struct ibv_srq *ibv)
{
	return container_of(ibv, struct mana_srq, ibv);
}

static inline struct mana_srq_member *mana_srq_member(const struct mana_rc_qp *qp)
{
	return qp->recv_state;
}

static inline bool mana_srq_member_holds(const struct mana_srq_member *member)
{
	return member->delivered != member->arrived;
}

#endif
