// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moves a UD QP between states. It takes datagrams in from RTR until ERR or RESET. */
#include "soft/ud/state.h"

#include "qp/control/control.h"
#include "soft/ud/reader.h"
#include "soft/ud/recv.h"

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

/* Gives the QP a socket on that port's interface. After a failure it keeps what it had. */
int mana_ud_attach_port(struct mana_ud_qp *ud, uint8_t number, uint16_t udp_port)
{
	struct mana_ud_socket socket = ud->socket;
	struct mana_ud_port port;
	int err = mana_ud_port_read(&port, mana_ud_ibv(ud)->context, number);

	if (err)
		return err;
	if (port.ifindex != socket.ifindex) {
		err = mana_ud_socket_open(&socket, port.ifindex, udp_port);
		if (err) {
			mana_ud_port_free(&port);
			return err;
		}
		mana_ud_socket_close(&ud->socket);
	}
	mana_ud_socket_size(&socket, ud->sq.completions.depth, ud->rq.completions.depth,
			    port.mtu_bytes);
	mana_ud_port_free(&ud->port);
	ud->port = port;
	ud->socket = socket;
	return 0;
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
	int err = qp->ctx->device_gone ? EIO : 0;

	if (!err && (mask & IBV_QP_PORT))
		err = mana_ud_attach_port(ud, attr->port_num, ud->socket.port);
	if (!err && to == IBV_QPS_RTR)
		err = mana_ud_start_reading(ud);
	if (err)
		return err;
	mana_qp_attr_merge(&qp->attr, attr, mask);
	qp->attr.path_mtu = ud->port.mtu;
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
					     problem ? problem : "its socket cannot use the port");
	return 0;
}

void mana_ud_stop(struct mana_qp *qp)
{
	lock_both_sides(to_ud(qp));
	mana_ud_enter_error(to_ud(qp));
	unlock_both_sides(to_ud(qp));
}

void mana_ud_reset(struct mana_ud_qp *ud)
{
	lock_both_sides(ud);
	reset(ud);
	unlock_both_sides(ud);
}
