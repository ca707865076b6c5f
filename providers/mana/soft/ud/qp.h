// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * UD QPs, in software. The adapter gives userspace none, so the kernel's UDP carries the datagrams,
 * and neither the adapter nor its driver knows of the QP. docs/ud.md says what that means for
 * users.
 *
 * Both sides make system calls, so their locks are mutexes. They nest inside the control lock and
 * outside every spinlock, in this order: the send lock, the watcher's, the receive CQ's feed lock.
 */
#ifndef MANA_SOFT_UD_QP_H
#define MANA_SOFT_UD_QP_H

#include <time.h>

#include "core/mr.h"
#include "soft/ud/feed.h"
#include "qp/qp.h"
#include "soft/context.h"
#include "soft/ud/completions.h"
#include "soft/ud/port.h"
#include "soft/ud/socket.h"
#include "soft/ud/watcher.h"

#define NS_PER_SECOND UINT64_C(1000000000)

/* An open ibv_wr_start() region. Each array has a share for every WR that the SQ holds. */
struct mana_ud_batch {
	struct ibv_send_wr *wrs;
	struct ibv_sge *sges;
	char *inline_data;
	uint32_t count;
	enum mana_refusal refusal;
};

/* A send is over when its post returns, so the queue holds only completions. */
struct mana_ud_sq {
	pthread_mutex_t lock;
	struct mana_ud_completions completions;
	struct mana_ud_batch batch;
	uint64_t recent_bytes;
	uint64_t recent_since_ns;
};

struct mana_ud_receive {
	uint64_t wr_id;
	uint32_t sge_count;
};

/* Receives complete in order, so the completions' counters also say which is next. */
struct mana_ud_rq {
	/* The poster's. */
	struct mana_lock post_lock;
	struct mana_ud_receive *wrs;
	struct ibv_sge *sges;
	atomic_uint posted;

	/* Under the receive CQ's feed lock. */
	struct mana_ud_completions completions;
	struct mana_ud_feed feed;
	struct mana_ud_watch watch;
	struct mana_ud_datagram *datagrams;
	bool listening;
	uint64_t last_arrival_ns; /* Roughly. */
	uint64_t quiet_since_ns;  /* When a poller next found nothing, or 0. */
	uint64_t next_loss_check_ns;
};

struct mana_ud_qp {
	struct mana_qp base;
	struct mana_ud_watcher *watcher;

	/* Changed only under the locks of both sides. */
	uint32_t qkey;
	struct mana_ud_port port;
	struct mana_ud_socket socket;

	own_cache_line struct mana_ud_sq sq;
	own_cache_line struct mana_ud_rq rq;

	struct mana_mr_observer mr_observer;
	struct mana_deferred report_last_wqe;
};

static inline struct mana_ud_qp *to_ud(struct mana_qp *qp)
{
	return container_of(qp, struct mana_ud_qp, base);
}

static inline struct ibv_qp *mana_ud_ibv(struct mana_ud_qp *ud)
{
	return &ud->base.ibv;
}

static inline enum ibv_qp_state mana_ud_state(struct mana_ud_qp *ud)
{
	return load_relaxed(&ud->base.state);
}

static inline void mana_ud_lock_receiver(struct mana_ud_qp *ud)
{
	pthread_mutex_lock(&to_soft_cq(mana_recv_cq(&ud->base))->feeds.lock);
}

static inline void mana_ud_unlock_receiver(struct mana_ud_qp *ud)
{
	pthread_mutex_unlock(&to_soft_cq(mana_recv_cq(&ud->base))->feeds.lock);
}

static inline uint64_t mana_ud_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* Up to 10 ms behind, but cheap enough to read for every datagram. */
static inline uint64_t mana_ud_rough_now_ns(void)
{
	return mana_ud_clock_ns(CLOCK_MONOTONIC_COARSE);
}

#endif
