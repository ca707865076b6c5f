// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Raises a completion event on demand, for a completion that software made.
 *
 * Only the kernel can write to a completion channel, and swapping the channel's descriptor would
 * lose every waiter that already holds it. So a hidden CQ on the same channel gives the kernel the
 * application's CQ as its user handle, and a private QP completes an empty WRITE to itself there.
 * All of this is made on first use, and runs under the control lock.
 */
#include "soft/waker.h"

#include <stdlib.h>

#define WAKER_DEPTH 8
#define MAX_FAILURES 3

struct mana_waker {
	struct ibv_pd *pd;
	struct mana_cq *cq;
	struct ibv_qp *qp;
	bool connected;
	bool wake_failed;
	unsigned int failures; /* In a row. */
};

static const struct mana_cq_ops hidden_cq_ops;

static struct mana_cq *create_hidden_cq(struct mana_cq *visible)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 4 * WAKER_DEPTH,
		.channel = visible->ibv.channel,
		.comp_vector = visible->vector,
	};

	return mana_cq_create(visible->ctx, &attr, &hidden_cq_ops, visible);
}

static int build(struct mana_waker *waker, struct mana_cq *cq)
{
	struct ibv_qp_init_attr attr = { .cap.max_send_wr = WAKER_DEPTH, .qp_type = IBV_QPT_RC };

	if (!waker->pd && !(waker->pd = ibv_alloc_pd(cq->ibv.context)))
		return errno;
	if (!waker->cq && !(waker->cq = create_hidden_cq(cq)))
		return errno;
	attr.send_cq = attr.recv_cq = &waker->cq->ibv;
	if (!waker->qp && !(waker->qp = ibv_create_qp(waker->pd, &attr)))
		return errno;
	return 0;
}

static int connect_through(struct ibv_qp *qp, int gid_index, union ibv_gid gid)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{ IBV_QPS_RESET, 0 },
		{ IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS },
		{ IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
		{ IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
				       IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT },
	};
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE, /* Even an empty WRITE needs it. */
		.ah_attr = { .grh = { .dgid = gid, .sgid_index = gid_index, .hop_limit = 1 },
			     .is_global = 1,
			     .port_num = 1 },
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.retry_cnt = 7,
		.timeout = 14,
	};
	int err = 0;

	for (size_t i = 0; i < ARRAY_SIZE(steps) && !err; i++) {
		attr.qp_state = steps[i].state;
		err = ibv_modify_qp(qp, &attr, IBV_QP_STATE | steps[i].mask);
	}
	return err;
}

/* Any address will do. The link-local one comes first and is the likeliest not to resolve. */
static int connect_to_self(struct ibv_qp *qp)
{
	struct ibv_port_attr port;
	union ibv_gid gid;
	int err = ibv_query_port(qp->context, 1, &port);

	if (err)
		return err;
	err = EADDRNOTAVAIL;
	for (int index = port.gid_tbl_len; index-- && err;)
		if (!ibv_query_gid(qp->context, 1, index, &gid) && gid.global.interface_id)
			err = connect_through(qp, index, gid);
	return err;
}

static int trigger(struct mana_waker *waker, struct mana_cq *cq)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_send_wr *bad_wr;
	struct ibv_wc wc;
	int err = build(waker, cq);

	if (err)
		return err;
	while (ibv_poll_cq(&waker->cq->ibv, 1, &wc) > 0) {
		if (wc.status == IBV_WC_SUCCESS)
			waker->failures = 0;
		else
			waker->connected = false;
	}
	if (!waker->connected)
		err = connect_to_self(waker->qp);
	waker->connected = !err;
	if (!err)
		err = ibv_req_notify_cq(&waker->cq->ibv, 0);
	if (err)
		return err;
	/* A full queue is as good: the WRITEs in it have yet to complete. */
	err = ibv_post_send(waker->qp, &wr, &bad_wr);
	return err == ENOMEM ? 0 : err;
}

static void raise_event(struct mana_cq *cq)
{
	struct mana_waker *waker = cq->ops_state;
	int err = ENOMEM;

	if (!waker)
		waker = cq->ops_state = calloc(1, sizeof(*waker));
	/* After removal the kernel has closed the channel, which wakes everyone. */
	for (int tries = 0; waker && err && tries < MAX_FAILURES; tries++)
		err = cq->ctx->device_gone ? 0 : trigger(waker, cq);
	if (err && !(waker && waker->wake_failed))
		verbs_log(
			cq->ibv.context, VERBS_LOG_ERROR,
			"cannot wake a sleeper on CQ %u (%s); the next poll finds its completions",
			cq->id, strerror(err));
	if (waker)
		waker->wake_failed = err;
}

/* Our own WRITE was flushed, with no error CQE to wake anyone in its place. */
static void raise_event_again(struct mana_cq *hidden)
{
	struct mana_waker *waker = hidden->stands_for->ops_state;

	if (++waker->failures <= MAX_FAILURES)
		raise_event(hidden->stands_for);
}

/* What is left after a failure still works, and the next call goes on from there. */
static int release(struct mana_cq *cq)
{
	struct mana_waker *waker = cq->ops_state;
	int err;

	if (!waker)
		return 0;
	if (waker->qp && (err = ibv_destroy_qp(waker->qp)))
		return err;
	waker->qp = NULL;
	waker->connected = false;
	if (waker->cq && (err = mana_destroy_cq(&waker->cq->ibv)))
		return err;
	waker->cq = NULL;
	if (waker->pd && (err = ibv_dealloc_pd(waker->pd)))
		return err;
	free(waker);
	cq->ops_state = NULL;
	return 0;
}

static const struct mana_cq_ops hidden_cq_ops = { raise_event_again, release };
const struct mana_cq_ops mana_waker_cq_ops = { raise_event, release };
