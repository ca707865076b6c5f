// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that create, modify and destroy queue pairs. */
#include "sim/pci/commands.h"

#define GSI_QP_NUMBER 1
#define WQE_UNIT_BYTES 32

struct qp {
	struct object object;
	enum nic_qp_type type;
	struct nic_qp model;
};

/* What the three create commands have in common. Regions and ids are in the order of queues. */
struct qp_request {
	struct nic_qp_attr attr;
	const struct qp_handles *handles;
	const struct qp_limits *limits;
	const uint64_t *regions;
	const enum nic_queue *queues;
	unsigned int queue_count;
	bool no_mmq;
};

static void release_qp(struct adapter *adapter, struct object *object)
{
	struct qp *qp = (struct qp *)object;

	nic_qp_destroy(&adapter->nic, &qp->model);
	if (qp->type == NIC_QP_GSI)
		adapter->rnic->has_gsi = false;
}

/* Looks up the PD and the CQs, and makes the QP their user. */
static bool attach(struct adapter *adapter, struct qp *qp, struct qp_request *request)
{
	const struct qp_handles *handles = request->handles;
	struct object *rnic = object_find(adapter, OBJECT_RNIC, handles->rnic);
	struct object *pd = object_find(adapter, OBJECT_PD, handles->pd);
	struct rdma_cq *send_cq = object_find(adapter, OBJECT_CQ, handles->send_cq);
	struct rdma_cq *recv_cq = object_find(adapter, OBJECT_CQ, handles->recv_cq);

	if (!rnic || !pd || !send_cq || !recv_cq)
		return false;
	object_use(&qp->object, rnic);
	object_use(&qp->object, pd);
	object_use(&qp->object, &send_cq->object);
	object_use(&qp->object, &recv_cq->object);
	request->attr.pd = pd->ids[ID_PD];
	request->attr.send_cq = &send_cq->cq.model;
	request->attr.recv_cq = &recv_cq->cq.model;
	return true;
}

static bool find_rings(struct adapter *adapter, struct qp_request *request, struct region **rings)
{
	for (unsigned int i = 0; i < request->queue_count; i++) {
		if (request->queues[i] == NIC_MMQ && request->no_mmq)
			continue;
		rings[i] = ring_find(adapter, request->regions[i]);
		if (!rings[i])
			return false;
		for (unsigned int earlier = 0; earlier < i; earlier++) {
			if (rings[earlier] == rings[i]) {
				driver_error(adapter, NIC_ERR_COMMAND, "two rings share a region");
				return false;
			}
		}
		request->attr.rings[request->queues[i]] = rings[i]->memory;
	}
	return true;
}

static uint32_t create_qp(struct command *c, struct qp_request *request)
{
	struct adapter *adapter = c->adapter;
	struct nic_qp_attr *attr = &request->attr;
	struct region *rings[NIC_QUEUES] = { 0 };
	bool gsi = attr->type == NIC_QP_GSI;
	struct qp *qp;

	if (!find_rings(adapter, request, rings) ||
	    !doorbell_exists(adapter, request->limits->doorbell_page))
		return STATUS_REFUSED;
	qp = object_new(adapter, OBJECT_QP, sizeof(*qp), BIT(ID_SQ) | (gsi ? 0 : BIT(ID_RQ)));
	if (!qp)
		return STATUS_REFUSED;
	qp->type = attr->type;
	attr->sq_id = qp->object.ids[ID_SQ] * 4;
	attr->rq_id = gsi ? GSI_QP_NUMBER : qp->object.ids[ID_RQ] * 4;
	attr->doorbell_page = request->limits->doorbell_page;
	attr->max_send_sge = request->limits->send_sges;
	attr->max_recv_sge = request->limits->recv_sges;
	if (!attach(adapter, qp, request) || (gsi && adapter->rnic->has_gsi) ||
	    nic_qp_create(&adapter->nic, &qp->model, attr))
		return abandon(c, &qp->object);

	qp->object.release = release_qp;
	adapter->rnic->has_gsi |= gsi;
	c->out->created.handle = qp->object.handle;
	for (unsigned int i = 0; i < request->queue_count; i++) {
		if (rings[i])
			object_adopt(&qp->object, &rings[i]->object);
		c->out->created.ids[i] = nic_qp_queue_id(&qp->model, request->queues[i]);
	}
	return STATUS_OK;
}

#define QP_REQUEST(in, qp_type, order)                                                             \
	{                                                                                          \
		.attr.type = (qp_type), .handles = &(in)->handles, .limits = &(in)->limits,        \
		.regions = (in)->regions, .queues = (order), .queue_count = ARRAY_SIZE(order),     \
	}

static uint32_t create_rc(struct command *c)
{
	static const enum nic_queue order[] = { NIC_SQ, NIC_RESPONDER_SQ, NIC_MMQ, NIC_REQUESTER_RQ,
						NIC_RQ };
	const __auto_type in = &c->in->create_rc;
	struct qp_request request = QP_REQUEST(in, NIC_QP_RC, order);

	if (in->flags & ~(uint64_t)(RC_NO_MMQ | RC_FIXED_SIZE_WQES | RC_MSN_IN_WQE))
		return bad_command(c, "it has an unknown flag");
	if (in->flags & RC_FIXED_SIZE_WQES) {
		if (!in->wqe_units)
			return STATUS_REFUSED;
		request.attr.fixed_wqe_bytes = in->wqe_units * WQE_UNIT_BYTES;
	}
	request.attr.msn_in_wqe = in->flags & RC_MSN_IN_WQE;
	request.no_mmq = in->flags & RC_NO_MMQ;
	return create_qp(c, &request);
}

static uint32_t create_uc(struct command *c)
{
	static const enum nic_queue order[] = { NIC_SQ, NIC_RQ, NIC_MMQ };
	struct qp_request request = QP_REQUEST(&c->in->create_uc, NIC_QP_UC, order);

	if (c->in->create_uc.flags)
		return bad_command(c, "it has an unknown flag");
	return create_qp(c, &request);
}

static uint32_t create_ud(struct command *c)
{
	static const enum nic_queue order[] = { NIC_SQ, NIC_RQ };
	const __auto_type in = &c->in->create_ud;
	struct qp_request request = QP_REQUEST(in, in->type, order);

	if (in->type != NIC_QP_GSI && in->type != NIC_QP_UD)
		return bad_command(c, "the type is neither GSI nor UD");
	return create_qp(c, &request);
}

static struct qp *find_qp(struct adapter *adapter, uint64_t rnic, uint64_t handle)
{
	return object_find(adapter, OBJECT_RNIC, rnic) ? object_find(adapter, OBJECT_QP, handle) :
							 NULL;
}

static uint32_t destroy_qp(struct command *c)
{
	struct qp *qp = find_qp(c->adapter, c->in->destroy.rnic, c->in->destroy.handle);
	bool connected;

	if (!qp)
		return STATUS_REFUSED;
	connected = qp->type == NIC_QP_RC || qp->type == NIC_QP_UC;
	if (connected != (c->in->header.code == CMD_DESTROY_QP))
		return bad_command(c, "the QP is of another type");
	return object_destroy(c->adapter, &qp->object);
}

static uint32_t modify_qp(struct command *c)
{
	const __auto_type in = &c->in->modify_qp;
	struct qp *qp = find_qp(c->adapter, in->rnic, in->qp);
	struct nic_qp_change change = {
		.mask = in->mask,
		.state = in->state,
		.access = in->access,
		.qkey = in->qkey,
		.mtu = in->mtu,
		.rq_psn = in->rq_psn,
		.sq_psn = in->sq_psn,
		.dest_qpn = in->dest_qpn,
		.timeout = in->timeout,
		.retry_count = in->retry_count,
		.rnr_retry = in->rnr_retry,
		.min_rnr_timer = in->min_rnr_timer,
		.max_reads = in->max_reads,
		.max_dest_reads = in->max_dest_reads,
		.route = { .src_port = in->src_port, .hop_limit = in->hop_limit, .dscp = in->dscp },
	};

	unreverse(change.route.src_ip, in->src_ip, sizeof(in->src_ip));
	unreverse(change.route.dest_ip, in->dest_ip, sizeof(in->dest_ip));
	unreverse(change.route.dest_mac, in->dest_mac, sizeof(in->dest_mac));
	if (!qp || nic_qp_modify(&c->adapter->nic, &qp->model, &change))
		return STATUS_REFUSED;
	return STATUS_OK;
}

const struct handler qp_handlers[] = {
	{ CMD_CREATE_RC_QP, create_rc, THROUGH(create_rc), NIC_CMD_CREATE_QP },
	{ CMD_CREATE_UC_QP, create_uc, THROUGH(create_uc), NIC_CMD_CREATE_QP },
	{ CMD_CREATE_UD_QP, create_ud, THROUGH(create_ud), NIC_CMD_CREATE_QP },
	{ CMD_MODIFY_QP, modify_qp, THROUGH(modify_qp), NIC_CMD_MODIFY_QP },
	{ CMD_DESTROY_QP, destroy_qp, THROUGH(destroy), NIC_CMD_DESTROY_QP },
	{ CMD_DESTROY_UD_QP, destroy_qp, THROUGH(destroy), NIC_CMD_DESTROY_QP },
	{ 0 },
};
