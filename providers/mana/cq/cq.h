// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A CQ is a set of hardware rings, and the completions that software adds to theirs.
 *
 * The device cannot resize a ring, overwrites a full one, and writes CQEs that the application does
 * not count. Most CQs have one ring, which keeps their completions in order; room.c says when
 * another is added. All rings share the CQ's user handle and channel, and stay until the CQ is
 * destroyed, so that a poller can walk them without a lock.
 */
#ifndef MANA_CQ_CQ_H
#define MANA_CQ_CQ_H

#include "core/control.h"
#include "cq/ring.h"

/* The free part of a poller's array. */
struct mana_wcs {
	struct ibv_wc *next;
	struct ibv_wc *end;
};

/* A queue that has completions which no CQE will announce. See source.c. */
struct mana_cq_source {
	/* Runs under the CQ's lock. Returns false if it has more to give. */
	bool (*poll)(struct mana_cq_source *source, struct mana_wcs *wcs);
	/* How many it has, if its owner keeps count. A CQ cannot shrink below that. */
	atomic_uint completions;

	/* Under the source lock. */
	TAILQ_ENTRY(mana_cq_source) link;
	struct mana_cq_sources *list; /* NULL if it is on none. */
	struct mana_cq_ring *behind;  /* A flush waits for this ring's earlier CQEs. */
	uint64_t due; /* That ring's tail when a poller first saw the flush, or 0 until then. */
};

TAILQ_HEAD(mana_cq_sources, mana_cq_source);

/* Reasons why a poll cannot just look at the first ring. */
enum {
	MANA_CQ_MANY_RINGS = 1 << 0,
	MANA_CQ_SOURCES = 1 << 1,
	MANA_CQ_OVERFLOWED = 1 << 2,
	MANA_CQ_ETHERNET = 1 << 3, /* A raw packet queue uses it, and the application polls it. */
	MANA_CQ_FEEDS = 1 << 4,	   /* It has completions that take a system call to find. */
};

/* What a CQ needs from the layers above. */
struct mana_cq_ops {
	/*
	 * Under the control lock. One raises a completion event, for a completion that no CQE
	 * announces. The other comes before the CQ is destroyed.
	 */
	void (*raise_event)(struct mana_cq *cq);
	int (*release)(struct mana_cq *cq);

	/*
	 * While MANA_CQ_FEEDS is set, with the CQ unlocked. One comes before a poll for @count
	 * completions, and adds a source for any that it finds. The other comes after arming.
	 */
	void (*fetch)(struct mana_cq *cq, int count);
	void (*armed)(struct mana_cq *cq);
};

struct mana_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};

	own_cache_line atomic_uint slow_path; /* MANA_CQ_*; it changes under the source lock. */
	struct mana_lock lock;
	int8_t polls_left_in_turn;
	struct mana_context *ctx;
	struct mana_cq_ring *_Atomic turn; /* The ring that the next poll tries first. */
	struct mana_cq_ring first;	   /* It never has a handler. */

	/* Held from ibv_start_poll() to ibv_end_poll(), for the sake of the current completion. */
	own_cache_line struct mana_lock session;
	struct ibv_wc current;

	/* This lock is there even if the CQ is single-threaded. */
	own_cache_line struct mana_lock source_lock;
	struct mana_cq_sources flushing;
	struct mana_cq_sources live;
	uint32_t live_count;
	bool live_go_first;	      /* Alternates, so that neither they nor the rings starve. */
	bool unannounced;	      /* A source has been added since the last event. */
	bool unannounced_unsolicited; /* The same, for one that wakes no solicited-only sleeper. */
	bool armed;
	bool armed_for_unsolicited;
	struct mana_deferred wake;
	struct mana_deferred report_overflow;

	/* Under the control lock. */
	LIST_ENTRY(mana_cq) link;
	struct mana_kernel_cq ethernet; /* What raw packet queues use, in place of the rings. */
	struct mana_pd *pd;
	int vector;
	uint32_t users;
	uint32_t comp_events; /* Events that the application read from rings since destroyed. */
	uint32_t async_events;
	struct mana_stall stall;
	const struct mana_cq_ops *ops;
	/*
	 * Null unless this is a hidden CQ of the provider's. Then it is the application's CQ, in
	 * whose name this one raises completion events.
	 */
	struct mana_cq *visible;
};

static inline struct mana_cq_ring *mana_cq_ring_after(struct mana_cq_ring *ring)
{
	struct mana_cq_ring *following = load_acquire(&ring->following);

	return following == &ring->cq->first ? NULL : following;
}

static inline struct mana_cq_ring *mana_cq_working_ring_from(struct mana_cq_ring *ring)
{
	while (ring && (!ring->kernel.entries || ring->destroyed))
		ring = mana_cq_ring_after(ring);
	return ring;
}

/* Walks the rings that the device knows. Needs the control lock or the source lock. */
#define FOR_EACH_CQ_RING(ring, cq)                                                                 \
	for ((ring) = mana_cq_working_ring_from(&(cq)->first); (ring);                             \
	     (ring) = mana_cq_working_ring_from(mana_cq_ring_after(ring)))

static inline struct mana_cq *to_cq(struct ibv_cq *ibv)
{
	return container_of(ibv, struct mana_cq, ibv);
}

static inline bool mana_cq_is_ethernet(struct mana_cq *cq)
{
	return load_relaxed(&cq->slow_path) & MANA_CQ_ETHERNET;
}

/* Returns the first ring that is not empty, from the one whose turn it is, or NULL. */
static inline struct mana_cq_ring *mana_cq_find_busy_ring(struct mana_cq *cq)
{
	struct mana_cq_ring *start = load_acquire(&cq->turn), *ring = start;

	do {
		if (!mana_cq_ring_is_empty(ring))
			return ring;
	} while ((ring = load_acquire(&ring->following)) != start);
	return NULL;
}

/* create.c. @cq is zeroed and starts an allocation, which destroying it frees. */
int mana_cq_init(struct mana_cq *cq, struct mana_context *ctx,
		 const struct ibv_cq_init_attr_ex *attr, const struct mana_cq_ops *ops,
		 struct mana_cq *visible);
int mana_resize_cq(struct ibv_cq *ibv, int cqe);
int mana_destroy_cq(struct ibv_cq *ibv);

#endif
