// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The route of an rdma_cm id, and the attributes of QPs and address handles that follow from it. */
#include <errno.h>
#include <string.h>

#include "cm.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/os/config.h"

/* Linux's choices for RoCE. */
enum {
	HOP_LIMIT = 64,
	PACKET_LIFETIME = 16,
	ACK_TIMEOUT = 18,  /* Twice the lifetime plus the device's ACK delay, rounded up. */
	HEADER_BYTES = 96, /* What a path's MTU must leave free of the netdev's. */
	SELECT_EXACTLY = 2,
	MAX_RETRIES = 7,
};

int cm_resolve_route(struct cm_id *id)
{
	if (id->state != CM_ADDR_RESOLVED)
		return EINVAL;
	if (!cm_event_add(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0))
		return ENOMEM;
	cm_id_set_state(id, CM_ROUTE_RESOLVED);
	return 0;
}

static enum ibv_mtu path_mtu(void)
{
	uint32_t netdev_bytes = host_port(CM_PORT).mtu_bytes;
	enum ibv_mtu mtu = IBV_MTU_4096;

	while (mtu > IBV_MTU_256 && (128U << mtu) + HEADER_BYTES > netdev_bytes)
		mtu--;
	return mtu;
}

static void copy_gid(uint8_t *gid, const union cm_address *address)
{
	struct in6_addr value = cm_gid_of(address);

	memcpy(gid, &value, sizeof(value));
}

void cm_query_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route)
{
	struct ib_user_path_rec *path = &route->ib_route[0];

	route->src_addr = id->source.in6;
	route->dst_addr = id->destination.in6;
	if (!id->on_device)
		return;
	route->node_guid = host_config()->node_guid_be;
	route->ibdev_index = device_index(HOST_DEVICE_RDMA);
	route->port_num = CM_PORT;
	copy_gid(path->sgid, &id->source);
	copy_gid(path->dgid, &id->destination);
	path->pkey = 0xffff;
	if (id->state < CM_ROUTE_RESOLVED || id->state == CM_LISTENING)
		return;
	route->num_paths = 1;
	path->reversible = 1;
	path->hop_limit = HOP_LIMIT;
	path->traffic_class = id->type_of_service;
	path->mtu_selector = path->rate_selector = path->packet_life_time_selector = SELECT_EXACTLY;
	path->mtu = path_mtu();
	path->rate = IBV_RATE_100_GBPS;
	path->packet_life_time = PACKET_LIFETIME;
}

void cm_query_ah_attr(const struct cm_id *id, struct ib_uverbs_ah_attr *attr)
{
	attr->is_global = 1;
	attr->port_num = CM_PORT;
	attr->grh.sgid_index = cm_own_gid_index(&id->source);
	attr->grh.hop_limit = HOP_LIMIT;
	attr->grh.traffic_class = id->type_of_service;
	copy_gid(attr->grh.dgid, &id->destination);
}

/* Linux gives these whichever state it is asked about, and librdmacm adds the rest. */
static void attr_for_datagrams(struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	attr->port_num = CM_PORT;
	attr->qkey = RDMA_UDP_QKEY;
}

static void attr_for_init(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	attr->port_num = CM_PORT;
	if (id->state >= CM_CONNECTING)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->local.param.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

static void attr_for_rtr(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	cm_query_ah_attr(id, &attr->ah_attr);
	attr->path_mtu = path_mtu();
	attr->dest_qp_num = id->remote.param.qp_num;
	attr->rq_psn = id->local.first_psn;
	if (id->qp_type != IBV_QPT_RC)
		return;
	/* The RNR timer is 0, which is the longest: 655 ms. */
	attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	attr->max_dest_rd_atomic = id->local.param.responder_resources;
}

static uint8_t clamp_retries(uint8_t count)
{
	return count < MAX_RETRIES ? count : MAX_RETRIES;
}

static void attr_for_rts(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_SQ_PSN;
	attr->sq_psn = id->remote.first_psn;
	if (id->qp_type != IBV_QPT_RC)
		return;
	attr->qp_attr_mask |=
		IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT;
	attr->retry_cnt = clamp_retries(id->retry_count);
	attr->rnr_retry = clamp_retries(id->remote.param.rnr_retry_count);
	attr->max_rd_atomic = id->local.param.initiator_depth;
	attr->timeout = id->has_ack_timeout ? id->ack_timeout : ACK_TIMEOUT;
}

int cm_query_qp_attr(const struct cm_id *id, uint32_t qp_state, struct ib_uverbs_qp_attr *attr)
{
	bool knows_peer = id->state >= CM_REQUEST_RECEIVED && id->state <= CM_ESTABLISHED;

	if (!id->on_device)
		return EINVAL;
	attr->qp_state = qp_state;
	attr->qp_attr_mask = IBV_QP_STATE;
	if (id->qp_type == IBV_QPT_UD)
		attr_for_datagrams(attr);
	else if (qp_state == IBV_QPS_INIT)
		attr_for_init(id, attr);
	else if (qp_state == IBV_QPS_RTR && knows_peer)
		attr_for_rtr(id, attr);
	else if (qp_state == IBV_QPS_RTS && knows_peer)
		attr_for_rts(id, attr);
	else
		return EINVAL;
	return 0;
}
