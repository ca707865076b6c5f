// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Shared receive queues, in software.
 *
 * The device has no SRQ, and a receive cannot be taken back from a live QP, so lending the
 * program's buffers would strand them on idle QPs. Instead each *member* QP has private buffers,
 * and a message is copied from there to the SRQ's oldest WR.
 *
 * A member never posts more receives than the SRQ has WRs, so a lone QP acknowledges only what has
 * a WR. Members that compete for the last WRs can acknowledge more. Such a message is *held* in its
 * private buffer until a WR is posted.
 *
 * Members' receives complete on CQ rings that only the SRQ reads. A poll has it read them. When
 * nobody polls the context's thread does, and the completions wait in a queue.
 */
#ifndef MANA_SOFT_SRQ_H
#define MANA_SOFT_SRQ_H

#include "core/memlock.h"
#include "core/mr.h"
#include "qp/data/rc.h"
#include "soft/context.h"

#define MANA_MAX_SRQ_WR 65536
/* How many buffers a member starts with, if its sender can wait out an RNR. 32 stay posted. */
#define MANA_SRQ_FIRST_DEPTH 40
/* How many it gets once it is busy. */
#define MANA_SRQ_BUSY_DEPTH 160
/* 10.24 ms. A peer that retries only six times still outlasts a sleep of the context's thread. */
#define MANA_SRQ_SHORT_RNR_TIMER 20

/* What a CQE said of a message. */
struct mana_srq_message {
	uint16_t type;
	uint16_t vendor_err;
	uint32_t length;
	uint32_t operand;
};

/* An SGE of a WR, where the CPU finds it. */
struct mana_srq_piece {
	char *data;
	uint32_t length;
	uint32_t lkey;
};

/* A WR is free, then posted, and then completed until the program polls it. */
struct mana_srq_wr {
	STAILQ_ENTRY(mana_srq_wr) link;
	uint64_t wr_id;
	uint64_t mr_time; /* A value of the context's mr_clock at which its MRs were registered. */
	uint32_t length;
	uint32_t count;

	/* Once it is completed. */
	TAILQ_ENTRY(mana_srq_wr) outlet_link;
	struct mana_srq_member *member;
	struct mana_srq_message message;

	struct mana_srq_piece pieces[];
};

STAILQ_HEAD(mana_srq_wrs, mana_srq_wr);

/* A private buffer is idle, posted to its member's RQ, or holding a message. */
struct mana_srq_buffer {
	STAILQ_ENTRY(mana_srq_buffer) link;
	struct mana_srq_block *block;
	char *data;
	struct mana_srq_message message;
	TAILQ_ENTRY(mana_srq_buffer) held_link;
};

STAILQ_HEAD(mana_srq_buffers, mana_srq_buffer);
TAILQ_HEAD(mana_srq_held, mana_srq_buffer);

/* Private buffers of one size, in one MR. */
struct mana_srq_block {
	struct mana_srq_member *member;
	uint32_t buffer_bytes;
	uint32_t lkey;
	/* A larger WR has been posted, so each buffer is dropped after its next message. */
	bool outgrown;
	uint32_t count; /* The buffers that are not dropped. These two are under the SRQ's lock. */

	LIST_ENTRY(mana_srq_block) link;
	struct mana_buf buf;
	uint64_t charged_bytes;
	struct mana_srq_buffer buffers[];
};

/* A ring of a CQ that only the SRQ reads. Under the control lock. */
struct mana_srq_ring {
	LIST_ENTRY(mana_srq_ring) link;
	struct mana_cq_ring *ring;
	uint64_t seen_head; /* When the context's thread last looked. */
	uint64_t charged_bytes;
};

/* What an SRQ has on one CQ. It lasts for as long as a member receives there. */
struct mana_srq_outlet {
	struct mana_cq_handler handler;
	struct mana_srq *srq;
	struct mana_cq *cq;

	/* Under the SRQ's lock. */
	TAILQ_HEAD(, mana_srq_wr) completed; /* The oldest first. The source counts them. */
	uint32_t urgent;		     /* So many of them go before the CQ's flushes. */
	struct mana_cq_source source;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq_outlet) link;
	LIST_HEAD(, mana_srq_ring) rings;
	uint32_t ring_count;
	uint32_t member_count;
};

struct mana_srq_member {
	struct mana_srq *srq;
	struct mana_rc_qp *qp;
	struct mana_srq_outlet *outlet;

	/* Under the SRQ's lock. */
	struct mana_srq_buffers idle;
	struct mana_srq_buffers posted;
	uint32_t posted_total; /* These two count receives since the last reset. */
	uint32_t arrived_total;
	uint32_t in_use;    /* Buffers that are posted or hold a message. */
	uint32_t depth;	    /* Buffers that are not outgrown. Set under both locks. */
	uint32_t low_water; /* See refill.c. */
	uint32_t look_at;   /* When arrived_total gets here, it may be busy enough to grow. */
	bool open;	    /* It may post receives. */
	bool failed;	    /* A WR has failed, so nothing more may be delivered. */
	bool error_seen;    /* An error CQE has come. */
	bool in_error;	    /* The device has written its last CQE. */
	bool wants_look;
	bool met_small_buffer;			  /* A message has failed in an outgrown buffer. */
	LIST_ENTRY(mana_srq_member) waiting_link; /* le_prev is NULL if it is on no such list. */
	TAILQ_ENTRY(mana_srq_member) look_link;
	struct mana_srq_wrs completed; /* Its own among the outlet's. */
	struct mana_srq_buffers held;
	uint32_t held_count;
	uint32_t discarded; /* Acknowledged messages that are lost, and not yet reported. */
	struct mana_deferred finish;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq_member) link;
	LIST_HEAD(, mana_srq_block) blocks;
	bool connected;	   /* It is past INIT, so it has buffers if the SRQ has had a WR. */
	bool cannot_retry; /* We take it that its sender fails, or loses the message, on an RNR. */
	bool awaits_last_wqe;
	TAILQ_ENTRY(mana_srq_member) failing_link;
	uint64_t failed_ms;
	uint64_t looked_ms;
	uint64_t charged_bytes; /* For its RQ's ring. */
};

LIST_HEAD(mana_srq_members, mana_srq_member);

struct mana_srq {
	struct ibv_srq ibv;
	struct mana_context *ctx;
	uint32_t max_sge;
	uint32_t max_depth; /* The firmware's deepest RQ. */

	/* Under the lock. */
	own_cache_line struct mana_lock lock;
	bool held_took_wrs; /* Since the limit was last armed. */
	uint32_t available; /* The WRs in posted. */
	uint32_t limit;
	uint32_t max_wr;   /* These two are set under both locks. */
	uint32_t wr_bytes; /* The largest WR so far, and at least 1; or 0 before the first. */
	struct mana_srq_wrs posted;
	struct mana_srq_wr *free;
	uint64_t mr_time;
	uint64_t last_deregistration;
	struct mana_mr_view view;	  /* The MR last used. */
	struct mana_srq_members *waiting; /* See refill.c. */
	struct mana_srq_held held;	  /* In the order in which they will get WRs. */
	uint32_t held_count;
	TAILQ_HEAD(, mana_srq_member) to_look_at; /* For the context's thread. */
	struct mana_deferred report_limit;

	/* Under the control lock. */
	LIST_ENTRY(mana_srq) link;
	struct mana_mr_observer observer;
	struct mana_srq_slab *slabs; /* The memory of the WRs. */
	uint32_t slab_wrs;
	LIST_HEAD(, mana_srq_outlet) outlets;
	struct mana_srq_members members;
	TAILQ_HEAD(, mana_srq_member) failing; /* They await Last WQE Reached, the oldest first. */
	uint32_t member_count;
	uint32_t other_users; /* QPs that take WRs without being members. */
	/* What the last RC member said on its way to RTS. The next is likely to say the same. */
	enum {
		MANA_SRQ_RETRIES_UNKNOWN,
		MANA_SRQ_RETRIES_ENDLESS,
		MANA_SRQ_RETRIES_FINITE,
	} retries;
	uint64_t discarded_total;
	uint32_t async_events;
};

static inline struct mana_srq *to_srq(struct ibv_srq *ibv)
{
	return container_of(ibv, struct mana_srq, ibv);
}

static inline struct mana_srq_member *mana_srq_member(const struct mana_rc_qp *qp)
{
	return qp->recv_state;
}

static inline const struct mana_srq_config *mana_srq_config(const struct mana_srq *srq)
{
	return &to_soft(srq->ctx)->srq_config;
}

/* The codes rise with the time, but for 0, which is the longest. */
static inline bool mana_srq_rnr_timer_is_long(const struct ibv_qp_attr *attr)
{
	return !attr->min_rnr_timer || attr->min_rnr_timer > MANA_SRQ_SHORT_RNR_TIMER;
}

/* The verbs. */
struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr);
int mana_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask);
int mana_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr);
int mana_destroy_srq(struct ibv_srq *ibv);
int mana_post_srq_recv(struct ibv_srq *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Returns false, having told stderr why, if a variable has a bad value. */
bool mana_srq_config_read(struct mana_srq_config *config);

/* Makes a new RC or UC QP a member, before it has queues. Needs the control lock. */
int mana_srq_join(struct mana_rc_qp *qp);

/* Serves a context's SRQs, and returns when they want their next look. Needs the control lock. */
uint64_t mana_srqs_tick(struct mana_context *ctx, uint64_t now_ms);

/*
 * For a QP whose messages arrive in software, and so needs no private buffers. It counts itself as
 * a user, with a @sign of 1, or no longer, with -1. That needs the control lock.
 */
void mana_srq_count_user(struct ibv_srq *ibv, int sign);

/* How many WRs are posted. */
uint32_t mana_srq_available(struct ibv_srq *ibv);

/*
 * Copies such a message to the oldest WR. Returns false if there is none; otherwise @vendor_err is
 * 0, or says why the WR has failed. The caller runs the deferred work.
 */
bool mana_srq_receive(struct ibv_srq *ibv, const void *data, uint32_t length, uint64_t *wr_id,
		      uint32_t *vendor_err);

/* The rest is for this folder alone. These need the SRQ's lock. */

/*
 * Takes the oldest WR, of which there must be one, and does to it what the device would with
 * @message. Any error is left in the WR's copy of the message.
 */
struct mana_srq_wr *mana_srq_wr_fill(struct mana_srq *srq, const struct mana_srq_message *message,
				     const char *data);

static inline void mana_srq_wr_recycle(struct mana_srq *srq, struct mana_srq_wr *wr)
{
	STAILQ_NEXT(wr, link) = srq->free;
	srq->free = wr;
}

/* Where the RQ has a member's @nth receive since the last reset. */
static inline uint32_t mana_srq_position(uint32_t nth)
{
	return MANA_FIRST_POSITION + nth * GDMA_UNIT_BYTES;
}

/* Call after a member has opened or closed, or its number of buffers in use has fallen. */
void mana_srq_refill(struct mana_srq_member *member);
/* The same, but only notes that the member needs receives. mana_srq_refill_all() must follow. */
void mana_srq_await_wrs(struct mana_srq_member *member);
/* Refills the members that can use the WRs which the SRQ has beyond @available_before. */
void mana_srq_refill_all(struct mana_srq *srq, uint32_t available_before);

/* Queues the completion of @wr. The caller sees to it that the CQ polls the outlet's source. */
void mana_srq_queue_completion(struct mana_srq_wr *wr);
/* Makes the completions that are now queued go before the CQ's flushes. */
void mana_srq_hurry_completions(struct mana_srq_outlet *outlet);
void mana_srq_take_completions(struct mana_srq_outlet *outlet, struct mana_wcs *wcs);
/* Writes the completion of a WR that is not queued, and frees the WR. */
void mana_srq_complete(struct mana_srq_wr *wr, struct ibv_wc *wc);
/* Gives the SRQ back the WRs of a member's completions, which will never be polled. */
void mana_srq_take_back_wrs(struct mana_srq_member *member);

/* Gives new WRs to held messages. The SRQ was empty, and mana_srq_refill_all() must follow. */
void mana_srq_deliver_held(struct mana_srq *srq);
/* Drops the member's held messages, and the receives that it has posted. */
void mana_srq_drop_buffers(struct mana_srq_member *member);
/* Takes in all the messages that a ring has now, and queues their completions. */
void mana_srq_take_in(struct mana_cq_ring *ring);

/* An outlet's handler and its completion source. They take the SRQ's lock. */
int mana_srq_poll_ring(struct mana_cq_ring *ring, int count, struct ibv_wc *wc);
bool mana_srq_poll_queued(struct mana_cq_source *source, struct mana_wcs *wcs);

/* These need the control lock instead. */

/* Has the context's thread serve the SRQs, for as long as one has a member. */
void mana_srq_progress_start(struct mana_context *ctx);

/* Makes @count more WRs. Freeing them needs no lock. */
int mana_srq_wrs_add(struct mana_srq *srq, uint32_t count);
void mana_srq_wrs_free(struct mana_srq *srq);

/* Finds the member a CQ ring, and decides how deep its RQ is. */
int mana_srq_rings_join(struct mana_srq_member *member);
void mana_srq_rings_leave(struct mana_srq_member *member);
/* Makes room in its rings for @depth receives, if it can. Returns how many of those fit. */
uint32_t mana_srq_rings_reserve(struct mana_srq_member *member, uint32_t depth);
/* Gives up the CQ ring's room for more than @depth receives. */
void mana_srq_rings_release(struct mana_srq_member *member, uint32_t depth);

/*
 * Gives a connected member the buffers that it should have for WRs of @wr_bytes, as far as memory
 * allows. Fails only if it cannot have one.
 */
int mana_srq_buffers_fit(struct mana_srq_member *member, uint32_t wr_bytes);
int mana_srq_buffers_fit_all(struct mana_srq *srq, uint32_t wr_bytes);
/* For a member that has been through its buffers: frees outgrown ones, and may add more. */
void mana_srq_buffers_tend(struct mana_srq_member *member, bool busy);
/* The most receives that it can have posted, until it is given more buffers. */
uint32_t mana_srq_buffers_count(struct mana_srq_member *member);
void mana_srq_buffers_free(struct mana_srq_member *member);

/* The QP is in ERR, and the device has written its last CQE. */
void mana_srq_entered_error(struct mana_rc_qp *qp);
/* The deferred work for a member in ERR that holds no more messages. */
void mana_srq_finish(struct mana_deferred *work);
/* Raises Last WQE Reached for the members that have waited too long for WRs. */
void mana_srq_stop_waiting(struct mana_srq *srq, uint64_t now_ms);
/* The QP has been reset or destroyed: drops its messages, and raises no event. */
void mana_srq_abandon(struct mana_srq_member *member);

#endif
