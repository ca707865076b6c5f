// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An open device, and the rules that all of its objects follow.
 *
 * Locks nest in this order. The first four are mutexes, and may be held across a system call:
 *
 *    1. the context's control lock
 *    2. a UD QP's send lock
 *    3. the lock of UD's socket watcher
 *    4. the lock of a CQ's UD feeds, and then that of UD's spare socket
 *
 * The rest are spinlocks, and no system call is made under them:
 *
 *    5. a CQ's session lock, held from ibv_start_poll() to ibv_end_poll()
 *    6. a QP's SQ, then its RQ; or a UD QP's lock for posting receives
 *    7. a CQ, or two by address
 *    8. the lock of a CQ ring's handler in soft/, or a QP's stage
 *    9. a CQ's source lock, the MR table, or a ring of UD completions
 *   10. the list of deferred work
 *
 * libibverbs' mutex in each object guards only its count of acknowledged events, and is taken with
 * none of these held.
 */
#ifndef MANA_CONTEXT_H
#define MANA_CONTEXT_H

#include <sys/queue.h>

#include "kernel-headers/mana_abi.h"
#include "libibverbs/cmd.h"
#include "libibverbs/event_stream.h"
#include "libibverbs/inherited.h"
#include "libibverbs/log.h"
#include "libibverbs/provider_abi.h"

#include "base/barrier.h"
#include "base/config.h"
#include "hw/gdma.h"
#include "base/lock.h"
#include "manadv.h"
#include "hw/qp_table.h"
#include "status_page.h"

#define MANA_MR_BUCKETS 4096

/* What the status page remembers of a queue, to say for how long it has not moved. */
struct mana_stall {
	bool has_work;
	uint32_t progress;
	uint64_t since_ms;
};

struct mana_context {
	struct verbs_context verbs;

	/* Set when the device is opened. Only has_deferred changes, under deferred_lock. */
	char *doorbells;
	atomic_bool has_deferred;
	struct uverbs_file kernel;
	struct mana_config config;
	struct ibv_device_attr_ex attr; /* As the kernel reports it. */
	uint64_t features;		/* MANA_IB_UCNTX_* */
	bool can_fence_threads;
	struct verbs_fork_guard fork_guard;

	struct mana_qp_table qps;

	/*
	 * Serialises creating, changing and destroying queues, deferred work and async events. One
	 * lock will do, as the device takes one command at a time anyway. It is recursive so that
	 * deferred work can use the verbs.
	 */
	pthread_mutex_t control;
	unsigned int control_depth;
	int control_cancel_state; /* The holder's, from before it took the lock. */
	LIST_HEAD(, mana_qp) all_qps;
	LIST_HEAD(, mana_cq) all_cqs;
	bool refuses_large_rings; /* The firmware has refused one beyond the kernel's max_cqe. */
	LIST_HEAD(, mana_mr_observer) mr_observers;
	struct manadv_ctx_allocators allocators;
	struct event_stream events;
	int kernel_events_fd;
	pthread_t thread;
	struct {
		int timer_fd;
		uint64_t due_ms;
		bool running;
	} tick;
	uint64_t error_scan_due_ms;
	struct {
		int fd; /* -1 if the context has no status page. */
		uint64_t due_ms;
		struct status_header header;
	} status;
	LIST_HEAD(, mana_stage) waiting_stages;
	uint32_t events_to_come; /* Async events yet to be raised, even after a removal. */
	bool device_gone;
	bool closing;

	struct mana_lock deferred_lock;
	TAILQ_HEAD(, mana_deferred) deferred;

	struct mana_lock mr_lock;
	_Atomic uint64_t mr_clock; /* Counts registrations and deregistrations. */
	_Atomic uint64_t mr_pinned_bytes;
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

/* False for the Ethernet device, and for the only device of Linux 6.2 to 6.10, which has no RC. */
static inline bool mana_has_rdma(const struct mana_context *ctx)
{
	const struct ibv_device_attr *attr = &ctx->attr.orig_attr;

	return attr->vendor_part_id != MANA_PART_ETHERNET && attr->max_qp_rd_atom;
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

#endif
