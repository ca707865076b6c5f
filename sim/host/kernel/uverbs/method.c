// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ioctl methods. Each puts its attributes in the form that the verb takes. */
#include "method.h"

#include <string.h>

#include "kernel-headers/newer_uapi.h"

#define CORE_SUPPORT_ROBUST_UDATA (1 << 1)

#define GET(name) method_get(call, UVERBS_ATTR_##name, 0)
#define GET_OR(name, absent) method_get(call, UVERBS_ATTR_##name, absent)
#define RESPOND(name, variable)                                                                    \
	method_respond(call, UVERBS_ATTR_##name, &(variable), sizeof(variable))
#define SET_HANDLE(name, value) method_set_handle(call, UVERBS_ATTR_##name, value)
#define NO_HANDLE UINT32_MAX

static int invoke_write(struct method_call *call)
{
	int error;

	call->command.core_in = call->buffers[UVERBS_ATTR_CORE_IN];
	call->command.core_out = call->buffers[UVERBS_ATTR_CORE_OUT];
	error = uverbs_invoke_write(&call->command, GET(WRITE_CMD));
	if (!error && call->attributes[UVERBS_ATTR_CORE_OUT])
		call->attributes[UVERBS_ATTR_CORE_OUT]->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	return error;
}

static int get_context(struct method_call *call)
{
	uint64_t support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
	uint32_t vectors = COMPLETION_VECTORS;

	if (kernel_is_recent())
		support |= CORE_SUPPORT_ROBUST_UDATA;
	RESPOND(GET_CONTEXT_NUM_COMP_VECTORS, vectors);
	RESPOND(GET_CONTEXT_CORE_SUPPORT, support);
	return context_create(&call->command);
}

static int alloc_async_events(struct method_call *call)
{
	int fd, error = event_file_open(call->command.context, true, &fd);

	if (!error)
		SET_HANDLE(ASYNC_EVENT_ALLOC_FD_HANDLE, fd);
	return error;
}

static int query_port(struct method_call *call)
{
	struct ib_uverbs_query_port_resp_ex response = { 0 };
	int error = device_query_port(call->command.context, GET(QUERY_PORT_PORT_NUM),
				      &response.legacy_resp);

	if (!error)
		RESPOND(QUERY_PORT_RESP, response);
	return error;
}

static int query_gid_entry(struct method_call *call)
{
	struct ib_uverbs_gid_entry entry;
	int error = EINVAL;

	if (!GET(QUERY_GID_ENTRY_FLAGS))
		error = device_query_gid(call->command.context, GET(QUERY_GID_ENTRY_PORT),
					 GET(QUERY_GID_ENTRY_GID_INDEX), &entry);
	if (!error)
		RESPOND(QUERY_GID_ENTRY_RESP_ENTRY, entry);
	return error;
}

static int query_gid_table(struct method_call *call)
{
	struct user_buffer table = call->buffers[UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES];
	uint64_t entry_bytes = GET(QUERY_GID_TABLE_ENTRY_SIZE), count = 0;
	struct context *context = call->command.context;
	struct ib_uverbs_gid_entry entry;

	if (GET(QUERY_GID_TABLE_FLAGS) || !entry_bytes || !table.bytes || table.bytes % entry_bytes)
		return EINVAL;
	for (unsigned int port = 1; context_has_port(context, port); port++) {
		for (unsigned int i = 0; i < HOST_GID_TABLE; i++) {
			uint64_t address = table.address + count * entry_bytes;

			if (device_query_gid(context, port, i, &entry))
				continue;
			if (count++ == table.bytes / entry_bytes)
				return EINVAL;
			user_write((struct user_buffer){ address, entry_bytes }, &entry,
				   sizeof(entry));
		}
	}
	RESPOND(QUERY_GID_TABLE_RESP_NUM_ENTRIES, count);
	return 0;
}

static int create_cq(struct method_call *call)
{
	struct ib_uverbs_ex_create_cq request = {
		.user_handle = GET(CREATE_CQ_USER_HANDLE),
		.cqe = GET(CREATE_CQ_CQE),
		.comp_vector = GET(CREATE_CQ_COMP_VECTOR),
		.comp_channel = GET_OR(CREATE_CQ_COMP_CHANNEL, -1),
	};
	struct ib_uverbs_create_cq_resp response;
	int error = cq_create(&call->command, &request, GET_OR(CREATE_CQ_EVENT_FD, DEFAULT_EVENTS),
			      &response);

	if (error)
		return error;
	SET_HANDLE(CREATE_CQ_HANDLE, response.cq_handle);
	RESPOND(CREATE_CQ_RESP_CQE, response.cqe);
	return 0;
}

static int create_qp(struct method_call *call)
{
	struct ib_uverbs_ex_create_qp request = {
		.user_handle = GET(CREATE_QP_USER_HANDLE),
		.pd_handle = GET_OR(CREATE_QP_PD_HANDLE, NO_HANDLE),
		.send_cq_handle = GET_OR(CREATE_QP_SEND_CQ_HANDLE, NO_HANDLE),
		.recv_cq_handle = GET_OR(CREATE_QP_RECV_CQ_HANDLE, NO_HANDLE),
		.rwq_ind_tbl_handle = GET(CREATE_QP_IND_TABLE_HANDLE),
		.qp_type = GET(CREATE_QP_TYPE),
		.create_flags = GET(CREATE_QP_FLAGS) & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL,
	};
	struct ib_uverbs_create_qp_resp response;
	struct ib_uverbs_qp_cap cap;
	int error;

	if (call->attributes[UVERBS_ATTR_CREATE_QP_IND_TABLE_HANDLE])
		request.comp_mask = IB_UVERBS_CREATE_QP_MASK_IND_TABLE;
	user_read(&cap, sizeof(cap), call->buffers[UVERBS_ATTR_CREATE_QP_CAP]);
	/* The same five words, in the same order. */
	memcpy((char *)&request + offsetof(struct ib_uverbs_ex_create_qp, max_send_wr), &cap,
	       sizeof(cap));
	error = qp_create(&call->command, &request, GET_OR(CREATE_QP_EVENT_FD, DEFAULT_EVENTS),
			  &response);
	if (error)
		return error;
	SET_HANDLE(CREATE_QP_HANDLE, response.qp_handle);
	RESPOND(CREATE_QP_RESP_CAP, cap);
	RESPOND(CREATE_QP_RESP_QP_NUM, response.qpn);
	return 0;
}

static int create_wq(struct method_call *call)
{
	struct ib_uverbs_ex_create_wq request = {
		.wq_type = GET(CREATE_WQ_TYPE),
		.pd_handle = GET(CREATE_WQ_PD_HANDLE),
		.cq_handle = GET_OR(CREATE_WQ_CQ_HANDLE, NO_HANDLE),
		.max_wr = GET(CREATE_WQ_MAX_WR),
		.max_sge = GET(CREATE_WQ_MAX_SGE),
	};
	struct ib_uverbs_ex_create_wq_resp response = { 0 };
	int error = wq_create(&call->command, &request, &response);

	if (error)
		return error;
	SET_HANDLE(CREATE_WQ_HANDLE, response.wq_handle);
	RESPOND(CREATE_WQ_RESP_MAX_WR, response.max_wr);
	RESPOND(CREATE_WQ_RESP_MAX_SGE, response.max_sge);
	RESPOND(CREATE_WQ_RESP_WQ_NUM, response.wqn);
	return 0;
}

static int alloc_dm(struct method_call *call)
{
	uint32_t handle;
	int error = dm_create(&call->command, GET(ALLOC_DM_LENGTH), &handle);

	if (!error)
		SET_HANDLE(ALLOC_DM_HANDLE, handle);
	return error;
}

static int reg_dm_mr(struct method_call *call)
{
	struct ib_uverbs_reg_mr request = {
		.start = GET(REG_DM_MR_OFFSET),
		.length = GET(REG_DM_MR_LENGTH),
		.pd_handle = GET(REG_DM_MR_PD_HANDLE),
		.access_flags = GET(REG_DM_MR_ACCESS_FLAGS),
	};
	struct ib_uverbs_reg_mr_resp response;
	int error = mr_create_dm(&call->command, &request, GET(REG_DM_MR_DM_HANDLE), &response);

	if (error)
		return error;
	SET_HANDLE(REG_DM_MR_HANDLE, response.mr_handle);
	RESPOND(REG_DM_MR_RESP_LKEY, response.lkey);
	RESPOND(REG_DM_MR_RESP_RKEY, response.rkey);
	return 0;
}

static int reg_dmabuf_mr(struct method_call *call)
{
	struct ib_uverbs_reg_mr request = {
		.start = GET(REG_DMABUF_MR_OFFSET),
		.length = GET(REG_DMABUF_MR_LENGTH),
		.hca_va = GET(REG_DMABUF_MR_IOVA),
		.pd_handle = GET(REG_DMABUF_MR_PD_HANDLE),
		.access_flags = GET(REG_DMABUF_MR_ACCESS_FLAGS),
	};
	struct ib_uverbs_reg_mr_resp response;
	int error = mr_create_dmabuf(&call->command, &request, GET(REG_DMABUF_MR_FD), &response);

	if (error)
		return error;
	SET_HANDLE(REG_DMABUF_MR_HANDLE, response.mr_handle);
	RESPOND(REG_DMABUF_MR_RESP_LKEY, response.lkey);
	RESPOND(REG_DMABUF_MR_RESP_RKEY, response.rkey);
	return 0;
}

/* Every destroy has the handle first, and then any counts of events. */
static int destroy(struct method_call *call)
{
	uint32_t counts[2] = { 0 };
	int error = object_destroy(call->command.context, call->method->destroys,
				   GET(DESTROY_CQ_HANDLE), counts);

	if (!error)
		RESPOND(DESTROY_CQ_RESP, counts);
	return error;
}

/* clang-format off */
#define METHOD(object_name, name, function) \
	.object = UVERBS_OBJECT_##object_name, .id = UVERBS_METHOD_##name, .serve = (function)
#define SPEC(name, ...) .attributes[UVERBS_ATTR_##name] = { __VA_ARGS__ }
#define MUST false
#define MAY true
#define VALUE(name, optional) SPEC(name, ATTRIBUTE_VALUE, optional, 0, 0)
#define IN(name, optional, min, max) SPEC(name, ATTRIBUTE_IN, optional, min, max)
#define OUT(name, optional, min) SPEC(name, ATTRIBUTE_OUT, optional, min, 0)
#define IN32(name) IN(name, MUST, 4, 4)
#define IN64(name) IN(name, MUST, 8, 8)
#define FLAGS(name, optional) IN(name, optional, 4, 8)
#define DESTROY(object_name, name, kind) \
	METHOD(object_name, name, destroy), .destroys = MANA_SIM_##kind, VALUE(DESTROY_CQ_HANDLE, MUST)

static const struct method methods[] = {
	{ METHOD(DEVICE, INVOKE_WRITE, invoke_write), .wraps_command = true,
	  IN64(WRITE_CMD), IN(CORE_IN, MAY, 4, 0), OUT(CORE_OUT, MAY, 0) },
	{ METHOD(DEVICE, GET_CONTEXT, get_context), .flags = COMMAND_MAKES_CONTEXT,
	  OUT(GET_CONTEXT_NUM_COMP_VECTORS, MAY, 4), OUT(GET_CONTEXT_CORE_SUPPORT, MAY, 8) },
	{ METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC, alloc_async_events),
	  VALUE(ASYNC_EVENT_ALLOC_FD_HANDLE, MUST) },
	{ METHOD(DEVICE, QUERY_PORT, query_port),
	  IN64(QUERY_PORT_PORT_NUM), OUT(QUERY_PORT_RESP, MUST, 44) },
	{ METHOD(DEVICE, QUERY_GID_ENTRY, query_gid_entry),
	  IN64(QUERY_GID_ENTRY_PORT), IN64(QUERY_GID_ENTRY_GID_INDEX),
	  FLAGS(QUERY_GID_ENTRY_FLAGS, MUST), OUT(QUERY_GID_ENTRY_RESP_ENTRY, MUST, 32) },
	{ METHOD(DEVICE, QUERY_GID_TABLE, query_gid_table),
	  IN64(QUERY_GID_TABLE_ENTRY_SIZE), FLAGS(QUERY_GID_TABLE_FLAGS, MAY),
	  OUT(QUERY_GID_TABLE_RESP_ENTRIES, MUST, 0), OUT(QUERY_GID_TABLE_RESP_NUM_ENTRIES, MUST, 8) },
	{ METHOD(CQ, CQ_CREATE, create_cq), .flags = COMMAND_TAKES_DRIVER_DATA,
	  VALUE(CREATE_CQ_HANDLE, MUST), IN32(CREATE_CQ_CQE), IN64(CREATE_CQ_USER_HANDLE),
	  VALUE(CREATE_CQ_COMP_CHANNEL, MAY), IN32(CREATE_CQ_COMP_VECTOR),
	  FLAGS(CREATE_CQ_FLAGS, MAY), OUT(CREATE_CQ_RESP_CQE, MUST, 4),
	  VALUE(CREATE_CQ_EVENT_FD, MAY) },
	{ METHOD(QP, QP_CREATE, create_qp), .flags = COMMAND_TAKES_DRIVER_DATA,
	  VALUE(CREATE_QP_HANDLE, MUST), VALUE(CREATE_QP_PD_HANDLE, MAY),
	  VALUE(CREATE_QP_SEND_CQ_HANDLE, MAY), VALUE(CREATE_QP_RECV_CQ_HANDLE, MAY),
	  VALUE(CREATE_QP_IND_TABLE_HANDLE, MAY), IN64(CREATE_QP_USER_HANDLE),
	  IN(CREATE_QP_CAP, MUST, 20, 0), IN64(CREATE_QP_TYPE), FLAGS(CREATE_QP_FLAGS, MAY),
	  VALUE(CREATE_QP_EVENT_FD, MAY), OUT(CREATE_QP_RESP_CAP, MUST, 20),
	  OUT(CREATE_QP_RESP_QP_NUM, MUST, 4) },
	{ METHOD(WQ, WQ_CREATE, create_wq),
	  .flags = COMMAND_TAKES_DRIVER_DATA | COMMAND_KEEPS_RESPONSE_TAIL,
	  VALUE(CREATE_WQ_HANDLE, MUST), VALUE(CREATE_WQ_PD_HANDLE, MUST),
	  VALUE(CREATE_WQ_CQ_HANDLE, MAY), IN64(CREATE_WQ_USER_HANDLE), IN64(CREATE_WQ_TYPE),
	  VALUE(CREATE_WQ_EVENT_FD, MAY), IN32(CREATE_WQ_MAX_WR), IN32(CREATE_WQ_MAX_SGE),
	  FLAGS(CREATE_WQ_FLAGS, MUST), OUT(CREATE_WQ_RESP_MAX_WR, MUST, 4),
	  OUT(CREATE_WQ_RESP_MAX_SGE, MUST, 4), OUT(CREATE_WQ_RESP_WQ_NUM, MAY, 4) },
	{ METHOD(DM, DM_ALLOC, alloc_dm), .flags = COMMAND_KEEPS_RESPONSE_TAIL,
	  VALUE(ALLOC_DM_HANDLE, MUST), IN64(ALLOC_DM_LENGTH), IN32(ALLOC_DM_ALIGNMENT) },
	{ METHOD(MR, DM_MR_REG, reg_dm_mr), .flags = COMMAND_KEEPS_RESPONSE_TAIL,
	  VALUE(REG_DM_MR_HANDLE, MUST), IN64(REG_DM_MR_OFFSET), IN64(REG_DM_MR_LENGTH),
	  VALUE(REG_DM_MR_PD_HANDLE, MUST), FLAGS(REG_DM_MR_ACCESS_FLAGS, MAY),
	  VALUE(REG_DM_MR_DM_HANDLE, MUST), OUT(REG_DM_MR_RESP_LKEY, MUST, 4),
	  OUT(REG_DM_MR_RESP_RKEY, MUST, 4) },
	{ METHOD(MR, REG_DMABUF_MR, reg_dmabuf_mr),
	  VALUE(REG_DMABUF_MR_HANDLE, MUST), VALUE(REG_DMABUF_MR_PD_HANDLE, MUST),
	  IN64(REG_DMABUF_MR_OFFSET), IN64(REG_DMABUF_MR_LENGTH), IN64(REG_DMABUF_MR_IOVA),
	  IN32(REG_DMABUF_MR_FD), FLAGS(REG_DMABUF_MR_ACCESS_FLAGS, MAY),
	  OUT(REG_DMABUF_MR_RESP_LKEY, MUST, 4), OUT(REG_DMABUF_MR_RESP_RKEY, MUST, 4) },

	{ DESTROY(PD, PD_DESTROY, PD) },
	{ DESTROY(MR, MR_DESTROY, MR) },
	{ DESTROY(MW, MW_DESTROY, MW) },
	{ DESTROY(DM, DM_FREE, DM), .flags = COMMAND_KEEPS_RESPONSE_TAIL },
	{ DESTROY(RWQ_IND_TBL, RWQ_IND_TBL_DESTROY, IND_TABLE) },
	{ DESTROY(CQ, CQ_DESTROY, CQ), OUT(DESTROY_CQ_RESP, MUST, 8) },
	{ DESTROY(QP, QP_DESTROY, QP), OUT(DESTROY_QP_RESP, MUST, 4) },
	{ DESTROY(WQ, WQ_DESTROY, WQ), OUT(DESTROY_WQ_RESP, MUST, 4) },
};
/* clang-format on */

const struct method *method_find(const struct context *context, uint16_t object, uint16_t id)
{
	bool needs_dm = object == UVERBS_OBJECT_DM ||
			(object == UVERBS_OBJECT_MR && id == UVERBS_METHOD_DM_MR_REG);

	if (needs_dm && (!kernel_is_recent() || context->device != HOST_DEVICE_RDMA))
		return NULL;
	for (size_t i = 0; i < sizeof(methods) / sizeof(methods[0]); i++)
		if (methods[i].object == object && methods[i].id == id)
			return &methods[i];
	return NULL;
}
