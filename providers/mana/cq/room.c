// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds room for QPs in a CQ's rings.
 *
 * A ring's first QP gets room for all that it can ever leave unread, because a QP cannot move to
 * another ring when its CQ is resized. For later QPs we trust cqe, as other providers do, and add a
 * little for the CQEs that complete nothing. Only when that does not fit is a ring added.
 */
#include "cq/room.h"

#include <stdlib.h>

#include "core/memlock.h"
#include "cq/source.h"

/* Each ring is this many times the last, so that thousands of QPs need only a few. */
#define GROWTH 4
#define MAX_GROWN_ENTRIES 65536
/* A program may ask for a huge CQ and use little of it. Beyond these, its QPs must show the need.
 */
#define MAX_ENTRIES_ON_TRUST 16384
#define MEMLOCK_PARTS_ON_TRUST 32
/* The answers to a QP's first arm and to the question before ERR, or an error that fails no WR. */
#define UNCOUNTED_CQES_PER_QP 2
#define MAX_EXPECTED_QPS 512
#define NO_HANDLE UINT32_MAX

static uint32_t entries_for(uint64_t needed)
{
	return mana_ring_bytes(needed * sizeof(struct gdma_cqe)) / sizeof(struct gdma_cqe);
}

/* Whether the firmware takes a ring beyond the kernel's max_cqe is not known. */
static uint32_t sure_entries(const struct mana_context *ctx)
{
	return entries_for(ctx->attr.orig_attr.max_cqe / 2 + 1);
}

static int kernel_destroy(struct mana_cq *cq, struct mana_kernel_cq *kernel)
{
	struct ib_uverbs_destroy_cq req = { .cq_handle = kernel->handle };
	struct ib_uverbs_destroy_cq_resp resp = { 0 };
	int err;

	if (!kernel->entries || kernel->handle == NO_HANDLE)
		return 0;
	err = uverbs_destroyed(uverbs_cmd(&cq->ctx->kernel, IB_USER_VERBS_CMD_DESTROY_CQ,
					  .request = UVERBS_SPAN(req),
					  .response = UVERBS_SPAN(resp)));
	/* A hidden CQ's events name the application's CQ, so they are acknowledged there. */
	(cq->visible ? cq->visible : cq)->comp_events += resp.comp_events_reported;
	if (!err)
		kernel->handle = NO_HANDLE;
	return err;
}

static int kernel_create(struct mana_cq *cq, struct mana_kernel_cq *made, uint32_t entries,
			 bool ethernet)
{
	struct mana_context *ctx = cq->ctx;
	struct ib_uverbs_create_cq req = {
		.user_handle = (uintptr_t)(cq->visible ? &cq->visible->ibv : &cq->ibv),
		.cqe = entries,
		.comp_vector = cq->vector,
		.comp_channel = cq->ibv.channel ? cq->ibv.channel->fd : -1,
	};
	struct ib_uverbs_create_cq_resp resp = { 0 };
	struct mana_abi_cq_req driver_req = { .flags = ethernet ? 0 : MANA_IB_CREATE_RNIC_CQ };
	struct mana_abi_cq_resp driver_resp = { .id = MANA_ABI_NO_ID };
	struct mana_buf buf;
	int err;

	err = mana_buf_alloc(&buf, entries_for(entries) * sizeof(struct gdma_cqe),
			     MANADV_RES_TYPE_CQ, cq->pd, cq->visible ? NULL : &ctx->allocators);
	if (err)
		return err;
	driver_req.ring = (uintptr_t)buf.data;
	err = uverbs_cmd(&ctx->kernel, IB_USER_VERBS_CMD_CREATE_CQ, .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp), .driver_request = UVERBS_SPAN(driver_req),
			 .driver_response = UVERBS_SPAN(driver_resp));
	*made = (struct mana_kernel_cq){ buf, entries, resp.cq_handle, driver_resp.id };
	/* A kernel that has no RC ignores the flag, and makes an Ethernet CQ. */
	if (!err && !ethernet && made->id == MANA_ABI_NO_ID) {
		kernel_destroy(cq, made);
		err = EOPNOTSUPP;
	}
	if (err) {
		mana_buf_free(&buf);
		*made = (struct mana_kernel_cq){ 0 };
	}
	return err;
}

/* Asks for @wanted entries, then for what the firmware surely takes, then for the @least. */
static int kernel_create_rdma(struct mana_cq *cq, struct mana_kernel_cq *made, uint32_t wanted,
			      uint32_t least)
{
	struct mana_context *ctx = cq->ctx;
	uint32_t sure = sure_entries(ctx), entries = MIN(wanted, sure);
	int large_err = 0, err;

	if (wanted > sure && !ctx->refuses_large_rings) {
		large_err = kernel_create(cq, made, wanted, false);
		if (!large_err || (large_err == ENOMEM && least > sure))
			return large_err;
	}
	err = kernel_create(cq, made, entries, false);
	if (err && least < entries)
		err = kernel_create(cq, made, least, false);
	/* Each refusal costs a firmware command, so do not ask again. */
	if (!err && large_err && large_err != ENOMEM)
		ctx->refuses_large_rings = true;
	return err;
}

/* Pollers and arming threads may be at work on the CQ, and a sleeper must not miss the new ring. */
static void publish(struct mana_cq *cq, struct mana_cq_ring *ring,
		    const struct mana_kernel_cq *made)
{
	mana_lock(&cq->source_lock);
	mana_cq_ring_start(ring, made);
	if (cq->armed)
		mana_cq_ring_arm(ring);
	if (ring == &cq->first) {
		cq->ibv.handle = ring->kernel.handle;
	} else {
		store_relaxed(&ring->following, load_relaxed(&cq->first.following));
		store_release(&cq->first.following, ring);
		mana_cq_flag_locked(cq, MANA_CQ_MANY_RINGS, true);
	}
	mana_unlock(&cq->source_lock);
}

static int add_ring(struct mana_cq *cq, bool for_handler, uint32_t wanted, uint32_t least,
		    struct mana_cq_ring **added)
{
	bool is_first = !for_handler && !cq->first.kernel.entries;
	struct mana_cq_ring *ring = is_first ? &cq->first : mana_zalloc_aligned(sizeof(*ring));
	uint32_t *links = for_handler ? NULL : calloc(wanted, sizeof(*links));
	struct mana_kernel_cq made;
	int err = ENOMEM;

	if (ring && (links || for_handler))
		err = kernel_create_rdma(cq, &made, wanted, least);
	if (err) {
		free(links);
		if (!is_first)
			free(ring);
		return err;
	}
	if (!is_first)
		mana_cq_ring_init(ring, cq, &cq->source_lock, cq->ctx->doorbells);
	ring->for_handler = for_handler;
	ring->links = links;
	publish(cq, ring, &made);
	*added = ring;
	return 0;
}

/* Room for cqe completions, and for a QP to every two of them. */
static uint32_t likely_entries(struct mana_cq *cq)
{
	uint64_t cqe = cq->ibv.cqe, qps = MIN(cqe / 2, MAX_EXPECTED_QPS);
	uint64_t most =
		mana_memlock_limit_bytes() / MEMLOCK_PARTS_ON_TRUST / sizeof(struct gdma_cqe);

	most = MAX(MIN(most, MAX_ENTRIES_ON_TRUST), sure_entries(cq->ctx));
	return MIN(cqe + UNCOUNTED_CQES_PER_QP * qps, most);
}

static uint32_t ring_entries(struct mana_cq *cq, uint32_t needed)
{
	uint32_t likely = likely_entries(cq);

	return entries_for((uint64_t)MAX(needed, likely) + cq->ctx->config.cq_spare);
}

int mana_cq_make_first_ring(struct mana_cq *cq)
{
	struct mana_cq_ring *ring;

	if (cq->first.kernel.entries)
		return 0;
	return add_ring(cq, false, ring_entries(cq, 0), entries_for(1), &ring);
}

/* What @qps QPs can leave unread on one ring, if the program keeps within @cqe. */
static uint64_t needed_entries(uint64_t worst_case, uint32_t qps, uint32_t cqe)
{
	return MIN(worst_case, cqe + (uint64_t)UNCOUNTED_CQES_PER_QP * qps);
}

static uint64_t usable_entries(struct mana_cq_ring *ring)
{
	return ring->kernel.entries - load_relaxed(&ring->removed);
}

static bool is_firmwares_largest(struct mana_cq_ring *ring)
{
	return ring->cq->ctx->refuses_large_rings &&
	       usable_entries(ring) >= sure_entries(ring->cq->ctx);
}

static bool has_room(struct mana_cq_ring *ring, uint32_t worst_case)
{
	struct mana_cq *cq = ring->cq;

	if (ring->qps)
		return needed_entries(ring->worst_case + worst_case, ring->qps + 1, cq->ibv.cqe) <=
		       usable_entries(ring);
	return worst_case < usable_entries(ring) || is_firmwares_largest(ring);
}

/* A ring that has QPs is preferred to an empty one, as only one ring keeps their CQEs in order. */
static int find_room(struct mana_cq *cq, uint32_t worst_case, struct mana_cq_ring **found)
{
	uint32_t needed = worst_case + 1;
	struct mana_cq_ring *ring;

	*found = NULL;
	FOR_EACH_CQ_RING(ring, cq) {
		if (ring->for_handler)
			continue;
		if (has_room(ring, worst_case) && (!*found || ring->qps > (*found)->qps))
			*found = ring;
		if (ring->qps)
			needed = MAX(needed, MIN(GROWTH * ring->kernel.entries, MAX_GROWN_ENTRIES));
	}
	if (*found)
		return 0;
	return add_ring(cq, false, ring_entries(cq, needed), entries_for(worst_case + 1), found);
}

static void update_reserved(struct mana_cq_ring *ring)
{
	uint64_t needed = ring->qps == 1 ?
				  ring->worst_case :
				  needed_entries(ring->worst_case, ring->qps, ring->cq->ibv.cqe);

	ring->reserved = MIN(needed, ring->kernel.entries);
}

/* A CQ that raw packet queues have left can serve other QPs. */
static int claim_for_rdma(struct mana_cq *cq)
{
	if (!mana_cq_is_ethernet(cq))
		return 0;
	if (cq->users)
		return verbs_refuse(cq->ibv.context, EINVAL,
				    "create QP: its CQ is used by raw packet queues");
	mana_cq_flag(cq, MANA_CQ_ETHERNET, false);
	return 0;
}

static int refuse_ring(struct mana_cq *cq, int err, uint32_t entries)
{
	return verbs_refuse(cq->ibv.context, err, "create QP: no CQ ring of %u entries", entries);
}

int mana_cq_reserve(struct mana_cq *cq, uint32_t worst_case,
		    struct mana_cq_reservation *reservation)
{
	struct mana_cq_ring *ring;
	int err = claim_for_rdma(cq);

	if (err)
		return err;
	err = find_room(cq, worst_case, &ring);
	if (err)
		return refuse_ring(cq, err, worst_case);
	*reservation = (struct mana_cq_reservation){ .ring = ring, .entries = worst_case };
	ring->worst_case += worst_case;
	ring->qps++;
	update_reserved(ring);
	return 0;
}

void mana_cq_unreserve(struct mana_cq_reservation *reservation)
{
	struct mana_cq_ring *ring = reservation->ring;

	if (!reservation->entries)
		return;
	if (ring->for_handler) {
		ring->reserved -= reservation->entries;
	} else {
		ring->worst_case -= reservation->entries;
		ring->qps--;
		update_reserved(ring);
	}
	reservation->entries = 0;
}

bool mana_cq_ring_suffices(struct mana_cq_ring *ring, uint32_t cqe)
{
	return needed_entries(ring->worst_case, ring->qps, cqe) <= usable_entries(ring);
}

static bool can_grow_to(struct mana_cq_ring *ring, uint32_t cqe)
{
	/* A CQ that was created at that size would give a lone QP no better ring. */
	return ring->for_handler || mana_cq_ring_suffices(ring, cqe) ||
	       (ring->qps == 1 && is_firmwares_largest(ring));
}

int mana_cq_set_size(struct mana_cq *cq, int cqe)
{
	struct mana_cq_ring *ring;

	FOR_EACH_CQ_RING(ring, cq)
		if (cqe > cq->ibv.cqe && !can_grow_to(ring, cqe))
			return verbs_refuse_limit(
				cq->ibv.context, EBUSY,
				"resize CQ: its QPs are tied to a ring of %u entries; give the CQ its size before creating them, or set MANA_CQ_SPARE to %d",
				ring->kernel.entries, cqe);
	cq->ibv.cqe = cqe;
	FOR_EACH_CQ_RING(ring, cq)
		if (!ring->for_handler)
			update_reserved(ring);
	return 0;
}

int mana_cq_handler_ring(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t wanted,
			 uint32_t least, struct mana_cq_ring **found)
{
	uint32_t enough =
		cq->ctx->refuses_large_rings ? MIN(wanted, sure_entries(cq->ctx)) : wanted;
	struct mana_cq_ring *ring;
	int err = claim_for_rdma(cq);

	if (err)
		return err;
	FOR_EACH_CQ_RING(ring, cq)
		if (ring->for_handler && !load_relaxed(&ring->handler) &&
		    ring->kernel.entries >= enough)
			break;
	if (!ring && (err = add_ring(cq, true, wanted, entries_for(least), &ring)))
		return refuse_ring(cq, err, least);
	store_release(&ring->handler, handler);
	*found = ring;
	return 0;
}

int mana_cq_make_ethernet(struct mana_cq *cq)
{
	uint32_t cqe = cq->ibv.cqe, limit = cq->ctx->attr.orig_attr.max_cqe;
	int err;

	if (cq->ethernet.entries)
		return 0;
	if (cqe > limit)
		return verbs_refuse_limit(
			cq->ibv.context, EINVAL,
			"a raw packet queue cannot use a CQ of %u entries; create one of at most %u",
			cqe, limit);
	/* DPDK, which brings allocators, expects exactly the count that it asked for. */
	err = kernel_create(cq, &cq->ethernet, cq->ctx->allocators.alloc ? cqe : entries_for(cqe),
			    true);
	if (!err)
		cq->ibv.handle = cq->ethernet.handle;
	return err;
}

int mana_cq_use_for_ethernet(struct mana_cq *cq)
{
	int err = cq->users && !mana_cq_is_ethernet(cq) ? EINVAL : mana_cq_make_ethernet(cq);

	if (!err)
		mana_cq_flag(cq, MANA_CQ_ETHERNET, true);
	return err;
}

int mana_cq_destroy_kernel_cqs(struct mana_cq *cq)
{
	struct mana_cq_ring *ring;
	int err = kernel_destroy(cq, &cq->ethernet);

	if (err)
		return err;
	mana_buf_free(&cq->ethernet.buf);
	cq->ethernet.entries = 0;
	FOR_EACH_CQ_RING(ring, cq) {
		err = kernel_destroy(cq, &ring->kernel);
		if (err)
			return err;
		/* Should a later ring be refused, the CQ lives on, and must pass over this one. */
		mana_lock(&cq->source_lock);
		ring->destroyed = true;
		mana_unlock(&cq->source_lock);
	}
	return 0;
}

void mana_cq_free_rings(struct mana_cq *cq)
{
	for (struct mana_cq_ring *ring = &cq->first, *next; ring; ring = next) {
		next = mana_cq_ring_after(ring);
		mana_buf_free(&ring->kernel.buf);
		free(ring->links);
		if (ring != &cq->first)
			free(ring);
	}
}
