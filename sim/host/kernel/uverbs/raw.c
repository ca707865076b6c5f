// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Raw packet queues: transmit QPs, WQs, indirection tables and the RSS QP that joins them. */
#include <string.h>

#include "kinds.h"
#include "sim/host/adapter/model.h"
#include "sim/host/os/memory.h"
#include "sim/host/wire/wire.h"

#define TX_VPORT_OFFSET 0

struct wq {
	struct object object;
	struct cq *cq;
	struct nic_region ring;
	struct observed_queue queue;
	struct nic_eth_wq nic;
};

struct ind_table {
	struct object object;
	unsigned int entries;
	struct wq *wqs[];
};

/* Each process has the port to itself. */
static struct {
	const struct object *pd;
	unsigned int transmit_qps;
	const struct qp *rss_qp;
	struct nic_steering steering;
} vport;

void raw_after_fork(void)
{
	memset(&vport, 0, sizeof(vport));
}

static bool has_raw_port(const struct context *context, uint32_t port)
{
	return context_has_port(context, port) &&
	       (!kernel_has_two_devices() || context->device == HOST_DEVICE_ETHERNET);
}

/* Gives a queue and its CQ to the adapter. The queue's id goes to @owner. */
static int start_queue(struct object *owner, struct nic_eth_wq *queue, struct nic_eth_wq_attr attr,
		       struct cq *cq)
{
	enum id_space space = attr.send ? ID_SEND_QUEUE : ID_RECEIVE_QUEUE;
	int error;

	if (!cq->attr.ethernet || cq->started)
		return EINVAL;
	if ((error = firmware_accepts(NIC_CMD_CREATE_WQ)) || (error = cq_start(cq)))
		return error;
	error = object_take_id(owner, space);
	attr.id = owner->ids[space];
	attr.doorbell_page = owner->context->doorbell_page;
	attr.cq = &cq->nic;
	if (!error && !nic_eth_wq_create(model_nic(), queue, &attr))
		return 0;
	object_return_id(owner, space);
	cq_stop(cq);
	return EPROTO;
}

/* Before 7.3, Linux writes these responses whole, however short the buffer is said to be. */
static int allow_response(struct command *command, size_t bytes)
{
	if (kernel_is_recent())
		return 0;
	command->driver_out.bytes = bytes;
	return memory_probe(command->driver_out.address, bytes, true) ? 0 : EFAULT;
}

static void raw_undo(struct object *object)
{
	struct qp *qp = (struct qp *)object;

	nic_eth_wq_destroy(model_nic(), &qp->raw);
	cq_stop(qp->send_cq);
	if (!--vport.transmit_qps)
		vport.pd = NULL;
}

int qp_start_raw(struct command *command, struct qp *qp, const struct ib_uverbs_ex_create_qp *core)
{
	struct nic_eth_wq_attr attr = { .send = true, .pd = qp->pd->ids[ID_PD] };
	struct mana_abi_raw_resp response = { .tx_vp_offset = TX_VPORT_OFFSET };
	struct mana_abi_raw_req request;
	int error = driver_request(command, &request, sizeof(request), sizeof(request));

	if (error)
		return error;
	if (core->max_send_wr > MAX_QP_WR || core->max_send_sge > NIC_MAX_SEND_SGE ||
	    !has_raw_port(command->context, request.port))
		return EINVAL;
	if (vport.pd && vport.pd != qp->pd)
		return EBUSY;
	if ((error = allow_response(command, sizeof(response))) ||
	    (error = object_take_ring(&qp->object, request.ring, request.size_bytes, &attr.ring)) ||
	    (error = firmware_accepts(NIC_CMD_CREATE_QP)) ||
	    (error = start_queue(&qp->object, &qp->raw, attr, qp->send_cq)))
		return error;

	qp->object.undo = raw_undo;
	vport.pd = qp->pd;
	vport.transmit_qps++;
	response.sq_id = qp->object.ids[ID_SEND_QUEUE];
	response.cq_id = qp->send_cq->attr.id;
	qp->queues[NIC_SQ] = queue_over(attr.ring, true, response.sq_id);
	driver_respond(command, &response, sizeof(response));
	return 0;
}

int wq_create(struct command *command, const struct ib_uverbs_ex_create_wq *core,
	      struct ib_uverbs_ex_create_wq_resp *response)
{
	struct object *pd = object_find(command->context, MANA_SIM_PD, core->pd_handle);
	struct cq *cq = object_find(command->context, MANA_SIM_CQ, core->cq_handle);
	struct mana_abi_wq_req request;
	struct wq *wq;
	int error;

	if (!pd || !cq || core->wq_type != IB_UVERBS_WQT_RQ)
		return EINVAL;
	error = driver_request(command, &request, sizeof(request), sizeof(request));
	if (error)
		return error;
	wq = object_new(command->context, MANA_SIM_WQ, sizeof(*wq));
	if (!wq)
		return ENOMEM;
	error = object_take_ring(&wq->object, request.ring, request.size_bytes, &wq->ring);
	if (error) {
		object_free(&wq->object);
		return error;
	}
	wq->cq = cq;
	wq->object.queues = &wq->queue;
	wq->object.queue_count = 1;
	object_use(&wq->object, pd);
	object_use(&wq->object, &cq->object);
	response->wq_handle = wq->object.handle;
	response->max_wr = core->max_wr;
	response->max_sge = core->max_sge;
	return 0;
}

static void ind_table_undo(struct object *object)
{
	struct ind_table *table = (struct ind_table *)object;

	for (unsigned int i = 0; i < table->entries; i++)
		table->wqs[i]->object.users--;
}

int ind_table_create(struct command *command, unsigned int entries, struct user_buffer wq_handles,
		     uint32_t *handle)
{
	struct ind_table *table = object_new(command->context, MANA_SIM_IND_TABLE,
					     sizeof(*table) + entries * sizeof(table->wqs[0]));

	if (!table)
		return ENOMEM;
	table->object.undo = ind_table_undo;
	while (table->entries < entries) {
		uint32_t wq_handle;
		struct wq *wq;

		user_read(&wq_handle, sizeof(wq_handle), wq_handles);
		wq_handles.address += sizeof(wq_handle);
		wq = object_find(command->context, MANA_SIM_WQ, wq_handle);
		if (!wq) {
			object_free(&table->object);
			return EINVAL;
		}
		wq->object.users++;
		table->wqs[table->entries++] = wq;
	}
	*handle = table->object.handle;
	return 0;
}

static void stop_wqs(struct ind_table *table, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct wq *wq = table->wqs[i];

		nic_eth_wq_destroy(model_nic(), &wq->nic);
		object_return_id(&wq->object, ID_RECEIVE_QUEUE);
		cq_stop(wq->cq);
		wq->queue.id = 0;
	}
}

static int start_wqs(struct qp *qp, struct mana_abi_rss_resp *response)
{
	for (unsigned int i = 0; i < qp->table->entries; i++) {
		struct wq *wq = qp->table->wqs[i];
		struct nic_eth_wq_attr attr = { .pd = qp->pd->ids[ID_PD], .ring = wq->ring };
		int error = start_queue(&wq->object, &wq->nic, attr, wq->cq);

		if (error) {
			stop_wqs(qp->table, i);
			return error;
		}
		wq->queue = queue_over(wq->ring, false, wq->object.ids[ID_RECEIVE_QUEUE]);
		response->entry[i].cq_id = wq->cq->attr.id;
		response->entry[i].wq_id = wq->queue.id;
	}
	response->count = qp->table->entries;
	return 0;
}

static void rss_undo(struct object *object)
{
	struct qp *qp = (struct qp *)object;

	stop_wqs(qp->table, qp->table->entries);
	if (vport.rss_qp == qp) {
		vport.rss_qp = NULL;
		wire_receive_frames(NULL);
	}
}

static void steer_to(const struct qp *qp, const uint8_t *key)
{
	vport.rss_qp = qp;
	vport.steering.entries = qp->table->entries;
	for (unsigned int i = 0; i < qp->table->entries; i++)
		vport.steering.table[i] = qp->table->wqs[i]->queue.id;
	vport.steering.default_rq = vport.steering.table[0];
	memcpy(vport.steering.key, key, sizeof(vport.steering.key));
	wire_receive_frames(&vport.steering);
}

int qp_start_rss(struct command *command, struct qp *qp, const struct ib_uverbs_ex_create_qp *core)
{
	struct mana_abi_rss_resp response = { 0 };
	struct mana_abi_rss_req request;
	int error = driver_request(command, &request, sizeof(request), sizeof(request));

	if (error)
		return error;
	qp->table = object_find(command->context, MANA_SIM_IND_TABLE, core->rwq_ind_tbl_handle);
	if (!qp->table || qp->table->entries > MANA_ABI_RSS_MAX_ENTRIES || core->max_recv_wr ||
	    core->max_recv_sge || request.function != MANA_ABI_RSS_TOEPLITZ ||
	    !has_raw_port(command->context, request.port) ||
	    (kernel_is_recent() && vport.pd != qp->pd))
		return EINVAL;
	if (kernel_is_recent() && vport.rss_qp)
		return EBUSY;
	object_use(&qp->object, &qp->table->object);
	if ((error = allow_response(command, sizeof(response))) ||
	    (error = firmware_accepts(NIC_CMD_CREATE_QP)) || (error = start_wqs(qp, &response)))
		return error;

	qp->object.undo = rss_undo;
	steer_to(qp, request.key);
	driver_respond(command, &response, sizeof(response));
	return 0;
}
