// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a context and a CQ hold for the features that software supplies. */
#ifndef MANA_SOFT_CONTEXT_H
#define MANA_SOFT_CONTEXT_H

#include "core/context.h"
#include "cq/cq.h"
#include "soft/ud/context.h"

/* What the MANA_SRQ_* variables say. The first two are 0 if they are not set. */
struct mana_srq_config {
	uint32_t fixed_depth;
	uint32_t min_bytes;
	uint32_t max_bytes;
	uint32_t padded_bytes; /* What a smaller buffer is padded to, if memory is plentiful. */
};

/* What a context's SRQs share. Under the control lock. */
struct mana_srqs {
	LIST_HEAD(, mana_srq) all;
	uint64_t due_ms;
	uint32_t period_ms;
};

/* What a context's wakers share. Under the control lock. */
struct mana_wakers {
	struct ibv_pd *pd;
	uint32_t count;
	/* Those that have QPs, with the least recently used first. */
	TAILQ_HEAD(, mana_waker) with_qps;
	uint32_t with_qps_count;
	bool need_two_qps; /* A QP connected to itself has failed. */

	uint32_t owed_count; /* CQs whose event has yet to be raised. */
	uint64_t failures;
	uint64_t retry_due_ms;
	uint32_t retry_delay_ms;
	bool failure_reported;
};

struct mana_soft_context {
	struct mana_context core;
	struct mana_srq_config srq_config;
	struct mana_srqs srqs;
	struct mana_wakers wakers;
	struct mana_ud_context ud;
};

static inline struct mana_soft_context *to_soft(struct mana_context *ctx)
{
	return container_of(ctx, struct mana_soft_context, core);
}

/* What a CQ holds for its wake-ups. Under the control lock. */
struct mana_cq_waking {
	struct mana_waker *waker; /* Made on first use. */
	uint8_t port;		  /* The latest port and address that one of its QPs was given. */
	uint8_t gid_index;
	bool owed;
};

struct mana_soft_cq {
	struct mana_cq core;
	struct mana_cq_waking waking;
	struct mana_ud_feeds feeds;
};

static inline struct mana_soft_cq *to_soft_cq(struct mana_cq *cq)
{
	return container_of(cq, struct mana_soft_cq, core);
}

/* cq.c. Returns NULL with errno set. */
struct mana_cq *mana_soft_cq_create(struct mana_context *ctx,
				    const struct ibv_cq_init_attr_ex *attr,
				    const struct mana_cq_ops *ops, struct mana_cq *visible);

#endif
