// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys UD QPs. They pin no memory. */
#include "soft/ud/ud.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/event.h"
#include "soft/srq/srq.h"

/* The receiver holds its lock from finding an MR until it has written there, so wait for it. */
static void mr_deregistered(struct mana_mr_observer *observer, uint64_t mr_time)
{
	struct mana_ud_qp *ud = container_of(observer, struct mana_ud_qp, mr_observer);

	(void)mr_time;
	mana_ud_lock_receiver(ud);
	mana_ud_unlock_receiver(ud);
}

static void report_last_wqe(struct mana_deferred *work)
{
	struct mana_qp *qp = &container_of(work, struct mana_ud_qp, report_last_wqe)->base;

	mana_event_raise(qp->ctx, &qp->ibv, &qp->async_events, IBV_EVENT_QP_LAST_WQE_REACHED);
}

static void release(struct mana_qp *qp)
{
	struct mana_ud_qp *ud = to_ud(qp);

	mana_ud_socket_close(&ud->socket);
	free(ud->sq.batch.inline_data);
	free(ud->sq.batch.sges);
	free(ud->sq.batch.wrs);
	free(ud->sq.completions.ring);
	free(ud->rq.completions.ring);
	free(ud->rq.datagrams);
	free(ud->rq.sges);
	free(ud->rq.wrs);
}

static int alloc_rq(struct mana_ud_qp *ud)
{
	const struct ibv_qp_cap *cap = &ud->base.cap;
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;
	struct mana_ud_rq *rq = &ud->rq;

	rq->datagrams = malloc(MANA_UD_BATCH * sizeof(*rq->datagrams));
	if (!rq->datagrams ||
	    mana_ud_completions_resize(&rq->completions, srq ? MANA_UD_BATCH : cap->max_recv_wr))
		return ENOMEM;
	if (srq)
		return 0;
	rq->wrs = calloc(rq->completions.mask + 1, sizeof(*rq->wrs));
	rq->sges = calloc(rq->completions.mask + 1, cap->max_recv_sge * sizeof(*rq->sges));
	return rq->wrs && rq->sges ? 0 : ENOMEM;
}

static int alloc_queues(struct mana_ud_qp *ud, bool extended)
{
	struct mana_qp *qp = &ud->base;

	ud->shared = &to_soft(qp->ctx)->ud;
	ud->sq.completions.cq = mana_send_cq(qp);
	ud->rq.completions.cq = mana_recv_cq(qp);
	ud->rq.feeds = &to_soft_cq(mana_recv_cq(qp))->feeds;
	ud->sq.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	ud->sq.recent_since_ns = mana_ud_now_ns();
	ud->mr_observer.deregistered = mr_deregistered;
	ud->report_last_wqe.run = report_last_wqe;
	if (mana_ud_completions_resize(&ud->sq.completions, qp->cap.max_send_wr) || alloc_rq(ud) ||
	    (extended && mana_ud_offer_ex(ud)))
		return ENOMEM;
	return 0;
}

/*
 * A QP number is a UDP port and a generation. The kernel picks ports at random, so a port may soon
 * be used again, and datagrams for its old QP must not reach the new one. Each use of a port
 * therefore takes the next generation, starting from a value that differs between processes.
 */
static uint32_t new_qp_number(uint16_t udp_port)
{
	static atomic_uchar uses[UINT16_MAX + 1];

	return mana_ud_qpn(udp_port, getpid() + uses[udp_port]++);
}

static enum ibv_qp_state query_state(struct mana_qp *qp)
{
	return mana_ud_state(to_ud(qp));
}

static int destroy(struct mana_qp *qp)
{
	struct mana_ud_qp *ud = to_ud(qp);

	mana_ud_reset(ud);
	mana_ud_watcher_leave(ud);
	LIST_REMOVE(&ud->mr_observer, link);
	if (qp->ibv.srq)
		mana_srq_count_user(qp->ibv.srq, -1);
	return 0;
}

static int check_attr(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *ibv = qp->ibv.context;

	if (!to_soft(qp->ctx)->ud.enabled)
		return verbs_refuse_probe(ibv, EOPNOTSUPP, "create QP: MANA_UD turns UD off");
	if (attr->send_ops_flags & ~MANA_UD_SEND_OPS)
		return verbs_refuse(ibv, EOPNOTSUPP,
				    "create QP: UD has only SEND and SEND_WITH_IMM");
	if (mana_cq_is_ethernet(mana_send_cq(qp)) || mana_cq_is_ethernet(mana_recv_cq(qp)))
		return verbs_refuse(ibv, EINVAL, "create QP: its CQ is for raw packet queues");
	return 0;
}

static int refuse_socket(struct ibv_context *ibv, int err)
{
	if (err == EMFILE)
		return verbs_refuse_limit(
			ibv, err, "create QP: each UD QP needs a file descriptor; raise ulimit -n");
	return verbs_refuse_limit(ibv, err,
				  "create QP: UD on MANA is software, and needs a UDP socket");
}

static int create(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *ibv = qp->ibv.context;
	struct mana_ud_qp *ud = to_ud(qp);
	int err = check_attr(qp, attr);

	ud->socket.fd = -1;
	if (err)
		return err;
	if (alloc_queues(ud, attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return verbs_refuse(ibv, ENOMEM, "create QP: no memory for its WRs");
	err = mana_ud_socket_open(&ud->socket);
	if (!err)
		err = mana_ud_watcher_join(ud);
	if (err)
		return refuse_socket(ibv, err);

	qp->ibv.qp_num = new_qp_number(ud->socket.port);
	if (qp->ibv.srq)
		mana_srq_count_user(qp->ibv.srq, 1);
	LIST_INSERT_HEAD(&qp->ctx->mr_observers, &ud->mr_observer, link);
	verbs_log(ibv, VERBS_LOG_INFO, "UD QP %u is software, on UDP port %u", qp->ibv.qp_num,
		  ud->socket.port);
	return 0;
}

const struct mana_qp_ops mana_ud_ops = {
	.size_bytes = sizeof(struct mana_ud_qp),
	.create = create,
	.modify = mana_ud_modify,
	.query_state = query_state,
	.stop = mana_ud_stop,
	.destroy = destroy,
	.release = release,
	.post_send = mana_ud_post_send,
	.post_recv = mana_ud_post_recv,
};
