// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Members' private buffers.
 *
 * Every member gets a few buffers in any case. More come out of a budget of pinned memory that the
 * context's SRQs share. The first members start with many, later ones with fewer and fewer, and a
 * busy member is given more.
 */
#include "soft/srq/buffers.h"

#include <sys/resource.h>

#include "core/memlock.h"
#include "qp/data/wqe.h"
#include "soft/srq/refill.h"

#define BUDGET_BYTES (UINT64_C(32) << 20)
#define FEW_BUFFERS 4
#define FEW_BUFFERS_MAX_BYTES (256 << 10)
/* A new member takes one part in so many of the budget that is left for new members. */
#define STARTING_SHARE 8
#define GROWTH 4

static const struct mana_srq_config *config_of(const struct mana_srq *srq)
{
	return &to_soft(srq->ctx)->srq_config;
}

static uint32_t stride_bytes(const struct mana_srq *srq)
{
	return roundup(srq->buffer_bytes, CACHE_LINE_BYTES);
}

/* The application needs lockable memory too. */
static uint64_t budget_bytes(void)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return MIN(BUDGET_BYTES, limit.rlim_cur / 2);
}

static uint64_t left_of(const struct mana_srq *srq, uint64_t bytes)
{
	return bytes - MIN(bytes, to_soft(srq->ctx)->srqs.budget_used_bytes);
}

static uint32_t few_buffers(const struct mana_srq *srq)
{
	return MAX(MIN(FEW_BUFFERS, FEW_BUFFERS_MAX_BYTES / stride_bytes(srq)), 1);
}

/*
 * More buffers than the SRQ has WRs could never be posted. The control lock keeps max_wr from
 * changing.
 */
static uint32_t most_buffers(const struct mana_srq *srq)
{
	uint32_t max_qp_wr = srq->ctx->attr.orig_attr.max_qp_wr;

	return MIN(MIN(config_of(srq)->depth, srq->max_wr), max_qp_wr);
}

uint32_t mana_srq_likely_depth(struct mana_srq *srq)
{
	if (config_of(srq)->depth_is_fixed || srq->member_count < 16)
		return most_buffers(srq);
	return MIN(most_buffers(srq), srq->member_count < 48 ? 32 : FEW_BUFFERS);
}

/* An SRQ's first member may be its only one, so it starts deep even if the budget is used up. */
static uint32_t starting_depth(const struct mana_srq *srq, bool is_first)
{
	uint64_t budget = budget_bytes();
	uint64_t bytes = is_first ? budget / 2 : left_of(srq, budget / 4 * 3) / STARTING_SHARE;

	if (config_of(srq)->depth_is_fixed)
		return most_buffers(srq);
	return MIN(most_buffers(srq), few_buffers(srq) + bytes / stride_bytes(srq));
}

/* Returns @depth, or less if the member's CQ ring has no room for so many CQEs. */
static uint32_t fit_to_cq_ring(struct mana_srq_member *member, uint32_t depth)
{
	struct mana_cq_reservation *reservation = &member->qp->recv_reservation;
	uint32_t reserved = reservation->entries - MANA_RECV_ERROR_CQES;

	while (depth > reserved && !mana_cq_reservation_grow(reservation, depth - reserved))
		depth = MAX(depth / 2, reserved);
	return depth;
}

/* Needs the SRQ's lock too. */
static void append_wqes(struct mana_srq_member *member, const struct mana_srq_block *block)
{
	for (size_t i = 0; i < block->buffers; i++) {
		struct ibv_sge sge = {
			.addr = (uintptr_t)block->buf.data + i * stride_bytes(member->srq),
			.length = member->srq->buffer_bytes,
			.lkey = block->buf.mr->lkey,
		};

		mana_put_sge(mana_srq_slot(member, member->delivered + member->depth++), &sge);
	}
}

static int add_block(struct mana_srq_member *member, uint32_t buffers)
{
	struct mana_srq_block *block = &member->blocks[member->block_count];
	struct mana_srq *srq = member->srq;
	uint32_t free_of_charge = member->block_count ? 0 : MIN(buffers, few_buffers(srq));
	uint64_t charge_bytes = (uint64_t)(buffers - free_of_charge) * stride_bytes(srq);
	int err;

	err = mana_buf_alloc_registered(&block->buf, (size_t)buffers * stride_bytes(srq),
					MANADV_RES_TYPE_SRQ, to_pd(member->qp->base.ibv.pd),
					IBV_ACCESS_LOCAL_WRITE);
	if (err)
		return err;
	block->buffers = buffers;
	member->block_count++;
	member->budget_used_bytes += charge_bytes;
	to_soft(srq->ctx)->srqs.budget_used_bytes += charge_bytes;
	return 0;
}

/* Returns the count before the change. While the count is not 0, buffer_bytes cannot change. */
static uint32_t count_members_with_buffers(struct mana_srq *srq, int change)
{
	uint32_t before;

	mana_lock(&srq->lock);
	before = srq->members_with_buffers;
	srq->members_with_buffers += change;
	mana_unlock(&srq->lock);
	return before;
}

static int add_first_block(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	bool is_first = !count_members_with_buffers(srq, 1);
	uint32_t depth = fit_to_cq_ring(member, starting_depth(srq, is_first));
	int err;

	/* If memory cannot be pinned, take less. */
	while ((err = add_block(member, depth)) == ENOMEM && depth > 1)
		depth = MAX(depth / GROWTH, 1);
	if (!err)
		return 0;
	verbs_log_refusal(srq->ibv.context, err, "QP %u: no private buffer of %u bytes",
			  member->qp->base.ibv.qp_num, stride_bytes(srq));
	mana_explain_memlock(srq->ibv.context, err);
	count_members_with_buffers(srq, -1);
	return err;
}

int mana_srq_buffers_make(struct mana_srq_member *member)
{
	const struct mana_ring *ring = &member->qp->rq.ring;
	int err = member->block_count ? 0 : add_first_block(member);

	if (err || member->depth)
		return err;
	/* Only the SGEs ever change. */
	for (uint32_t i = 0; i < MANA_SRQ_MAX_DEPTH; i++)
		mana_put_recv_wqe(ring, mana_srq_position(i), &(struct ibv_sge){ 0 });
	mana_lock(&member->srq->lock);
	member->first_sge = ring->base + sizeof(struct gdma_recv_head);
	member->doorbells = member->qp->rq.doorbells;
	member->doorbell_word = gdma_doorbell_word(ring->id, 0, MANA_FIRST_POSITION);
	for (uint32_t i = 0; i < member->block_count; i++)
		append_wqes(member, &member->blocks[i]);
	mana_unlock(&member->srq->lock);
	return 0;
}

void mana_srq_buffers_grow(struct mana_srq_member *member)
{
	struct mana_srq *srq = member->srq;
	uint64_t affordable = member->depth + left_of(srq, budget_bytes()) / stride_bytes(srq);
	uint32_t depth = MIN(MIN(GROWTH * member->depth, most_buffers(srq)), affordable);

	/* The application does not expect calls to its allocator from our thread. */
	if (to_pd(member->qp->base.ibv.pd)->parent.alloc)
		return;
	/* Each block costs firmware commands, so a small gain is not worth one. */
	if (config_of(srq)->depth_is_fixed || member->cannot_grow ||
	    member->block_count == MANA_SRQ_MAX_BLOCKS ||
	    depth < MIN(2 * member->depth, most_buffers(srq)))
		return;
	depth = fit_to_cq_ring(member, depth);
	if (depth <= member->depth)
		return;
	if (add_block(member, depth - member->depth)) {
		member->cannot_grow = true;
		return;
	}
	mana_lock(&srq->lock);
	append_wqes(member, &member->blocks[member->block_count - 1]);
	mana_srq_refill(member);
	mana_unlock(&srq->lock);
}

void mana_srq_buffers_free(struct mana_srq_member *member)
{
	if (!member->block_count)
		return;
	count_members_with_buffers(member->srq, -1);
	to_soft(member->srq->ctx)->srqs.budget_used_bytes -= member->budget_used_bytes;
	for (uint32_t i = 0; i < member->block_count; i++)
		mana_buf_free(&member->blocks[i].buf);
}
