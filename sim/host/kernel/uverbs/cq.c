// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. */
#include "kinds.h"
#include "sim/host/adapter/model.h"

#define CQE_BYTES 64
#define MAX_ENTRIES ((1U << 26) - 1)

void uverbs_cq_event(void *context, struct nic_cq *cq)
{
	event_source_raise(&container_of(cq, struct cq, nic)->completions);
}

int cq_start(struct cq *cq)
{
	if (object_take_id(&cq->object, ID_CQ))
		return EPROTO;
	cq->attr.id = cq->object.ids[ID_CQ];
	cq->started = !nic_cq_create(model_nic(), &cq->nic, &cq->attr);
	if (!cq->started)
		cq_stop(cq);
	return cq->started ? 0 : EPROTO;
}

void cq_stop(struct cq *cq)
{
	if (cq->started)
		nic_cq_destroy(model_nic(), &cq->nic);
	cq->started = false;
	object_return_id(&cq->object, ID_CQ);
}

static void cq_undo(struct object *object)
{
	struct cq *cq = (struct cq *)object;

	cq_stop(cq);
	event_source_unbind(&cq->completions);
}

static int read_attributes(struct command *command, uint32_t entries, struct cq *cq)
{
	struct nic_cq_attr *attr = &cq->attr;
	struct mana_abi_cq_req request;
	int error = driver_request(command, &request, sizeof(request.ring), sizeof(request));

	if (error)
		return error;
	if (kernel_is_recent() && request.flags & ~MANA_IB_CREATE_RNIC_CQ)
		return EOPNOTSUPP;
	if (kernel_is_recent())
		attr->ethernet = command->context->device == HOST_DEVICE_ETHERNET;
	else
		attr->ethernet = !(request.flags & MANA_IB_CREATE_RNIC_CQ);
	if (entries > (attr->ethernet ? MAX_QP_WR : MAX_ENTRIES))
		return EINVAL;
	attr->doorbell_page = command->context->doorbell_page;
	return object_take_ring(&cq->object, request.ring, (uint64_t)entries * CQE_BYTES,
				&attr->ring);
}

/* The driver raises no async event for a CQ, but the descriptor must still be a good one. */
static int bind_events(struct cq *cq, const struct ib_uverbs_ex_create_cq *request, int event_fd)
{
	struct context *context = cq->object.context;
	int error = 0;

	cq->completions.user_handle = request->user_handle;
	if (request->comp_channel >= 0)
		error = event_source_bind(&cq->completions, context, request->comp_channel);
	return error ? error : object_bind_events(&cq->object, request->user_handle, event_fd);
}

int cq_create(struct command *command, const struct ib_uverbs_ex_create_cq *request, int event_fd,
	      struct ib_uverbs_create_cq_resp *response)
{
	struct mana_abi_cq_resp made = { .id = MANA_ABI_NO_ID };
	struct cq *cq;
	int error;

	if (request->comp_vector >= COMPLETION_VECTORS)
		return EINVAL;
	cq = object_new(command->context, MANA_SIM_CQ, sizeof(*cq));
	if (!cq)
		return ENOMEM;
	cq->object.undo = cq_undo;
	if ((error = bind_events(cq, request, event_fd)) ||
	    (error = read_attributes(command, request->cqe, cq)) ||
	    (error = firmware_accepts(NIC_CMD_CREATE_CQ)) ||
	    (!cq->attr.ethernet && (error = cq_start(cq)))) {
		object_free(&cq->object);
		return error;
	}
	if (cq->started)
		made.id = cq->attr.id;
	cq->object.resource->cq_entries = request->cqe;
	driver_respond(command, &made, sizeof(made));
	response->cq_handle = cq->object.handle;
	response->cqe = kernel_is_next() ? request->cqe : 0;
	return 0;
}
