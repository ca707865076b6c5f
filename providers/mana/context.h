// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An open device, and the rules that all of its objects follow.
 *
 * Locks nest in this order: the context's control lock, a QP's SQ, its RQ, a CQ (two by address),
 * an SRQ, and then one leaf: a CQ's backlog, the MR table or the chore list. Only the control lock
 * is held across a system call, and posting and polling never wait for it.
 */
#ifndef MANA_CONTEXT_H
#define MANA_CONTEXT_H

#include <semaphore.h>
#include <sys/queue.h>

#include "kernel-headers/mana_abi.h"
#include "kernel-headers/mana_seam.h"
#include "libibverbs/cmd.h"
#include "libibverbs/event_stream.h"
#include "libibverbs/log.h"
#include "libibverbs/provider_abi.h"

#include "barrier.h"
#include "config.h"
#include "gdma.h"
#include "lock.h"
#include "manadv.h"
#include "qp_table.h"

/*
 * Work that the datapath finds but may not do, because it needs a system call. It runs under the
 * control lock, as soon as the finder has dropped its own locks.
 */
struct mana_chore {
	void (*run)(struct mana_chore *chore);
	TAILQ_ENTRY(mana_chore) link;
	bool queued;
};

/* What a verb must see to once it has dropped its locks. */
enum {
	MANA_EPILOGUE_SEAM = 1 << 0,
	MANA_EPILOGUE_CHORES = 1 << 1,
};

#define MANA_MR_BUCKETS 256

struct mana_context {
	struct verbs_context verbs;

	/* Set at open, but for the epilogue, which the chore lock guards. */
	char *doorbells;
	struct mana_seam seam;
	atomic_uint epilogue;
	struct uverbs_file kernel;
	struct mana_config config;
	struct ibv_device_attr_ex attr; /* As the kernel reports it. */
	uint64_t features;		/* MANA_IB_UCNTX_* */
	bool can_fence_threads;
	pid_t owner;

	struct mana_qp_table qps;

	/*
	 * Serialises creating, changing and destroying queues, chores and async events. One lock
	 * will do, as the device takes one command at a time anyway. It is recursive so that a
	 * chore can use the verbs.
	 */
	pthread_mutex_t control;
	unsigned int control_depth;
	LIST_HEAD(, mana_qp) all_qps;
	LIST_HEAD(, mana_srq) all_srqs;
	struct manadv_ctx_allocators allocators;
	struct event_stream events;
	int kernel_events_fd;
	int relay_kick_fd;
	pthread_t relay;
	sem_t relay_started;
	uint32_t watched_qps;
	bool device_gone;
	bool closing;

	struct mana_lock chore_lock;
	TAILQ_HEAD(, mana_chore) chores;

	struct mana_lock mr_lock;
	LIST_HEAD(mana_mr_list, mana_mr) mrs[MANA_MR_BUCKETS];
};

static inline struct mana_context *to_context(struct ibv_context *ibv)
{
	return container_of(ibv, struct mana_context, verbs.context);
}

static inline struct ibv_context *to_ibv_context(struct mana_context *ctx)
{
	return &ctx->verbs.context;
}

static inline bool mana_has_extended_wqes(const struct mana_context *ctx)
{
	uint64_t needed = MANA_IB_UCNTX_RC_EXT_SUPPORT | MANA_IB_UCNTX_RC_SQ_POW2_SUPPORT;

	/* These are the kernel's conditions for using the format itself. */
	return (ctx->features & needed) == needed &&
	       (ctx->attr.orig_attr.device_cap_flags & IBV_DEVICE_MEM_MGT_EXTENSIONS);
}

static inline bool mana_prefers_extended_wqes(const struct mana_context *ctx)
{
	return ctx->config.format != MANA_FORMAT_LEGACY && mana_has_extended_wqes(ctx);
}

/* For a doorbell that announces nothing in memory. The caller has ruled out the seam. */
static inline void mana_doorbell_store(char *page, enum gdma_doorbell which, uint64_t word)
{
	*(volatile uint64_t *)(page + which) = word;
	mmio_flush_barrier();
}

/* For one that announces WQEs, which the device fetches as soon as it sees it. */
static inline void mana_doorbell_announce(char *page, enum gdma_doorbell which, uint64_t word)
{
	mmio_start_barrier();
	mana_doorbell_store(page, which, word);
}

void mana_doorbell(struct mana_context *ctx, enum gdma_doorbell which, uint64_t word);

/* device.c */
bool mana_is_our_context(struct ibv_context *ibv);

/* control.c */
void mana_control_init(struct mana_context *ctx);
void mana_control_lock(struct mana_context *ctx);
void mana_control_unlock(struct mana_context *ctx);
void mana_chore_add(struct mana_context *ctx, struct mana_chore *chore);
void mana_chore_cancel(struct mana_context *ctx, struct mana_chore *chore);
void mana_epilogue_run(struct mana_context *ctx);

/* Call with no spinlock held, after anything that may have rung a doorbell or added a chore. */
static inline void mana_epilogue(struct mana_context *ctx)
{
	if (unlikely(load_relaxed(&ctx->epilogue)))
		mana_epilogue_run(ctx);
}

/* events.c. Each object counts in a @raised of its own the async events that name it. */
int mana_events_open(struct mana_context *ctx);
void mana_events_close(struct mana_context *ctx);
void mana_events_watch(struct mana_context *ctx, int change);
void mana_events_relay(struct mana_context *ctx);
void mana_event_raise(struct mana_context *ctx, void *object, uint32_t *raised,
		      enum ibv_event_type type);
void mana_events_recall(struct mana_context *ctx, void *object, uint32_t *raised);
void mana_events_await(pthread_mutex_t *mutex, pthread_cond_t *cond, const uint32_t *acknowledged,
		       uint32_t raised);

/* query.c */
int mana_query_kernel(struct mana_context *ctx);
int mana_query_device_ex(struct ibv_context *ibv, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t attr_bytes);
int mana_query_port(struct ibv_context *ibv, uint8_t port, struct ibv_port_attr *attr);

#endif
