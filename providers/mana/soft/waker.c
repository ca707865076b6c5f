// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Raises a completion event on demand, for a completion that software made.
 *
 * Only the kernel can write to a completion channel, and swapping the channel's descriptor would
 * lose every waiter that already holds it. So a hidden CQ adds one more ring on the same channel,
 * with the application's CQ as its user handle, and a private QP completes an empty WRITE there.
 * The QP writes to itself or, if the adapter does not allow that, to a second one. All of this is
 * made on first use, and runs under the control lock. If any of it fails, the event stays owed, and
 * the tick tries again.
 */
#include "soft/waker.h"

#include <stdlib.h>

#include "soft/context.h"

#define WAKER_DEPTH 8
/* The delay before another try doubles up to this. The user is told when it reaches the second. */
#define LONGEST_DELAY_MS 1024
#define REPORTED_DELAY_MS 16
/* Beyond so many, idle wakers give their QPs back, as the application may need them. */
#define MAX_WAKERS_WITH_QPS 64

struct mana_waker {
	struct mana_wakers *all;
	/*
	 * Lives as long as the application's CQ, since destroying it would drop its unread events.
	 */
	struct mana_cq *cq;
	struct ibv_qp *writer;
	struct ibv_qp *target; /* NULL if the writer is connected to itself. */
	TAILQ_ENTRY(mana_waker) link;
	bool connected;
	unsigned int in_flight;
};

struct address {
	uint8_t port;
	uint8_t gid_index;
	union ibv_gid gid;
};

static const struct mana_cq_ops hidden_cq_ops;

static int destroy_qps(struct mana_waker *waker)
{
	int err;

	waker->connected = false;
	if (waker->target && (err = ibv_destroy_qp(waker->target)))
		return err;
	waker->target = NULL;
	if (!waker->writer)
		return 0;
	if ((err = ibv_destroy_qp(waker->writer)))
		return err;
	waker->writer = NULL;
	waker->in_flight = 0;
	TAILQ_REMOVE(&waker->all->with_qps, waker, link);
	waker->all->with_qps_count--;
	return 0;
}

/* Takes the completions of earlier WRITEs. */
static void reap(struct mana_waker *waker)
{
	struct ibv_wc wc;

	while (waker->in_flight && ibv_poll_cq(&waker->cq->ibv, 1, &wc) > 0) {
		waker->in_flight--;
		if (wc.status == IBV_WC_SUCCESS) {
			if (!waker->all->owed_count)
				waker->all->retry_delay_ms = 0;
		} else {
			waker->all->need_two_qps |= waker->connected;
			waker->connected = false;
		}
	}
}

/* A waker whose WRITE has failed may still have to try again, so it keeps its QPs. */
static void free_an_idle_wakers_qps(struct mana_wakers *all)
{
	struct mana_waker *oldest = TAILQ_FIRST(&all->with_qps);

	if (!oldest)
		return;
	reap(oldest);
	if (oldest->in_flight || !oldest->connected || destroy_qps(oldest)) {
		TAILQ_REMOVE(&all->with_qps, oldest, link);
		TAILQ_INSERT_TAIL(&all->with_qps, oldest, link);
	}
}

static struct ibv_qp *create_qp(struct mana_waker *waker)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = &waker->cq->ibv,
		.recv_cq = &waker->cq->ibv,
		.cap.max_send_wr = WAKER_DEPTH,
		.qp_type = IBV_QPT_RC,
	};

	return ibv_create_qp(waker->all->pd, &attr);
}

static int build(struct mana_waker *waker, struct mana_cq *cq)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = WAKER_DEPTH,
					    .channel = cq->ibv.channel,
					    .comp_vector = cq->vector };
	struct mana_wakers *all = waker->all;

	if (waker->writer)
		return 0;
	if (!all->pd && !(all->pd = ibv_alloc_pd(cq->ibv.context)))
		return errno;
	if (!waker->cq && !(waker->cq = mana_soft_cq_create(cq->ctx, &attr, &hidden_cq_ops, cq)))
		return errno;
	if (all->with_qps_count >= MAX_WAKERS_WITH_QPS)
		free_an_idle_wakers_qps(all);
	waker->writer = create_qp(waker);
	if (!waker->writer)
		return errno;
	TAILQ_INSERT_TAIL(&all->with_qps, waker, link);
	all->with_qps_count++;
	return 0;
}

/*
 * Connects @qp to @peer, at the same address. The attributes are those that rdma_cm would give, as
 * only they are known to suit the firmware: it is said to refuse read depths of 0.
 */
static int connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer, const struct address *address)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
	};
	struct ibv_qp_attr attr = {
		.qp_state = qp->state == IBV_QPS_RESET ? IBV_QPS_INIT : IBV_QPS_RESET,
		.port_num = address->port,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.ah_attr = { .grh = { .dgid = address->gid,
				      .sgid_index = address->gid_index,
				      .hop_limit = 64 },
			     .is_global = 1,
			     .port_num = address->port },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.timeout = 12, /* As with RDMA_OPTION_ID_ACK_TIMEOUT: a sleeper is waiting. */
	};
	int err = 0;

	for (; attr.qp_state <= IBV_QPS_RTS && !err; attr.qp_state++)
		err = ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
	return err;
}

static int connect_through(struct mana_waker *waker, uint8_t port, int gid_index)
{
	struct address address = { .port = port, .gid_index = gid_index };
	int err;

	if (ibv_query_gid(waker->writer->context, port, gid_index, &address.gid) ||
	    !address.gid.global.interface_id)
		return EADDRNOTAVAIL;
	if (!waker->all->need_two_qps && !connect_qp(waker->writer, waker->writer, &address))
		return 0;
	if (!waker->target && !(waker->target = create_qp(waker)))
		return errno;
	err = connect_qp(waker->target, waker->writer, &address);
	if (!err)
		err = connect_qp(waker->writer, waker->target, &address);
	waker->all->need_two_qps |= !err;
	return err;
}

/* The port's own addresses come early. GID 0 is link-local and may not resolve, so it goes last. */
static int connect_on_port(struct mana_waker *waker, uint8_t number)
{
	struct ibv_port_attr port;
	int err = ibv_query_port(waker->writer->context, number, &port);

	if (err)
		return err;
	err = ENETDOWN;
	for (int i = 1; i <= port.gid_tbl_len && port.state == IBV_PORT_ACTIVE && err; i++)
		err = connect_through(waker, number, i % port.gid_tbl_len);
	return err;
}

/* Any address will do, but the one that the CQ's own QPs use is known to work. */
static int connect_near(struct mana_waker *waker, struct mana_cq *cq)
{
	const struct mana_cq_waking *near = &to_soft_cq(cq)->waking;
	unsigned int ports = cq->ctx->attr.orig_attr.phys_port_cnt, first = MAX(near->port, 1);
	int err = near->gid_index ? connect_through(waker, first, near->gid_index) : EADDRNOTAVAIL;

	for (unsigned int i = 0; i < ports && err; i++)
		err = connect_on_port(waker, (first - 1 + i) % ports + 1);
	waker->connected = !err;
	waker->in_flight = 0;
	return err;
}

static int trigger(struct mana_waker *waker, struct mana_cq *cq)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *bad_wr;
	int err = build(waker, cq);

	if (err)
		return err;
	TAILQ_REMOVE(&waker->all->with_qps, waker, link);
	TAILQ_INSERT_TAIL(&waker->all->with_qps, waker, link);
	reap(waker);
	if (!waker->connected)
		err = connect_near(waker, cq);
	if (!err)
		err = ibv_req_notify_cq(&waker->cq->ibv, 0);
	/* If the queue is full, the WRITEs in it have yet to complete, and will raise the event. */
	if (err || waker->in_flight == WAKER_DEPTH)
		return err;
	err = ibv_post_send(waker->writer, &wr, &bad_wr);
	waker->in_flight += !err;
	return err;
}

static void set_owed(struct mana_cq *cq, bool owed)
{
	struct mana_cq_waking *waking = &to_soft_cq(cq)->waking;

	to_soft(cq->ctx)->wakers.owed_count += owed - waking->owed;
	waking->owed = owed;
}

static void try_later(struct mana_cq *cq, int err)
{
	struct mana_wakers *all = &to_soft(cq->ctx)->wakers;
	uint64_t now_ms = mana_now_ms();

	set_owed(cq, true);
	all->failures++;
	if (all->retry_due_ms <= now_ms) {
		all->retry_delay_ms = MIN(MAX(2 * all->retry_delay_ms, 1), LONGEST_DELAY_MS);
		all->retry_due_ms = now_ms + all->retry_delay_ms;
	}
	mana_tick_at(cq->ctx, all->retry_due_ms);

	/* With EIO the device is on its way out, though we have yet to hear of it. */
	if (all->retry_delay_ms < REPORTED_DELAY_MS || all->failure_reported || err == EIO)
		return;
	all->failure_reported = true;
	verbs_alert(
		cq->ibv.context,
		"cannot wake a thread that sleeps on a CQ (%s), and will keep trying. That takes a port that is up, a free QP and some lockable memory; mana-check looks for other causes",
		strerror(err));
}

static struct mana_waker *waker_of(struct mana_cq *cq)
{
	struct mana_wakers *all = &to_soft(cq->ctx)->wakers;
	struct mana_waker *waker = to_soft_cq(cq)->waking.waker;

	if (waker || !(waker = calloc(1, sizeof(*waker))))
		return waker;
	if (!all->count++)
		TAILQ_INIT(&all->with_qps);
	waker->all = all;
	to_soft_cq(cq)->waking.waker = waker;
	return waker;
}

void mana_waker_raise_event(struct mana_cq *cq)
{
	struct mana_waker *waker;
	int err = 0;

	/* After removal the kernel has closed the channel, which wakes everyone. */
	if (!cq->ctx->device_gone) {
		waker = waker_of(cq);
		err = waker ? trigger(waker, cq) : ENOMEM;
	}
	if (!err) {
		set_owed(cq, false);
		return;
	}
	free_an_idle_wakers_qps(&to_soft(cq->ctx)->wakers);
	try_later(cq, err);
}

/* Our own WRITE was flushed, with no error CQE to wake anyone in its place. */
static void write_was_flushed(struct mana_cq *hidden)
{
	try_later(hidden->visible, ETIMEDOUT);
}

uint64_t mana_wakers_tick(struct mana_context *ctx, uint64_t now_ms)
{
	struct mana_wakers *all = &to_soft(ctx)->wakers;
	struct mana_cq *cq;

	if (all->owed_count && now_ms >= all->retry_due_ms)
		LIST_FOREACH(cq, &ctx->all_cqs, link)
			if (to_soft_cq(cq)->waking.owed)
				mana_waker_raise_event(cq);
	return all->owed_count ? all->retry_due_ms : MANA_NEVER;
}

/* What is left after a failure still works, and the next call goes on from there. */
int mana_waker_release(struct mana_cq *cq)
{
	struct mana_waker *waker = to_soft_cq(cq)->waking.waker;
	struct mana_wakers *all;
	int err;

	set_owed(cq, false);
	if (!waker)
		return 0;
	all = waker->all;
	if ((err = destroy_qps(waker)))
		return err;
	if (waker->cq && (err = mana_destroy_cq(&waker->cq->ibv)))
		return err;
	waker->cq = NULL;
	if (all->count == 1 && all->pd) {
		if ((err = ibv_dealloc_pd(all->pd)))
			return err;
		all->pd = NULL;
	}
	all->count--;
	free(waker);
	to_soft_cq(cq)->waking.waker = NULL;
	return 0;
}

static const struct mana_cq_ops hidden_cq_ops = { .raise_event = write_was_flushed,
						  .release = mana_waker_release };

void mana_waker_note_address(struct mana_cq *cq, const struct ibv_qp_attr *attr, int mask)
{
	struct mana_cq_waking *waking = &to_soft_cq(cq)->waking;

	if (mask & IBV_QP_PORT)
		waking->port = attr->port_num;
	if (mask & IBV_QP_AV) {
		waking->port = attr->ah_attr.port_num;
		waking->gid_index = attr->ah_attr.grh.sgid_index;
	}
}
