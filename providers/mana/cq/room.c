// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finds room for QPs in a CQ's rings, and adds a ring when none has it. */
#include "cq/room.h"

#include <stdlib.h>

#include "cq/source.h"

/* Each ring is this many times the last, so that thousands of QPs need only a few. */
#define GROWTH 4
#define MAX_GROWN_ENTRIES 65536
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

/*
 * The size of a ring that polls read. It has room for cqe completions too, up to the size that the
 * firmware surely takes, so that most CQs need only one ring. A CQ that has another ring already
 * gains nothing by doubling this one for the sake of a few CQEs.
 */
static uint32_t modest_entries(struct mana_cq *cq)
{
	uint32_t uncounted = mana_cq_ring_after(&cq->first) ? 0 : MANA_UNCOUNTED_CQES;
	uint64_t spare = cq->ctx->config.cq_spare;

	return entries_for(spare + MIN(cq->ibv.cqe + uncounted, sure_entries(cq->ctx)));
}

int mana_cq_make_first_ring(struct mana_cq *cq, uint32_t entries)
{
	struct mana_cq_ring *ring;

	if (cq->first.kernel.entries)
		return 0;
	return add_ring(cq, false, MAX(entries_for(entries), modest_entries(cq)), entries_for(1),
			&ring);
}

/*
 * A shared ring keeps a quarter of itself free. That lets reservations grow, and lets removed CQEs
 * pile up so that compactions are rare. One entry is for a CQE of an unknown type.
 */
static bool has_room(struct mana_cq_ring *ring, uint32_t entries)
{
	uint32_t size = ring->kernel.entries;

	if (ring->reserved)
		return mana_cq_ring_room(ring) >= entries + size / 4;
	/* If the firmware allows no larger ring, a new one would be no better. */
	return mana_cq_ring_room(ring) > entries ||
	       (ring->cq->ctx->refuses_large_rings &&
		mana_cq_ring_room(ring) >= sure_entries(ring->cq->ctx));
}

static bool is_open_to(struct mana_cq_ring *ring, const struct mana_cq_handler *handler)
{
	const struct mana_cq_handler *present = load_relaxed(&ring->handler);

	return ring->for_handler == !!handler && (!present || present == handler);
}

static int find_room(struct mana_cq *cq, const struct mana_cq_handler *handler, uint32_t entries,
		     struct mana_cq_ring **found)
{
	uint32_t least = entries_for(entries + 1), wanted;
	struct mana_cq_ring *ring;

	wanted = entries_for((uint64_t)entries + 1 + cq->ctx->config.cq_spare);
	if (!handler)
		wanted = MAX(wanted, modest_entries(cq));
	FOR_EACH_CQ_RING(ring, cq) {
		if (!is_open_to(ring, handler))
			continue;
		if (has_room(ring, entries)) {
			*found = ring;
			return 0;
		}
		if (ring->reserved)
			wanted = MAX(wanted, MIN(GROWTH * ring->kernel.entries, MAX_GROWN_ENTRIES));
	}
	return add_ring(cq, handler, wanted, least, found);
}

int mana_cq_reserve(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t entries,
		    struct mana_cq_reservation *reservation)
{
	struct mana_cq_ring *ring;
	int err;

	if (mana_cq_is_ethernet(cq) && cq->users)
		return verbs_refuse(cq->ibv.context, EINVAL,
				    "create QP: its CQ is used by raw packet queues");
	err = find_room(cq, handler, entries, &ring);
	if (err)
		return verbs_refuse(cq->ibv.context, err, "create QP: no CQ ring of %u entries",
				    entries);
	if (mana_cq_is_ethernet(cq))
		mana_cq_flag(cq, MANA_CQ_ETHERNET, false);
	*reservation =
		(struct mana_cq_reservation){ .ring = ring,
					      .entries = MIN(entries, ring->kernel.entries) };
	ring->reserved += reservation->entries;
	return 0;
}

int mana_cq_handler_ring(struct mana_cq *cq, struct mana_cq_handler *handler, uint32_t wanted,
			 uint32_t least, struct mana_cq_ring **found)
{
	uint32_t enough =
		cq->ctx->refuses_large_rings ? MIN(wanted, sure_entries(cq->ctx)) : wanted;
	struct mana_cq_ring *ring;
	int err = 0;

	if (mana_cq_is_ethernet(cq) && cq->users)
		return verbs_refuse(cq->ibv.context, EINVAL,
				    "create QP: its CQ is used by raw packet queues");
	FOR_EACH_CQ_RING(ring, cq)
		if (ring->for_handler && !load_relaxed(&ring->handler) &&
		    ring->kernel.entries >= enough)
			break;
	if (!ring)
		err = add_ring(cq, true, wanted, entries_for(least), &ring);
	if (err)
		return verbs_refuse(cq->ibv.context, err, "create QP: no CQ ring of %u entries",
				    least);
	if (mana_cq_is_ethernet(cq))
		mana_cq_flag(cq, MANA_CQ_ETHERNET, false);
	store_release(&ring->handler, handler);
	*found = ring;
	return 0;
}

void mana_cq_unreserve(struct mana_cq_reservation *reservation)
{
	if (reservation->ring)
		reservation->ring->reserved -= reservation->entries;
	reservation->entries = 0;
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
