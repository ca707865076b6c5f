// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moves a UD QP between states. It takes datagrams in from RTR until ERR or RESET. */
#include "soft/ud/ud.h"

#include "qp/control/control.h"

static void lock_both_sides(struct mana_ud_qp *ud)
{
	pthread_mutex_lock(&ud->sq.lock);
	mana_ud_lock_receiver(ud);
}

static void unlock_both_sides(struct mana_ud_qp *ud)
{
	mana_ud_unlock_receiver(ud);
	pthread_mutex_unlock(&ud->sq.lock);
}

static void reset(struct mana_ud_qp *ud)
{
	store_relaxed(&ud->base.state, IBV_QPS_RESET);
	mana_ud_stop_reading(ud);
	mana_ud_rq_discard(ud);
	mana_ud_completions_discard(&ud->sq.completions);
	mana_deferred_cancel(ud->base.ctx, &ud->report_last_wqe);
	ud->base.attr = (struct ibv_qp_attr){ 0 };
}

static int advance(struct mana_ud_qp *ud, enum ibv_qp_state to, const struct ibv_qp_attr *attr,
		   int mask)
{
	struct mana_qp *qp = &ud->base;
	struct ibv_port_attr port = ud->port;
	int err = qp->ctx->device_gone ? EIO : 0;

	if (!err && (mask & IBV_QP_PORT))
		err = ibv_query_port(mana_ud_ibv(ud)->context, attr->port_num, &port);
	if (!err && to == IBV_QPS_RTR)
		err = mana_ud_start_reading(ud);
	if (err)
		return err;
	mana_qp_attr_merge(&qp->attr, attr, mask);
	qp->attr.path_mtu = port.active_mtu;
	ud->port = port;
	ud->port_number = qp->attr.port_num;
	ud->qkey = qp->attr.qkey;
	store_relaxed(&qp->state, to);
	return 0;
}

int mana_ud_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct mana_ud_qp *ud = to_ud(qp);
	enum ibv_qp_state from, to;
	const char *problem;
	int err = 0;

	lock_both_sides(ud);
	from = mana_ud_state(ud);
	to = mask & IBV_QP_STATE ? attr->qp_state : from;
	problem = mana_qp_attr_problem(qp, from, to, attr, mask);
	if (problem)
		err = EINVAL;
	else if (to == IBV_QPS_RESET)
		reset(ud);
	else if (to == IBV_QPS_ERR)
		mana_ud_enter_error(ud);
	else
		err = advance(ud, to, attr, mask);
	unlock_both_sides(ud);

	if (err)
		return mana_qp_refuse_modify(qp, err, from, to, mask,
					     problem ? problem : "the kernel refused");
	return 0;
}

/* The device's last events come next, so Last WQE Reached cannot wait for the deferred work. */
void mana_ud_stop(struct mana_qp *qp)
{
	struct mana_ud_qp *ud = to_ud(qp);

	lock_both_sides(ud);
	mana_ud_enter_error(ud);
	unlock_both_sides(ud);
	if (ud->report_last_wqe.queued) {
		mana_deferred_cancel(qp->ctx, &ud->report_last_wqe);
		ud->report_last_wqe.run(&ud->report_last_wqe);
	}
}

void mana_ud_reset(struct mana_ud_qp *ud)
{
	lock_both_sides(ud);
	reset(ud);
	unlock_both_sides(ud);
}
