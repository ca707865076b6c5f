// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues: the device's ring, and the completions that software adds to it. */
#ifndef MANA_CQ_H
#define MANA_CQ_H

#include "core/buf.h"
#include "core/control.h"

/* The free part of a poller's array. */
struct mana_wcs {
	struct ibv_wc *next;
	struct ibv_wc *end;
};

/* A queue that has completions which no CQE will announce. See source.c. */
struct mana_cq_source {
	/* Runs under the CQ's lock. Returns false if it ran out of room. */
	bool (*poll)(struct mana_cq_source *source, struct mana_wcs *wcs);
	/* Under the source lock. */
	TAILQ_ENTRY(mana_cq_source) link;
	bool listed;
	bool due_known;
	uint32_t due; /* Its turn comes when the CQ's head reaches this index. */
};

/* Reasons why a poll must take the general path, even if the ring is empty. */
enum {
	MANA_CQ_SEAM = 1 << 0,
	MANA_CQ_SOURCES = 1 << 1,
	MANA_CQ_OVERFLOWED = 1 << 2,
	MANA_CQ_ETHERNET = 1 << 3,
	MANA_CQ_MUTED = 1 << 4, /* One of its QPs is. */
};

struct mana_cq;

/* What a CQ needs from the layers above. Both run under the control lock. */
struct mana_cq_ops {
	/* Raises a completion event, for a completion that no CQE announces. */
	void (*raise_event)(struct mana_cq *cq);
	/* Frees ops_state, before the CQ is destroyed. */
	int (*release)(struct mana_cq *cq);
};

struct mana_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};

	/*
	 * Under the lock. An empty poll reads the first three without it; the source lock guards
	 * changes to slow_path and shortcut_end. Indices count CQEs from the ring's size up.
	 */
	own_cache_line struct gdma_cqe *_Atomic next;
	/* That of the previous lap, which the next CQE has until written. */
	atomic_uint stale_owner;
	atomic_uint slow_path;
	/* The last slot, where the ring wraps; or the first, while a slow-path flag is set. */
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
	uint32_t rearmed;      /* Arming has seen to the CQEs before this one. */

	/* Held from ibv_start_poll() to ibv_end_poll(), for the sake of the current completion. */
	struct mana_lock session;
	struct ibv_wc current;

	own_cache_line struct mana_lock source_lock;
	TAILQ_HEAD(, mana_cq_source) sources;
	uint32_t source_count;
	bool unannounced; /* A source has been added since the last event. */
	bool armed;
	uint32_t armed_index;
	struct mana_deferred wake;
	struct mana_deferred report_overflow;

	/* Under the control lock. */
	struct mana_buf buf;
	struct mana_buf old_buf;
	struct mana_pd *pd;
	int vector;
	uint32_t users;
	uint32_t error_scanned; /* No CQE before this one is left for the error scan to look at. */
	uint32_t promised;	/* Entries beyond ibv.cqe that its QPs may fill. */
	bool crowded;		/* They are more than it has, and the log has said so. */
	uint32_t comp_events;	/* Read from kernel CQs that are gone. */
	uint32_t async_events;
	const struct mana_cq_ops *ops;
	void *ops_state;
	struct mana_cq *stands_for; /* If the CQ is hidden, the one that its events name. */
};

static inline struct mana_cq *to_cq(struct ibv_cq *ibv)
{
	return container_of(ibv, struct mana_cq, ibv);
}

static inline bool mana_cq_is_ethernet(struct mana_cq *cq)
{
	return load_relaxed(&cq->slow_path) & MANA_CQ_ETHERNET;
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

/* Creating and changing need the control lock. */
struct mana_cq *mana_cq_create(struct mana_context *ctx, const struct ibv_cq_init_attr_ex *attr,
			       const struct mana_cq_ops *ops, struct mana_cq *stands_for);
int mana_cq_suit(struct mana_cq *cq, bool ethernet, uint32_t spare);
int64_t mana_cq_room(const struct mana_cq *cq);
int mana_destroy_cq(struct ibv_cq *ibv);

#endif
