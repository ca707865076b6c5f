// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queue pairs: what the core does for all of them, and the driver for RC and UC. */
#include <string.h>

#include "kinds.h"
#include "sim/host/adapter/model.h"
#include "sim/host/wire/hosts.h"
#include "sim/host/wire/wire.h"

/* The bits of the verbs' attribute mask that the adapter has no name for. */
enum {
	QP_CUR_STATE = 1 << 1,
	QP_PORT = 1 << 5,
	QP_ALT_PATH = 1 << 14,
};

#define PSN_MASK 0xffffff
#define FIRST_SOURCE_PORT 0xc000

void uverbs_qp_fatal(void *context, struct nic_qp *qp)
{
	event_source_raise(&container_of(qp, struct qp, rdma)->object.events);
}

static void rdma_undo(struct object *object)
{
	nic_qp_destroy(model_nic(), &((struct qp *)object)->rdma);
}

static int start_rdma(struct qp *qp, const struct ib_uverbs_ex_create_qp *request,
		      struct nic_qp_attr *attr)
{
	struct object *object = &qp->object;

	if (firmware_accepts(NIC_CMD_CREATE_QP) || object->context->device != HOST_DEVICE_RDMA ||
	    qp->send_cq->attr.ethernet || qp->recv_cq->attr.ethernet ||
	    object_take_id(object, ID_SEND_QUEUE) || object_take_id(object, ID_RECEIVE_QUEUE))
		return EPROTO;
	attr->sq_id = object->ids[ID_SEND_QUEUE];
	attr->rq_id = object->ids[ID_RECEIVE_QUEUE];
	attr->pd = qp->pd->ids[ID_PD];
	attr->doorbell_page = object->context->doorbell_page;
	attr->send_cq = &qp->send_cq->nic;
	attr->recv_cq = &qp->recv_cq->nic;
	attr->max_send_sge = request->max_send_sge;
	attr->max_recv_sge = request->max_recv_sge;
	if (nic_qp_create(model_nic(), &qp->rdma, attr))
		return EPROTO;

	object->undo = rdma_undo;
	for (enum nic_queue queue = 0; queue < NIC_QUEUES; queue++)
		if (attr->rings[queue].length)
			qp->queues[queue] = queue_over(attr->rings[queue], queue <= NIC_MMQ,
						       nic_qp_queue_id(&qp->rdma, queue));
	return 0;
}

/* The size of every WQE in a fixed-size SQ. The kernel does not check that it is a legal one. */
static uint32_t fixed_wqe_bytes(uint32_t max_send_sge)
{
	uint32_t bytes = 64;

	while (bytes < 40 + 16 * (uint64_t)max_send_sge && bytes < 1U << 31)
		bytes *= 2;
	return bytes;
}

static int start_rc(struct command *command, struct qp *qp,
		    const struct ib_uverbs_ex_create_qp *core)
{
	static const enum nic_queue order[] = { NIC_SQ, NIC_RESPONDER_SQ, NIC_REQUESTER_RQ,
						NIC_RQ };
	const size_t short_bytes = offsetof(struct mana_abi_rc_req, mmq_ring);
	struct nic_qp_attr attr = { .type = NIC_QP_RC };
	struct mana_abi_rc_resp response = { 0 };
	struct mana_abi_rc_req request = { 0 };
	int error = driver_request(command, &request, short_bytes,
				   kernel_is_next() ? sizeof(request) : short_bytes);

	if (!error && request.mask & ~(MANA_IB_RC_QP_FIXED_WQE | MANA_IB_RC_MMQ_CREATE))
		error = EOPNOTSUPP;
	for (int i = 0; !error && i < MANA_ABI_RC_QUEUES; i++)
		error = object_take_ring(&qp->object, request.ring[i], request.size_bytes[i],
					 &attr.rings[order[i]]);
	if (!error && request.mask & MANA_IB_RC_MMQ_CREATE)
		error = object_take_ring(&qp->object, request.mmq_ring, request.mmq_size_bytes,
					 &attr.rings[NIC_MMQ]);
	if (request.mask & MANA_IB_RC_QP_FIXED_WQE) {
		attr.fixed_wqe_bytes = fixed_wqe_bytes(core->max_send_sge);
		attr.msn_in_wqe = nic_features(model_nic()) & NIC_FEATURE_MSN_IN_WQE;
	}
	if (error || (error = start_rdma(qp, core, &attr)))
		return error;

	for (int i = 0; i < MANA_ABI_RC_QUEUES; i++)
		response.id[i] = qp->queues[order[i]].id;
	response.mmq_id = nic_qp_queue_id(&qp->rdma, NIC_MMQ);
	driver_respond(command, &response,
		       kernel_is_next() ? sizeof(response) : sizeof(response.id));
	return 0;
}

static int start_uc(struct command *command, struct qp *qp,
		    const struct ib_uverbs_ex_create_qp *core)
{
	static const enum nic_queue order[] = { NIC_SQ, NIC_RQ, NIC_MMQ };
	struct nic_qp_attr attr = { .type = NIC_QP_UC };
	struct mana_abi_uc_resp response = { 0 };
	struct mana_abi_uc_req request;
	int error = driver_request(command, &request, sizeof(request), sizeof(request));

	if (!error && request.mask)
		error = EOPNOTSUPP;
	for (int i = 0; !error && i < MANA_ABI_UC_QUEUES; i++)
		error = object_take_ring(&qp->object, request.ring[i], request.size_bytes[i],
					 &attr.rings[order[i]]);
	if (error || (error = start_rdma(qp, core, &attr)))
		return error;

	for (int i = 0; i < MANA_ABI_UC_QUEUES; i++)
		response.id[i] = qp->queues[order[i]].id;
	driver_respond(command, &response, sizeof(response));
	return 0;
}

static int start(struct command *command, struct qp *qp,
		 const struct ib_uverbs_ex_create_qp *request)
{
	struct context *context = command->context;

	if (request->comp_mask & IB_UVERBS_CREATE_QP_MASK_IND_TABLE)
		return qp->type == IB_UVERBS_QPT_RAW_PACKET ? qp_start_rss(command, qp, request) :
							      EINVAL;

	qp->send_cq = object_find(context, MANA_SIM_CQ, request->send_cq_handle);
	qp->recv_cq = object_find(context, MANA_SIM_CQ, request->recv_cq_handle);
	if (!qp->send_cq || !qp->recv_cq)
		return EINVAL;
	object_use(&qp->object, &qp->send_cq->object);
	object_use(&qp->object, &qp->recv_cq->object);

	switch (qp->type) {
	case IB_UVERBS_QPT_RC:
		return start_rc(command, qp, request);
	case IB_UVERBS_QPT_UC:
		return kernel_is_recent() ? start_uc(command, qp, request) : EINVAL;
	case IB_UVERBS_QPT_UD:
		return kernel_is_recent() ? EOPNOTSUPP : EINVAL;
	case IB_UVERBS_QPT_RAW_PACKET:
		return qp_start_raw(command, qp, request);
	default:
		return EINVAL;
	}
}

int qp_create(struct command *command, const struct ib_uverbs_ex_create_qp *request, int event_fd,
	      struct ib_uverbs_create_qp_resp *response)
{
	struct object *pd = object_find(command->context, MANA_SIM_PD, request->pd_handle);
	struct qp *qp;
	int error;

	if (!pd || request->is_srq || request->reserved || request->create_flags ||
	    request->comp_mask & ~IB_UVERBS_CREATE_QP_SUP_COMP_MASK)
		return EINVAL;
	qp = object_new(command->context, MANA_SIM_QP, sizeof(*qp));
	if (!qp)
		return ENOMEM;
	qp->type = request->qp_type;
	qp->pd = pd;
	qp->object.queues = qp->queues;
	qp->object.queue_count = NIC_QUEUES;
	object_use(&qp->object, pd);
	error = object_bind_events(&qp->object, request->user_handle, event_fd);
	if (error || (error = start(command, qp, request))) {
		object_free(&qp->object);
		return error;
	}
	qp->object.resource->qp.qpn = qp->queues[NIC_RQ].id;
	qp->object.resource->qp.type = qp->type;
	/* The capabilities go back as they came, whatever the adapter can do. */
	*response = (struct ib_uverbs_create_qp_resp){
		.qp_handle = qp->object.handle,
		.qpn = qp->queues[NIC_RQ].id,
		.max_send_wr = request->max_send_wr,
		.max_recv_wr = request->max_recv_wr,
		.max_send_sge = request->max_send_sge,
		.max_recv_sge = request->max_recv_sge,
		.max_inline_data = request->max_inline_data,
	};
	return 0;
}

static int resolve_route(struct qp *qp, const struct ib_uverbs_modify_qp *request,
			 struct nic_route *route)
{
	const struct ib_uverbs_qp_dest *dest = &request->dest;
	uint8_t port = request->attr_mask & QP_PORT ? request->port_num : qp->port;
	uint32_t flow =
		dest->flow_label ? dest->flow_label : qp->queues[NIC_RQ].id ^ request->dest_qp_num;
	struct ib_uverbs_gid_entry source;
	int error;

	if (!dest->is_global || (request->attr_mask & NIC_QP_STATE &&
				 request->qp_state == NIC_QP_RTR && dest->port_num != port))
		return EINVAL;
	error = device_query_gid(qp->object.context, dest->port_num, dest->sgid_index, &source);
	if (error)
		return error;
	if (!memcmp(dest->dgid, &in6addr_any, sizeof(dest->dgid)))
		return EINVAL;
	if (!hosts_resolve(source.gid, dest->dgid, route->dest_mac)) {
		hosts_explain_absence(source.gid, dest->dgid);
		return ETIMEDOUT; /* No neighbour answers. */
	}

	memcpy(route->src_ip, source.gid, sizeof(route->src_ip));
	memcpy(route->dest_ip, dest->dgid, sizeof(route->dest_ip));
	route->src_port = FIRST_SOURCE_PORT | (flow ^ flow >> 14);
	route->hop_limit = dest->hop_limit;
	route->dscp = dest->traffic_class >> 2;
	return 0;
}

static struct nic_qp_change change_of(const struct ib_uverbs_modify_qp *request)
{
	const uint32_t since_7_3 = NIC_QP_TIMEOUT | NIC_QP_MAX_READS | NIC_QP_ACCESS | NIC_QP_QKEY;

	return (struct nic_qp_change){
		.mask = request->attr_mask & ~(kernel_is_recent() ? 0 : since_7_3),
		.state = request->qp_state,
		.access = request->qp_access_flags,
		.qkey = request->qkey,
		.mtu = request->path_mtu,
		.rq_psn = request->rq_psn & PSN_MASK,
		.sq_psn = request->sq_psn & PSN_MASK,
		.dest_qpn = request->dest_qp_num,
		.timeout = request->timeout,
		.retry_count = request->retry_cnt,
		.rnr_retry = request->rnr_retry,
		.min_rnr_timer = request->min_rnr_timer,
		.max_reads = request->max_rd_atomic,
		.max_dest_reads = request->max_dest_rd_atomic,
	};
}

static void record_change(struct resource *resource, const struct ib_uverbs_modify_qp *request)
{
	uint32_t mask = request->attr_mask;

	if (mask & NIC_QP_STATE)
		resource->state = request->qp_state;
	if (mask & QP_PORT)
		resource->port = request->port_num;
	if (mask & NIC_QP_DEST_QPN)
		resource->qp.dest_qpn = request->dest_qp_num;
	if (mask & NIC_QP_SQ_PSN)
		resource->qp.sq_psn = request->sq_psn & PSN_MASK;
	if (mask & NIC_QP_RQ_PSN)
		resource->qp.rq_psn = request->rq_psn & PSN_MASK;
}

/* Neither the core nor the driver checks the transition: that is left to firmware. */
int qp_modify(struct command *command, const struct ib_uverbs_modify_qp *request)
{
	struct qp *qp = object_find(command->context, MANA_SIM_QP, request->qp_handle);
	struct nic_qp_change change = change_of(request);
	uint32_t mask = request->attr_mask;
	int error;

	if (!qp || mask & QP_ALT_PATH ||
	    (mask & QP_PORT && !context_has_port(command->context, request->port_num)) ||
	    (mask & NIC_QP_STATE && request->qp_state > NIC_QP_ERR) ||
	    (mask & QP_CUR_STATE && request->cur_qp_state > NIC_QP_ERR))
		return EINVAL;
	if (qp->type == IB_UVERBS_QPT_RAW_PACKET)
		return EOPNOTSUPP;
	if (mask & NIC_QP_ROUTE && (error = resolve_route(qp, request, &change.route)))
		return error;
	if (firmware_accepts(NIC_CMD_MODIFY_QP) || nic_qp_modify(model_nic(), &qp->rdma, &change))
		return EPROTO;

	record_change(qp->object.resource, request);
	if (mask & QP_PORT)
		qp->port = request->port_num;
	if (mask & NIC_QP_DEST_QPN)
		wire_connect(request->dest_qp_num);
	if (mask & NIC_QP_STATE && request->qp_state == NIC_QP_RESET)
		for (enum nic_queue queue = 0; queue < NIC_QUEUES; queue++)
			qp->queues[queue].observed_position = 0;
	return 0;
}
