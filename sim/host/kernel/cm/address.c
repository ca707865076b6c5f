// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm's addresses, ports and routes, and the QP attributes that follow from them. The fabric is
 * one device, so only that device's own addresses can be reached.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cm.h"
#include "sim/host/os/config.h"

enum {
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORTS = 61000 - FIRST_EPHEMERAL_PORT,
	/* The rest are Linux's choices for RoCE. */
	PORT_NUMBER = 1,
	HOP_LIMIT = 64,
	PACKET_LIFETIME = 16,
	ACK_TIMEOUT = 18,  /* Twice the lifetime plus the device's ACK delay, rounded up. */
	HEADER_BYTES = 96, /* What a path's MTU must leave free of the netdev's. */
	SELECT_EXACTLY = 2,
	MAX_RETRIES = 7,
};

static bool is_ip(const union cm_address *address)
{
	return address->family == AF_INET || address->family == AF_INET6;
}

static struct in6_addr as_ipv6(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return address->in6.sin6_addr;
	return (struct in6_addr){
		.s6_addr32 = { 0, 0, htonl(0xffff), address->in.sin_addr.s_addr },
	};
}

static bool is_wildcard(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return IN6_IS_ADDR_UNSPECIFIED(&address->in6.sin6_addr);
	return address->in.sin_addr.s_addr == htonl(INADDR_ANY);
}

static bool is_loopback_ipv4(struct in_addr address)
{
	return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool is_loopback(const union cm_address *address)
{
	if (address->family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->in6.sin6_addr);
	return is_loopback_ipv4(address->in.sin_addr);
}

/* Returns -1 if the address is not the device's. On the loopback, "localhost" always is. */
static int gid_index(const union cm_address *address)
{
	struct in6_addr gid = as_ipv6(address);

	for (int i = 0; i < HOST_GIDS_IN_USE; i++)
		if (IN6_ARE_ADDR_EQUAL(&gid, &host_config()->gid[i]))
			return i;
	if (is_loopback(address) && is_loopback_ipv4(host_config()->address))
		return HOST_GID_IPV4;
	return -1;
}

/* Linux keeps loopback addresses off every device, and so treats them as wildcards. */
static bool names_no_device(const union cm_address *address)
{
	return is_wildcard(address) || (is_loopback(address) && gid_index(address) < 0);
}

/* The port is at the same place in both families. */
static uint16_t port_of(const union cm_address *address)
{
	return ntohs(address->in.sin_port);
}

static int claim_any_port(struct cm_id *id, union cm_address *address)
{
	static unsigned int tried;
	unsigned int start = getpid() * 101;
	int error = EADDRINUSE;

	for (int i = 0; i < EPHEMERAL_PORTS && error == EADDRINUSE; i++) {
		address->in.sin_port =
			htons(FIRST_EPHEMERAL_PORT + (start + tried++) % EPHEMERAL_PORTS);
		error = cm_socket_claim_port(id, port_of(address));
	}
	return error == EADDRINUSE ? EADDRNOTAVAIL : error;
}

int cm_bind(struct cm_id *id, const union cm_address *address)
{
	union cm_address bound = *address;
	int error;

	if (!is_ip(address) || id->state != CM_IDLE)
		return EINVAL;
	if (!names_no_device(address) && gid_index(address) < 0)
		return EADDRNOTAVAIL;
	error = port_of(address) ? cm_socket_claim_port(id, port_of(address)) :
				   claim_any_port(id, &bound);
	if (error)
		return error;
	/* Such ids share a port until one of them listens. */
	if (id->reuse_address && port_of(address))
		cm_socket_close(id);
	id->source = bound;
	id->on_device = !names_no_device(address);
	id->state = CM_BOUND;
	return 0;
}

int cm_listen(struct cm_id *id)
{
	int error = 0;

	if (id->state == CM_IDLE)
		error = cm_bind(id, &(union cm_address){ .in6.sin6_family = AF_INET });
	else if (id->state != CM_BOUND)
		error = EINVAL;
	else if (!id->holds_port)
		error = cm_socket_claim_port(id, port_of(&id->source));
	if (!error)
		error = cm_socket_listen(id);
	if (!error)
		id->state = CM_LISTENING;
	return error;
}

bool cm_listens_on(const struct cm_id *listener, const union cm_address *address)
{
	const union cm_address *own = &listener->source;

	if (!is_ip(address) || gid_index(address) < 0)
		return false;
	if (listener->on_device)
		return own->family == address->family && gid_index(own) == gid_index(address);
	return own->family == address->family ||
	       (own->family == AF_INET6 && !listener->family_only);
}

/* A wildcard means this host, as it does to connect(2). */
static union cm_address device_address_for(const union cm_address *destination)
{
	union cm_address address = *destination;

	if (!is_wildcard(destination))
		return address;
	if (address.family == AF_INET)
		address.in.sin_addr = host_config()->address;
	else
		address.in6.sin6_addr = host_config()->gid[HOST_GID_IPV6];
	return address;
}

int cm_resolve_address(struct cm_id *id, const union cm_address *source,
		       const union cm_address *destination)
{
	union cm_address any = { .in6.sin6_family = destination->family };
	union cm_address peer = device_address_for(destination);
	int error = 0;

	if (!is_ip(destination))
		return EINVAL;
	if (id->state == CM_IDLE)
		error = cm_bind(id, source->family ? source : &any);
	if (error)
		return error;
	if (id->state != CM_BOUND || id->source.family != destination->family)
		return EINVAL;
	if (gid_index(&peer) < 0)
		return cm_event_add(id, RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH) ? 0 : ENOMEM;
	if (!cm_event_add(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0))
		return ENOMEM;

	id->destination = peer;
	if (!id->on_device) {
		peer.in.sin_port = id->source.in.sin_port;
		id->source = peer;
	}
	id->on_device = true;
	id->state = CM_ADDR_RESOLVED;
	return 0;
}

int cm_resolve_route(struct cm_id *id)
{
	if (id->state != CM_ADDR_RESOLVED)
		return EINVAL;
	if (!cm_event_add(id, RDMA_CM_EVENT_ROUTE_RESOLVED, 0))
		return ENOMEM;
	id->state = CM_ROUTE_RESOLVED;
	return 0;
}

static enum ibv_mtu path_mtu(void)
{
	enum ibv_mtu mtu = IBV_MTU_4096;

	while (mtu > IBV_MTU_256 && (128U << mtu) + HEADER_BYTES > host_config()->netdev_mtu_bytes)
		mtu--;
	return mtu;
}

static void copy_gid(uint8_t *gid, const union cm_address *address)
{
	if (is_ip(address) && gid_index(address) >= 0)
		memcpy(gid, &host_config()->gid[gid_index(address)], sizeof(struct in6_addr));
}

void cm_query_route(const struct cm_id *id, struct rdma_ucm_query_route_resp *route)
{
	struct ib_user_path_rec *path = &route->ib_route[0];

	route->src_addr = id->source.in6;
	route->dst_addr = id->destination.in6;
	if (!id->on_device)
		return;
	route->node_guid = host_config()->node_guid_be;
	route->port_num = PORT_NUMBER;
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

static void attr_for_init(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	attr->port_num = PORT_NUMBER;
	if (id->state >= CM_CALLING)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->local.param.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

static void attr_for_rtr(const struct cm_id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	attr->ah_attr.is_global = 1;
	attr->ah_attr.port_num = PORT_NUMBER;
	attr->ah_attr.grh.sgid_index = gid_index(&id->source);
	attr->ah_attr.grh.hop_limit = HOP_LIMIT;
	attr->ah_attr.grh.traffic_class = id->type_of_service;
	copy_gid(attr->ah_attr.grh.dgid, &id->destination);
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
	if (qp_state == IBV_QPS_INIT)
		attr_for_init(id, attr);
	else if (qp_state == IBV_QPS_RTR && knows_peer)
		attr_for_rtr(id, attr);
	else if (qp_state == IBV_QPS_RTS && knows_peer)
		attr_for_rts(id, attr);
	else
		return EINVAL;
	return 0;
}
