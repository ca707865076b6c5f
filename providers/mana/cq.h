// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: the device's ring, and the completions that software adds to it. */
#ifndef MANA_CQ_H
#define MANA_CQ_H

#include "buf.h"

/* The free part of a poller's array. */
struct mana_wcs {
	struct ibv_wc *next;
	struct ibv_wc *end;
};

/* A queue that owes its CQ completions which no CQE will announce. See backlog.c. */
struct mana_debtor {
	/* Runs under the CQ's lock. Returns false if it ran out of room. */
	bool (*pay)(struct mana_debtor *debtor, struct mana_wcs *wcs);
	/* Under the backlog lock. */
	TAILQ_ENTRY(mana_debtor) link;
	bool listed;
	bool due_known;
	uint32_t due; /* Its turn comes when the CQ's head reaches this index. */
};

/* Reasons why a poll must take the general path, even if the ring is empty. */
enum {
	MANA_CQ_SEAM = 1 << 0,
	MANA_CQ_BACKLOG = 1 << 1,
	MANA_CQ_OVERFLOWED = 1 << 2,
	MANA_CQ_ETHERNET = 1 << 3,
	MANA_CQ_MUTED = 1 << 4, /* One of its QPs is. */
};

struct mana_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};

	/*
	 * Under the lock. An empty poll reads the first three without it; the backlog lock guards
	 * changes to attention and shortcut_end. Indices count CQEs from the ring's size up.
	 */
	own_cache_line struct gdma_cqe *_Atomic next;
	/* That of the previous lap, which the next CQE has until written. */
	atomic_uint stale_owner;
	atomic_uint attention;
	/* The last slot, where the ring wraps; or the first, while the CQ wants attention. */
	struct gdma_cqe *_Atomic shortcut_end;
	struct mana_lock lock;
	uint32_t owner;
	struct gdma_cqe *last;
	struct mana_context *ctx;
	struct gdma_cqe *ring;
	uint32_t entries;
	uint32_t id;
	atomic_uint lap_start; /* The index of ring[0] on this lap. */
	uint32_t rung;	       /* The index in the last doorbell. */
	uint32_t answered;     /* Arming has seen to the CQEs before this one. */

	/* Held from ibv_start_poll() to ibv_end_poll(), for the sake of the current completion. */
	struct mana_lock session;
	struct ibv_wc current;

	own_cache_line struct mana_lock backlog_lock;
	TAILQ_HEAD(, mana_debtor) backlog;
	uint32_t debtors;
	bool unannounced; /* The backlog has grown since the last event. */
	bool armed;
	uint32_t armed_index;
	struct mana_chore wake;
	struct mana_chore report_overflow;

	/* Under the control lock. */
	struct mana_buf buf;
	struct mana_buf old_buf;
	struct mana_pd *pd;
	int vector;
	uint32_t users;
	uint32_t watched;     /* No CQE before this one is left for watch.c to look at. */
	uint32_t promised;    /* Entries beyond ibv.cqe that its QPs may fill. */
	bool crowded;	      /* They are more than it has, and the log has said so. */
	uint32_t comp_events; /* Read from kernel CQs that are gone. */
	uint32_t async_events;
	struct mana_waker *waker;
	bool wake_failed;
	struct mana_cq *stands_for; /* In a waker's hidden CQ, the application's. */
};

static inline struct mana_cq *to_cq(struct ibv_cq *ibv)
{
	return container_of(ibv, struct mana_cq, ibv);
}

static inline bool mana_cq_is_ethernet(struct mana_cq *cq)
{
	return load_relaxed(&cq->attention) & MANA_CQ_ETHERNET;
}

/* Without the lock, the result may be too low, but never too high. */
static inline uint32_t mana_cq_head(struct mana_cq *cq)
{
	uint32_t lap_start = load_acquire(&cq->lap_start);

	return lap_start + (load_relaxed(&cq->next) - cq->ring);
}

/*
 * Fetches the next CQE's last word, and returns false if the ring is empty. Needs no lock: a stale
 * pointer finds a consumed CQE, which only looks new.
 */
static inline bool mana_cq_glance(struct mana_cq *cq, struct gdma_cqe **cqe, uint32_t *info)
{
	uint32_t stale_owner = load_acquire(&cq->stale_owner);

	*cqe = load_relaxed(&cq->next);
	*info = load_acquire(&(*cqe)->info);
	return field_get(GDMA_CQE_OWNER, *info) != stale_owner;
}

static inline bool mana_cq_ring_is_empty(struct mana_cq *cq)
{
	struct gdma_cqe *cqe;
	uint32_t info;

	return !mana_cq_glance(cq, &cqe, &info);
}

static inline bool mana_cq_is_new(const struct mana_cq *cq, uint32_t info)
{
	return field_get(GDMA_CQE_OWNER, info) == cq->owner;
}

/* Call with the last word of a new CQE, before reading the rest. */
static inline struct mana_qp *mana_cq_find_qp(struct mana_cq *cq, uint32_t info)
{
	/* The owner comes first, or we could pair it with the body from the previous lap. */
	dma_read_barrier();
	return mana_qp_table_find(&cq->ctx->qps, info);
}

/* cq_ring.c: those that change the CQ need its lock. */
void mana_cq_start_ring(struct mana_cq *cq);
void mana_cq_doorbell(struct mana_cq *cq, uint32_t index, bool arm);
void mana_cq_wrap(struct mana_cq *cq);
bool mana_cq_is_written(struct mana_cq *cq, uint32_t index);
struct gdma_cqe *mana_cq_peek(struct mana_cq *cq, uint32_t index);
uint32_t mana_cq_tail(struct mana_cq *cq);
void mana_cq_purge(struct mana_cq *cq, const struct mana_qp *qp);

static inline void mana_cq_advance(struct mana_cq *cq, struct gdma_cqe *consumed)
{
	if (unlikely(consumed == cq->last))
		mana_cq_wrap(cq);
	else
		store_relaxed(&cq->next, consumed + 1);
}

/* backlog.c */
void mana_cq_owe(struct mana_cq *cq, struct mana_debtor *debtor);
void mana_cq_forgive(struct mana_cq *cq, struct mana_debtor *debtor);
void mana_cq_collect(struct mana_cq *cq, struct mana_wcs *wcs);
void mana_cq_flag(struct mana_cq *cq, unsigned int flag, bool on);
void mana_cq_overflowed(struct mana_cq *cq);
void mana_cq_note_armed(struct mana_cq *cq, uint32_t index);
bool mana_cq_claim_event(struct mana_cq *cq);

/* waker.c */
void mana_cq_wake(struct mana_chore *chore);
int mana_waker_destroy(struct mana_cq *cq);

/* cq.c: the first three need the control lock. */
struct mana_cq *mana_cq_create_hidden(struct mana_cq *visible);
int mana_cq_suit(struct mana_cq *cq, bool ethernet, uint32_t spare);
int64_t mana_cq_room(const struct mana_cq *cq);
struct ibv_cq *mana_create_cq(struct ibv_context *ibv, int cqe, struct ibv_comp_channel *channel,
			      int vector);
struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *ibv, struct ibv_cq_init_attr_ex *attr);
int mana_destroy_cq(struct ibv_cq *ibv);

/* poll.c */
int mana_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);

/* arm.c */
int mana_req_notify_cq(struct ibv_cq *ibv, int solicited_only);

/* poll_ex.c */
void mana_cq_offer_ex(struct mana_cq *cq);

#endif
