// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One hardware ring of a CQ: its indices, owner bits and doorbell.
 *
 * An index counts CQEs and never wraps. The first is the ring's size, because the device calls its
 * first lap 1. The consumer holds the CQ's lock, or the lock of the ring's handler if it has one.
 */
#ifndef MANA_CQ_RING_H
#define MANA_CQ_RING_H

#include "core/buf.h"

/* A CQ as the kernel and the device know it. */
struct mana_kernel_cq {
	struct mana_buf buf;
	uint32_t entries; /* 0 while there is none. */
	uint32_t handle;
	uint32_t id;
};

struct mana_cq;
struct mana_cq_ring;

/* Software that consumes a ring's CQEs itself, under a lock of its own. */
struct mana_cq_handler {
	/* Runs under the CQ's lock. Returns how many completions it has put in @wc. */
	int (*poll)(struct mana_cq_ring *ring, int count, struct ibv_wc *wc);
};

struct mana_cq_ring {
	/* The consumer's. A look for new CQEs reads the first three without a lock. */
	struct gdma_cqe *_Atomic next;
	/* The previous lap's owner bits, which a slot keeps until the device writes it. */
	atomic_uint stale_owner;
	uint32_t owner;
	struct mana_cq_ring *_Atomic following; /* The CQ's rings form a circle. */
	struct gdma_cqe *last;
	struct mana_cq_handler *_Atomic handler;
	struct mana_cq *cq;
	bool for_handler; /* Polls leave its CQEs to a handler. Between handlers it is empty. */
	struct gdma_cqe *base;
	_Atomic uint64_t lap_start; /* The index of base[0] on this lap. */
	uint64_t known_tail;	    /* The device has written at least the CQEs before this one. */

	/* The consumer's too; qp/data/unread.c explains them. */
	_Atomic uint64_t indexed;
	uint32_t *links;
	atomic_uint removed;	 /* CQEs that are marked as removed, and still take room. */
	atomic_uint compactions; /* Odd while CQEs are being moved. */
	uint64_t compacted_tail;

	/* Under the CQ's source lock, which this points to. */
	struct mana_lock *source_lock;
	char *doorbells;
	uint64_t rung; /* The index in the last doorbell. */
	uint64_t armed_index;
	bool destroyed; /* Destroyed in the kernel, by an ibv_destroy_cq() that then failed. */

	/* Under the control lock. */
	struct mana_kernel_cq kernel;
	atomic_uint reserved; /* The CQEs that it must be able to hold. */
	uint32_t qps;
	uint64_t worst_case;	/* The most CQEs that those could ever leave unread. */
	uint64_t error_scanned; /* The error scan has seen the CQEs before this one. */
};

/* Types that the device does not have, which the consumer gives to CQEs in the ring. */
enum {
	MANA_CQE_NOTED = 0xfe, /* What it says of sends is noted, but they have yet to complete. */
	MANA_CQE_REMOVED = 0xff, /* It is to be skipped. */
};

/* The error scan may be reading the CQE. */
static inline void mana_cqe_set_type(struct gdma_cqe *cqe, uint8_t type)
{
	__atomic_store_n(&cqe->type, type, __ATOMIC_RELAXED);
}

/* Without the consumer's lock, the result may be too low, but never too high. */
static inline uint64_t mana_cq_ring_head(struct mana_cq_ring *ring)
{
	uint64_t lap_start = load_acquire(&ring->lap_start);

	return lap_start + (load_relaxed(&ring->next) - ring->base);
}

static inline struct gdma_cqe *mana_cq_ring_slot(const struct mana_cq_ring *ring, uint64_t index)
{
	return &ring->base[index & (ring->kernel.entries - 1)];
}

/*
 * Loads the next CQE's last word, and returns false if the ring is empty. Needs no lock. If the
 * consumer moves on meanwhile, we may take a consumed CQE for a new one, so check again under the
 * lock; but we never miss a new one.
 */
static inline bool mana_cq_ring_has_next(struct mana_cq_ring *ring, struct gdma_cqe **cqe,
					 uint32_t *info)
{
	uint32_t stale_owner = load_acquire(&ring->stale_owner);

	*cqe = load_acquire(&ring->next);
	*info = load_acquire(&(*cqe)->info);
	return field_get(GDMA_CQE_OWNER, *info) != stale_owner;
}

static inline bool mana_cq_ring_is_empty(struct mana_cq_ring *ring)
{
	struct gdma_cqe *cqe;
	uint32_t info;

	return !mana_cq_ring_has_next(ring, &cqe, &info);
}

static inline bool mana_cq_ring_is_new(const struct mana_cq_ring *ring, uint32_t info)
{
	return field_get(GDMA_CQE_OWNER, info) == ring->owner;
}

/* Needs the CQ's lock, which keeps the handler from being removed. */
static inline int mana_cq_ring_poll_handler(struct mana_cq_ring *ring, int count, struct ibv_wc *wc)
{
	struct mana_cq_handler *handler = load_acquire(&ring->handler);

	return likely(handler) ? handler->poll(ring, count, wc) : 0;
}

/* Makes a ring that has no memory yet. Pollers may look at it, and find it empty. */
void mana_cq_ring_init(struct mana_cq_ring *ring, struct mana_cq *cq, struct mana_lock *source_lock,
		       char *doorbells);

/* These need the CQ's source lock. */
void mana_cq_ring_start(struct mana_cq_ring *ring, const struct mana_kernel_cq *kernel);
void mana_cq_ring_arm(struct mana_cq_ring *ring);
bool mana_cq_ring_has_fired(struct mana_cq_ring *ring);

/* Returns the unread CQE at @index, if the device has written it. Needs no lock. */
struct gdma_cqe *mana_cq_ring_peek(struct mana_cq_ring *ring, uint64_t index);

/*
 * Whether the device has come round and overwritten unread CQEs. The owner bits cannot tell that
 * after seven or eight laps, so a consumed CQE is given queue id 0, which no RDMA queue has. Needs
 * no lock.
 */
bool mana_cq_ring_is_lapped(struct mana_cq_ring *ring);

static inline bool mana_cqe_is_consumed(const struct gdma_cqe *cqe)
{
	return !(load_acquire(&cqe->info) & GDMA_CQE_QUEUE);
}

static inline void mana_cqe_consume(struct gdma_cqe *cqe)
{
	store_release(&cqe->info, load_relaxed(&cqe->info) & GDMA_CQE_OWNER);
}

/* The rest are for the consumer. The tail is the first CQE that the device has yet to write. */
uint64_t mana_cq_ring_tail(struct mana_cq_ring *ring);
void mana_cq_ring_wrap(struct mana_cq_ring *ring);
void mana_cq_ring_remove(struct mana_cq_ring *ring, uint64_t index);
void mana_cq_ring_compact(struct mana_cq_ring *ring);

static inline void mana_cq_ring_advance(struct mana_cq_ring *ring, struct gdma_cqe *consumed)
{
	mana_cqe_consume(consumed);
	if (unlikely(consumed == ring->last))
		mana_cq_ring_wrap(ring);
	else
		store_release(&ring->next, consumed + 1);
}

/* The entries that no QP has reserved and no removed CQE takes. */
static inline int64_t mana_cq_ring_room(struct mana_cq_ring *ring)
{
	return (int64_t)ring->kernel.entries - ring->reserved - load_relaxed(&ring->removed);
}

#endif
