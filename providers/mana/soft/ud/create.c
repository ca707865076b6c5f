// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creates and destroys UD QPs. They pin no memory. */
#include "soft/ud/create.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/event.h"
#include "soft/context.h"
#include "soft/srq/srq.h"
#include "soft/ud/recv.h"
#include "soft/ud/send.h"
#include "soft/ud/send_ex.h"
#include "soft/ud/state.h"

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
	mana_ud_port_free(&ud->port);
	mana_ud_batch_free(&ud->sq.batch);
	mana_ud_completions_free(&ud->sq.completions);
	mana_ud_completions_free(&ud->rq.completions);
	free(ud->rq.datagrams);
	free(ud->rq.sges);
	free(ud->rq.wrs);
}

static int alloc_rq(struct mana_ud_qp *ud)
{
	const struct ibv_qp_cap *cap = &ud->base.cap;
	struct ibv_srq *srq = mana_ud_ibv(ud)->srq;
	struct ibv_srq_attr srq_attr;
	struct mana_ud_rq *rq = &ud->rq;

	if (srq)
		mana_query_srq(srq, &srq_attr);
	rq->datagrams = malloc(MANA_UD_BATCH * sizeof(*rq->datagrams));
	if (!rq->datagrams || mana_ud_completions_init(&rq->completions, mana_recv_cq(&ud->base),
						       srq ? srq_attr.max_wr : cap->max_recv_wr))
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

	ud->watcher = &to_soft(qp->ctx)->ud.watcher;
	ud->sq.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	ud->sq.recent_since_ns = mana_ud_rough_now_ns();
	ud->mr_observer.deregistered = mr_deregistered;
	ud->report_last_wqe.run = report_last_wqe;
	if (mana_ud_completions_init(&ud->sq.completions, mana_send_cq(qp), qp->cap.max_send_wr) ||
	    alloc_rq(ud) || (extended && mana_ud_offer_ex(ud)))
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

/* The QP is given its port only in INIT, but its number needs a socket now. */
static int attach_any_port(struct mana_ud_qp *ud)
{
	uint32_t ports = ud->base.ctx->attr.orig_attr.phys_port_cnt;
	int err = EADDRNOTAVAIL;

	for (uint32_t number = 1; number <= ports && err == EADDRNOTAVAIL; number++)
		err = mana_ud_attach_port(ud, number, 0);
	return err;
}

static enum ibv_qp_state query_state(struct mana_qp *qp)
{
	return mana_ud_state(to_ud(qp));
}

static int destroy(struct mana_qp *qp)
{
	struct mana_ud_qp *ud = to_ud(qp);

	mana_ud_reset(ud);
	mana_ud_watcher_release(ud->watcher);
	mana_ud_socket_release_port(&ud->socket);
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
	return verbs_refuse_limit(
		ibv, err,
		"create QP: UD on MANA is software, and needs a UDP socket on the "
		"port's network interface");
}

static int create(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_context *ibv = qp->ibv.context;
	struct mana_ud_qp *ud = to_ud(qp);
	int err = check_attr(qp, attr);

	ud->socket = MANA_UD_SOCKET_CLOSED;
	if (err)
		return err;
	if (alloc_queues(ud, attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return verbs_refuse(ibv, ENOMEM, "create QP: no memory for its WRs");
	err = attach_any_port(ud);
	if (!err)
		err = mana_ud_watcher_hold(ud->watcher, qp->ctx);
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
