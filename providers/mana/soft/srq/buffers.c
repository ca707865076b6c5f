// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides how many private buffers a member has, and how large they are.
 *
 * A member that cannot retry gets one for every WR. Any other starts with a few dozen, and gets
 * more when it is busy. All but a member's first buffer come out of the budget of pinned memory.
 */
#include <stdlib.h>

#include "soft/srq/srq.h"

#define GROWTH 4
/* Padding is for WRs that may never come, so a block is not padded beyond this. */
#define MAX_PADDED_BLOCK_BYTES (1 << 20)
/* A member that gives its buffers back in batches may owe the device one in so many. */
#define BATCH_PARTS 5

static uint32_t stride_bytes(uint32_t buffer_bytes)
{
	return roundup(buffer_bytes, CACHE_LINE_BYTES);
}

static uint32_t affordable(uint32_t buffer_bytes, enum mana_need need)
{
	return MIN(mana_budget_offer_bytes(need) / stride_bytes(buffer_bytes), MANA_MAX_SRQ_WR);
}

/* More buffers than the SRQ has WRs could never be posted. */
static uint32_t wanted_depth(const struct mana_srq_member *member, uint32_t usual_depth)
{
	const struct mana_srq *srq = member->srq;
	uint32_t depth = member->cannot_retry ? srq->max_depth : usual_depth;

	return MIN(MIN(mana_srq_config(srq)->fixed_depth ?: depth, srq->max_wr), srq->max_depth);
}

/* The size that the buffers for WRs of @wr_bytes must have. */
static uint32_t needed_bytes(const struct mana_srq_member *member, uint32_t wr_bytes)
{
	const struct mana_srq_config *config = mana_srq_config(member->srq);
	const struct mana_srq_block *newest = LIST_FIRST(&member->blocks);

	/* Otherwise WRs that grow by small steps would each cost every member a new MR. */
	if (newest && newest->buffer_bytes < wr_bytes)
		wr_bytes = MIN(roundup_pow2(wr_bytes), config->max_bytes);
	return stride_bytes(MAX(wr_bytes, config->min_bytes));
}

/* A receive stays posted until a message comes, which may be after the program's WRs have grown. */
static uint32_t padded_bytes(const struct mana_srq *srq, uint32_t buffer_bytes, uint32_t count)
{
	uint32_t padded = stride_bytes(mana_srq_config(srq)->padded_bytes);

	if (buffer_bytes >= padded || (uint64_t)count * padded > MAX_PADDED_BLOCK_BYTES ||
	    count > affordable(padded, MANA_NEED_POSSIBLE))
		return buffer_bytes;
	return padded;
}

static int add_block(struct mana_srq_member *member, uint32_t buffer_bytes, uint32_t count)
{
	struct mana_srq_block *block =
		calloc(1, sizeof(*block) + count * sizeof(block->buffers[0]));
	int err;

	if (!block)
		return ENOMEM;
	err = mana_buf_alloc_registered(&block->buf, (size_t)count * buffer_bytes,
					MANADV_RES_TYPE_SRQ, to_pd(member->qp->base.ibv.pd),
					IBV_ACCESS_LOCAL_WRITE);
	if (err) {
		free(block);
		return err;
	}
	block->member = member;
	block->buffer_bytes = buffer_bytes;
	block->lkey = block->buf.mr->lkey;
	block->count = count;
	block->charged_bytes = (uint64_t)(count - 1) * buffer_bytes;
	mana_budget_charge(block->charged_bytes);
	LIST_INSERT_HEAD(&member->blocks, block, link);

	mana_lock(&member->srq->lock);
	for (size_t i = 0; i < count; i++) {
		block->buffers[i].block = block;
		block->buffers[i].data = block->buf.data + i * buffer_bytes;
		STAILQ_INSERT_TAIL(&member->idle, &block->buffers[i], link);
	}
	mana_unlock(&member->srq->lock);
	return 0;
}

/* Takes fewer than @count if the kernel will not pin so many. */
static int add_buffers(struct mana_srq_member *member, uint32_t buffer_bytes, uint32_t count)
{
	uint32_t padded = padded_bytes(member->srq, buffer_bytes, count);
	int err;

	if (padded != buffer_bytes && !add_block(member, padded, count))
		return 0;
	while ((err = add_block(member, buffer_bytes, count)) == ENOMEM && count > 1)
		count = MAX(count / GROWTH, 1);
	return err;
}

static void free_block(struct mana_srq_block *block)
{
	mana_budget_charge(-block->charged_bytes);
	LIST_REMOVE(block, link);
	mana_buf_free(&block->buf);
	free(block);
}

/* How many buffers the member has for WRs of @wr_bytes. */
static uint32_t depth_for(const struct mana_srq_member *member, uint32_t wr_bytes)
{
	const struct mana_srq_block *block;
	uint32_t depth = 0;

	LIST_FOREACH(block, &member->blocks, link)
		if (!block->outgrown && block->buffer_bytes >= wr_bytes)
			depth += block->count;
	return depth;
}

/* Needs the SRQ's lock too. */
static void drop_smaller(struct mana_srq_member *member, uint32_t wr_bytes)
{
	struct mana_srq_buffers kept = STAILQ_HEAD_INITIALIZER(kept);
	struct mana_srq_buffer *buffer;
	struct mana_srq_block *block;

	LIST_FOREACH(block, &member->blocks, link)
		block->outgrown |= block->buffer_bytes < wr_bytes;
	while ((buffer = STAILQ_FIRST(&member->idle))) {
		STAILQ_REMOVE_HEAD(&member->idle, link);
		if (buffer->block->outgrown)
			buffer->block->count--;
		else
			STAILQ_INSERT_TAIL(&kept, buffer, link);
	}
	STAILQ_CONCAT(&member->idle, &kept);
}

/* From here on, the member posts all its buffers of at least @wr_bytes, and no others. */
static void use_buffers(struct mana_srq_member *member, uint32_t wr_bytes)
{
	struct mana_srq *srq = member->srq;
	uint32_t depth = depth_for(member, wr_bytes);
	bool batches =
		depth < srq->max_wr && !member->cannot_retry && !mana_srq_config(srq)->fixed_depth;

	mana_lock(&srq->lock);
	drop_smaller(member, wr_bytes);
	member->depth = depth;
	member->low_water = depth - (batches ? depth / BATCH_PARTS : 0);
	member->look_at = member->arrived_total + depth;
	mana_srq_refill(member);
	mana_unlock(&srq->lock);
}

static void free_outgrown(struct mana_srq_member *member)
{
	for (struct mana_srq_block *block = LIST_FIRST(&member->blocks), *next; block;
	     block = next) {
		bool unused;

		next = LIST_NEXT(block, link);
		mana_lock(&member->srq->lock);
		unused = !block->count;
		mana_unlock(&member->srq->lock);
		if (unused)
			free_block(block);
	}
}

/* How many buffers the budget allows a member that has @depth, and is not yet known to be busy. */
static uint32_t allowance(const struct mana_srq_member *member, uint32_t buffer_bytes,
			  uint32_t depth)
{
	uint32_t count = 0;

	if (mana_srq_config(member->srq)->fixed_depth)
		return MANA_MAX_SRQ_WR;
	if (!depth) {
		/* The first buffer is free, and so are those that share its page. */
		count = MAX(GDMA_PAGE_BYTES / buffer_bytes, 1);
		count = MIN(count + affordable(buffer_bytes, MANA_NEED_NEW_QP),
			    MANA_SRQ_FIRST_DEPTH);
	}
	if (member->cannot_retry)
		return MAX(count, affordable(buffer_bytes, MANA_NEED_WORST_BURST));
	return count ?: affordable(buffer_bytes, MANA_NEED_NEW_QP);
}

static void explain_shortage(const struct mana_srq_member *member, uint32_t wanted)
{
	verbs_notice(member->srq->ibv.context,
		     "QP %u has %u private buffers for an SRQ of %u WRs, so a longer burst %s; "
		     "raise 'ulimit -l', or set MANA_SRQ_DEPTH=%u to pin them whatever it takes",
		     member->qp->base.ibv.qp_num, member->depth, member->srq->max_wr,
		     member->qp->base.ibv.qp_type == IBV_QPT_UC ?
			     "loses messages" :
			     "can fail a sender whose rnr_retry is not 7",
		     wanted);
}

int mana_srq_buffers_fit(struct mana_srq_member *member, uint32_t wr_bytes)
{
	uint32_t wanted = wanted_depth(member, MANA_SRQ_FIRST_DEPTH);
	uint32_t room = mana_srq_rings_reserve(member, wanted);
	uint32_t depth = depth_for(member, wr_bytes), buffer_bytes, count = 0;
	int err = 0;

	if (!wr_bytes)
		return 0;
	buffer_bytes = needed_bytes(member, wr_bytes);
	if (depth < room)
		count = MIN(room - depth, allowance(member, buffer_bytes, depth));
	if (count)
		err = add_buffers(member, buffer_bytes, count);
	if (err && !depth) {
		verbs_log_refusal(member->srq->ibv.context, err,
				  "QP %u: no private buffer of %u bytes",
				  member->qp->base.ibv.qp_num, buffer_bytes);
		return err;
	}
	use_buffers(member, wr_bytes);
	free_outgrown(member);
	if (member->cannot_retry && member->depth < wanted)
		explain_shortage(member, wanted);
	return 0;
}

int mana_srq_buffers_fit_all(struct mana_srq *srq, uint32_t wr_bytes)
{
	struct mana_srq_member *member;
	int err = 0;

	LIST_FOREACH(member, &srq->members, link)
		if (!err && member->connected && !mana_qp_is_stopped(member->qp))
			err = mana_srq_buffers_fit(member, wr_bytes);
	return err;
}

static void grow(struct mana_srq_member *member)
{
	uint32_t wr_bytes = member->srq->wr_bytes, buffer_bytes = needed_bytes(member, wr_bytes);
	uint32_t wanted = wanted_depth(member, MANA_SRQ_BUSY_DEPTH), depth = member->depth;
	/* Each block costs firmware commands, so a small gain is not worth one. */
	uint32_t least = MIN(2 * depth, wanted), target = MIN(GROWTH * depth, wanted);

	if (wanted <= depth)
		return;
	target = MIN(target, depth + affordable(buffer_bytes, MANA_NEED_BUSY_QP));
	if (target < least)
		return;
	target = mana_srq_rings_reserve(member, target);
	if (target > depth && !add_buffers(member, buffer_bytes, target - depth))
		use_buffers(member, wr_bytes);
}

void mana_srq_buffers_tend(struct mana_srq_member *member, bool busy)
{
	struct mana_qp *qp = &member->qp->base;

	/* The program does not expect calls to its allocator from our thread. */
	if (to_pd(qp->ibv.pd)->parent.alloc)
		return;
	/* A QP that only receives may stay in RTR, where a long RNR timer cannot be shortened. */
	if (load_relaxed(&qp->state) == IBV_QPS_RTR && !member->cannot_retry &&
	    mana_srq_rnr_timer_is_long(&qp->attr)) {
		member->cannot_retry = true;
		mana_srq_buffers_fit(member, member->srq->wr_bytes);
		return;
	}
	if (busy)
		grow(member);
	free_outgrown(member);
}

uint32_t mana_srq_buffers_count(struct mana_srq_member *member)
{
	uint32_t count;

	mana_lock(&member->srq->lock);
	count = MAX(member->depth, member->in_use);
	mana_unlock(&member->srq->lock);
	return count;
}

void mana_srq_buffers_free(struct mana_srq_member *member)
{
	for (struct mana_srq_block *block = LIST_FIRST(&member->blocks), *next; block;
	     block = next) {
		next = LIST_NEXT(block, link);
		free_block(block);
	}
}
