// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * UD QPs, in software. The adapter gives userspace none, so the kernel's UDP carries the datagrams,
 * and neither the adapter nor its driver knows of the QP. docs/ud.md says what that means for
 * users.
 *
 * Both sides make system calls, so their locks are mutexes. They nest inside the control lock and
 * outside every spinlock, in this order: the send lock, the watcher's, the receiver's, the spare
 * socket's. The QPs of one receive CQ share a receiver's lock.
 */
#ifndef MANA_SOFT_UD_H
#define MANA_SOFT_UD_H

#include <time.h>

#include "core/mr.h"
#include "cq/source.h"
#include "qp/qp.h"
#include "soft/context.h"

#define NS_PER_SECOND UINT64_C(1000000000)

/* UCX asks for 4,096 receives whatever max_qp_wr says, and no ring of the adapter limits us. */
#define MANA_UD_MAX_WR 65536
#define MANA_UD_SEND_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define MANA_UD_VISIT_PERIOD_MS 1

struct mana_ah {
	struct ibv_ah ibv;
	struct mana_ud_path path;
	uint8_t port;
	uint8_t hop_limit;
	uint8_t traffic_class;
};

enum mana_ud_drop {
	MANA_UD_DROP_UNSENT,   /* The kernel refused it, or the peer's QP is not one of ours. */
	MANA_UD_DROP_OVERFLOW, /* Of the socket's buffer. */
	MANA_UD_DROP_FOREIGN,  /* It has a bad header, or another QP's number. */
	MANA_UD_DROP_ADDRESS,
	MANA_UD_DROP_QKEY,
	MANA_UD_DROP_TOO_LONG, /* For the MTU, or for its receive. */
	MANA_UD_DROP_NO_RECEIVE,
	MANA_UD_DROP_CAUSES,
};

/* The program's datagrams and the bytes of their payloads. Any thread may read them. */
struct mana_ud_counters {
	_Atomic uint64_t sent;
	_Atomic uint64_t sent_bytes;
	_Atomic uint64_t received;
	_Atomic uint64_t received_bytes;
	_Atomic uint64_t dropped[MANA_UD_DROP_CAUSES];
};

/* The producer holds its side's lock, and the consumer the CQ's. The counters run free. */
struct mana_ud_completions {
	struct mana_cq *cq;
	struct mana_lock ring_lock; /* Keeps the consumer out while the producer moves the ring. */
	struct ibv_wc *ring;
	uint32_t mask;
	uint32_t depth;
	atomic_uint added;
	atomic_uint polled;
	struct mana_cq_source source;
};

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

	/* Under the receiver's lock. */
	struct mana_ud_completions completions;
	struct mana_ud_datagram *datagrams; /* Room for one batch. */
	struct mana_ud_feeds *feeds;
	TAILQ_ENTRY(mana_ud_qp) feed_link;
	bool is_feed;
	bool listening;
	uint32_t visits_without_room;
	uint64_t last_arrival_ns;
	uint64_t quiet_since_ns; /* When a poller next found nothing. */
	struct in6_addr gid;	 /* The latest to which a datagram came. */
	uint64_t gid_trusted_until_ns;
};

struct mana_ud_qp {
	struct mana_qp base;
	struct mana_ud_context *shared;
	struct mana_ud_socket socket;

	/* Changed only under the locks of both sides. */
	uint32_t qkey;
	uint8_t port_number;
	struct ibv_port_attr port;

	own_cache_line struct mana_ud_sq sq;
	own_cache_line struct mana_ud_rq rq;
	own_cache_line struct mana_ud_counters counters;

	/* Under the watcher's lock. */
	LIST_ENTRY(mana_ud_qp) busy_link;
	bool busy;

	struct mana_mr_observer mr_observer;
	struct mana_deferred report_last_wqe;
};

static inline struct mana_ah *to_ah(struct ibv_ah *ibv)
{
	return container_of(ibv, struct mana_ah, ibv);
}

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

static inline uint32_t mana_ud_mtu_bytes(const struct mana_ud_qp *ud)
{
	return 128U << MIN(ud->port.active_mtu, IBV_MTU_4096);
}

static inline void mana_ud_lock_receiver(struct mana_ud_qp *ud)
{
	pthread_mutex_lock(&ud->rq.feeds->lock);
}

static inline void mana_ud_unlock_receiver(struct mana_ud_qp *ud)
{
	pthread_mutex_unlock(&ud->rq.feeds->lock);
}

static inline uint64_t mana_ud_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static inline uint32_t mana_ud_completions_waiting(struct mana_ud_completions *queue)
{
	return load_relaxed(&queue->added) - load_acquire(&queue->polled);
}

static inline uint32_t mana_ud_completions_room(struct mana_ud_completions *queue)
{
	return queue->depth - mana_ud_completions_waiting(queue);
}

/* completions.c. These need the producer's lock. */
int mana_ud_completions_resize(struct mana_ud_completions *queue, uint32_t depth);
void mana_ud_completions_add(struct mana_ud_completions *queue, const struct ibv_wc *wc,
			     bool solicited);
void mana_ud_completions_discard(struct mana_ud_completions *queue);

/* address.c. The last needs the receiver's lock. */
struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int mana_destroy_ah(struct ibv_ah *ah);
void mana_ud_choose_interface(struct mana_ud_path *path);
bool mana_ud_port_has_gid(struct mana_ud_qp *ud, const struct in6_addr *address);

/* grh.c */
void mana_ud_grh_write(struct ibv_grh *grh, const struct mana_ud_path *path,
		       const struct mana_ud_header *header);
uint8_t mana_ud_service_level(const struct mana_ud_path *path);

/* drops.c. The last needs the receiver's lock. */
const char *mana_ud_name(const struct in6_addr *gid, char name[INET6_ADDRSTRLEN]);
void mana_ud_drop(struct mana_ud_qp *ud, enum mana_ud_drop cause, const struct mana_ud_path *path,
		  const char *why);
void mana_ud_count_overflow(struct mana_ud_qp *ud);

/* recv.c. All but the first need the receiver's lock. */
int mana_ud_post_recv(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
uint32_t mana_ud_rq_room(struct mana_ud_qp *ud);
bool mana_ud_rq_deliver(struct mana_ud_qp *ud, struct mana_ud_datagram *datagram,
			const struct mana_ud_header *header);
void mana_ud_rq_flush(struct mana_ud_qp *ud);
void mana_ud_rq_discard(struct mana_ud_qp *ud);

/* peers.c. The last two need the watcher's lock. */
void mana_ud_note_heard(const struct in6_addr *address);
void mana_ud_note_sent(struct mana_ud_qp *ud, const struct mana_ud_path *path,
		       const struct mana_ud_header *header);
void mana_ud_answer_ping(struct mana_ud_qp *ud, const struct mana_ud_path *path,
			 const struct mana_ud_header *ping);
void mana_ud_ping_silent_peers(struct mana_ud_context *shared);
void mana_ud_forget_silent_peers(struct mana_ud_qp *ud);

/* send.c and send_ex.c. The last three need the send lock, which mana_ud_send_finish() drops. */
int mana_ud_post_send(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int mana_ud_offer_ex(struct mana_ud_qp *ud);
enum mana_refusal mana_ud_send_check(struct mana_ud_qp *ud, const struct ibv_send_wr *wr);
void mana_ud_send(struct mana_ud_qp *ud, const struct ibv_send_wr *wr);
int mana_ud_send_finish(struct mana_ud_qp *ud, enum mana_refusal refusal);

/* reader.c. The last three need the receiver's lock. */
void mana_ud_feeds_fetch(struct mana_cq *cq, int count);
void mana_ud_feeds_armed(struct mana_cq *cq);
bool mana_ud_visit(struct mana_ud_qp *ud, bool readable);
int mana_ud_start_reading(struct mana_ud_qp *ud);
void mana_ud_stop_reading(struct mana_ud_qp *ud);
void mana_ud_enter_error(struct mana_ud_qp *ud);

/* watcher.c, state.c and create.c. These need the control lock. */
int mana_ud_watcher_join(struct mana_ud_qp *ud);
void mana_ud_watcher_leave(struct mana_ud_qp *ud);
void mana_ud_watcher_stop(struct mana_ud_context *shared);
int mana_ud_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask);
void mana_ud_stop(struct mana_qp *qp);
void mana_ud_reset(struct mana_ud_qp *ud);
extern const struct mana_qp_ops mana_ud_ops;

#endif
