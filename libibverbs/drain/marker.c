// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Naming, posting and recognising markers. */
#include "marker.h"

#include <stdatomic.h>

#include <infiniband/drain.h>

/*
 * A marker's wr_id is a tag, which is no valid address, and a serial number. It points to nothing,
 * so a marker can outlive its drain, and the number keeps a later drain from taking it for its own.
 */
#define MARKER_TAG UINT64_C(0xd7a11ed0c5000000)
#define MARKER_SERIAL UINT64_C(0xffffff)

/* A Q_Key with this bit set stands for the sending QP's own. */
#define QKEY_CONTROLLED 0x80000000u

uint64_t marker_new_id(void)
{
	static atomic_uint serial;

	return MARKER_TAG | (atomic_fetch_add(&serial, 1) & MARKER_SERIAL);
}

bool ibv_drain_is_marker(const struct ibv_wc *wc)
{
	return (wc->wr_id & ~MARKER_SERIAL) == MARKER_TAG;
}

static int post_errno(int result)
{
	int err = verb_errno(result);

	return err == ENOMEM || err == ENOSPC ? EAGAIN : err;
}

int marker_post_send(struct ibv_qp *qp, uint64_t id, const struct marker_route *route)
{
	struct ibv_send_wr wr = { .wr_id = id, .send_flags = IBV_SEND_SIGNALED }, *bad_wr;
	bool connected = qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_UC;

	/* Posted before ERR it really executes, and an empty WRITE takes no receive at the peer. */
	wr.opcode = connected ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
	if (route->ah) {
		wr.wr.ud.ah = route->ah;
		wr.wr.ud.remote_qpn = qp->qp_num;
		wr.wr.ud.remote_qkey = route->qkey;
	}
	return post_errno(ibv_post_send(qp, &wr, &bad_wr));
}

int marker_post_recv(struct ibv_qp *qp, uint64_t id)
{
	struct ibv_recv_wr wr = { .wr_id = id }, *bad_wr;

	return post_errno(ibv_post_recv(qp, &wr, &bad_wr));
}

/* The route leads back to the QP with the wrong Q_Key, so a marker that is sent reaches nobody. */
int marker_route_create(struct marker_route *route, struct ibv_qp *qp)
{
	struct ibv_ah_attr self = { .is_global = 1, .grh.hop_limit = 1 };
	struct ibv_qp_init_attr init;
	struct ibv_port_attr port;
	struct ibv_qp_attr attr;
	int err;

	err = verb_errno(ibv_query_qp(qp, &attr, IBV_QP_PORT | IBV_QP_QKEY, &init));
	if (!err)
		err = verb_errno(ibv_query_port(qp->context, attr.port_num, &port));
	if (err)
		return err;
	route->qkey = ~attr.qkey & ~QKEY_CONTROLLED;
	self.port_num = attr.port_num;
	self.dlid = port.lid;

	/* A RoCE port's table has holes, and addresses that cannot be routed. */
	for (int index = 0; index < port.gid_tbl_len && index <= UINT8_MAX; index++) {
		if (ibv_query_gid(qp->context, attr.port_num, index, &self.grh.dgid))
			continue;
		self.grh.sgid_index = index;
		route->ah = ibv_create_ah(qp->pd, &self);
		if (route->ah)
			return 0;
	}
	return EADDRNOTAVAIL;
}

void marker_route_destroy(struct marker_route *route)
{
	if (route->ah)
		ibv_destroy_ah(route->ah);
}
