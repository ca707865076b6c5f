// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Commands in the write() style, whether written to the node or wrapped in INVOKE_WRITE. */
#include <string.h>

#include "command.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/memory.h"

#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)
#define PLAIN(name) IB_USER_VERBS_CMD_##name
#define SIZE(name) sizeof(struct ib_uverbs_##name)
#define UP_TO(name, member) offsetof(struct ib_uverbs_##name, member)

#define QP_STANDARD_ATTRIBUTES ((1U << 21) - 1)
#define QP_RATE_LIMIT (1U << 25)

union request {
	struct ib_uverbs_ex_query_device query_device;
	struct ib_uverbs_query_port query_port;
	struct ib_uverbs_reg_mr reg_mr;
	struct ib_uverbs_alloc_mw alloc_mw;
	struct ib_uverbs_create_cq create_cq;
	struct ib_uverbs_ex_create_cq create_cq_ex;
	struct ib_uverbs_create_qp create_qp;
	struct ib_uverbs_ex_create_qp create_qp_ex;
	struct ib_uverbs_ex_modify_qp modify_qp;
	struct ib_uverbs_ex_create_wq create_wq;
	struct ib_uverbs_ex_create_rwq_ind_table create_table;
	/* The destroy commands, which differ in where the handle is. */
	uint32_t word[4];
};

union response {
	struct ib_uverbs_get_context_resp get_context;
	struct ib_uverbs_ex_query_device_resp query_device;
	struct ib_uverbs_query_port_resp query_port;
	struct ib_uverbs_reg_mr_resp reg_mr;
	struct ib_uverbs_alloc_mw_resp alloc_mw;
	struct ib_uverbs_ex_create_cq_resp create_cq;
	struct ib_uverbs_ex_create_qp_resp create_qp;
	struct ib_uverbs_ex_modify_qp_resp modify_qp;
	struct ib_uverbs_ex_create_wq_resp create_wq;
	struct ib_uverbs_ex_create_rwq_ind_table_resp create_table;
	struct ib_uverbs_ex_destroy_wq_resp destroy_wq;
	uint32_t word[2];
};

struct call {
	struct command *command;
	const struct verb *verb;
	const union request *in;
	union response *out;
	uint32_t response_bytes; /* What the caller will get, which extended responses state. */
};

struct verb {
	uint32_t number;
	int (*serve)(struct call *call);
	/* The least that the caller must give, and all that the kernel knows where that is more. */
	uint16_t request_bytes, response_bytes;
	uint16_t flags;
	uint16_t full_request_bytes, full_response_bytes;
	enum mana_sim_object destroys;
};

static int get_context(struct call *call)
{
	struct context *context = call->command->context;
	int fd, error = event_file_open(context, true, &fd);

	if (error)
		return error;
	error = context_create(call->command);
	if (error) {
		event_files_shut(context, false);
		host_file_close(fd);
	}
	call->out->get_context.async_fd = fd;
	call->out->get_context.num_comp_vectors = COMPLETION_VECTORS;
	return error;
}

static int query_device(struct call *call)
{
	device_query(call->command->context, &call->out->query_device);
	return 0;
}

static int query_device_ex(struct call *call)
{
	if (call->in->query_device.comp_mask || call->in->query_device.reserved)
		return EINVAL;
	query_device(call);
	call->out->query_device.response_length = call->response_bytes;
	return 0;
}

static int query_port(struct call *call)
{
	return device_query_port(call->command->context, call->in->query_port.port_num,
				 &call->out->query_port);
}

static int alloc_pd(struct call *call)
{
	return pd_create(call->command, &call->out->word[0]);
}

static int reg_mr(struct call *call)
{
	return mr_create(call->command, &call->in->reg_mr, &call->out->reg_mr);
}

static int alloc_mw(struct call *call)
{
	return mw_create(call->command, &call->in->alloc_mw, &call->out->alloc_mw);
}

static int create_channel(struct call *call)
{
	return event_file_open(call->command->context, false, (int *)&call->out->word[0]);
}

static int create_cq(struct call *call)
{
	struct ib_uverbs_ex_create_cq request = {
		.user_handle = call->in->create_cq.user_handle,
		.cqe = call->in->create_cq.cqe,
		.comp_vector = call->in->create_cq.comp_vector,
		.comp_channel = call->in->create_cq.comp_channel,
	};

	return cq_create(call->command, &request, DEFAULT_EVENTS, &call->out->create_cq.base);
}

static int create_cq_ex(struct call *call)
{
	if (call->in->create_cq_ex.comp_mask || call->in->create_cq_ex.reserved)
		return EINVAL;
	call->out->create_cq.response_length = call->response_bytes;
	return cq_create(call->command, &call->in->create_cq_ex, DEFAULT_EVENTS,
			 &call->out->create_cq.base);
}

/* The extended request starts as the plain one does, less its response address. */
static int create_qp(struct call *call)
{
	struct ib_uverbs_ex_create_qp request = { 0 };

	memcpy(&request, (const char *)call->in + UP_TO(create_qp, user_handle),
	       UP_TO(ex_create_qp, reserved));
	return qp_create(call->command, &request, DEFAULT_EVENTS, &call->out->create_qp.base);
}

static int create_qp_ex(struct call *call)
{
	call->out->create_qp.response_length = call->response_bytes;
	return qp_create(call->command, &call->in->create_qp_ex, DEFAULT_EVENTS,
			 &call->out->create_qp.base);
}

static int modify_qp(struct call *call)
{
	bool extended = call->verb->number & IB_USER_VERBS_CMD_FLAG_EXTENDED;

	if (call->in->modify_qp.base.attr_mask &
	    ~(QP_STANDARD_ATTRIBUTES | (extended ? QP_RATE_LIMIT : 0)))
		return EOPNOTSUPP;
	call->out->modify_qp.response_length = call->response_bytes;
	return qp_modify(call->command, &call->in->modify_qp.base);
}

static int create_wq(struct call *call)
{
	if (call->in->create_wq.comp_mask)
		return EOPNOTSUPP;
	call->out->create_wq.response_length = call->response_bytes;
	return wq_create(call->command, &call->in->create_wq, &call->out->create_wq);
}

static int create_table(struct call *call)
{
	struct user_buffer handles = call->command->core_in;
	uint32_t log_entries = call->in->create_table.log_ind_tbl_size;

	handles.address += sizeof(call->in->create_table);
	handles.bytes -= sizeof(call->in->create_table);
	if (call->in->create_table.comp_mask)
		return EOPNOTSUPP;
	if (log_entries > IB_USER_VERBS_MAX_LOG_IND_TBL_SIZE)
		return EINVAL;
	if (handles.bytes < sizeof(uint32_t) << log_entries)
		return ENOSPC;
	if (!user_is_zero_after(handles, sizeof(uint32_t) << log_entries))
		return EOPNOTSUPP;
	call->out->create_table.response_length = call->response_bytes;
	return ind_table_create(call->command, 1U << log_entries, handles,
				&call->out->create_table.ind_tbl_handle);
}

/* The handle follows the response address, if there is one. */
static int destroy(struct call *call)
{
	return object_destroy(call->command->context, call->verb->destroys,
			      call->in->word[call->verb->response_bytes ? 2 : 0], call->out->word);
}

/* The handle follows a mask. */
static int destroy_ex(struct call *call)
{
	uint32_t counts[2] = { 0 };
	int error = EOPNOTSUPP;

	if (!call->in->word[0])
		error = object_destroy(call->command->context, call->verb->destroys,
				       call->in->word[1], counts);
	call->out->destroy_wq.response_length = call->response_bytes;
	call->out->destroy_wq.events_reported = counts[0];
	return error;
}

#define DATA COMMAND_TAKES_DRIVER_DATA
#define ANY_LENGTH UINT16_MAX

/* Whatever is missing, such as QUERY_QP, SRQs and address handles, the driver lacks too. */
static const struct verb verbs[] = {
	{ PLAIN(GET_CONTEXT), get_context, SIZE(get_context), SIZE(get_context_resp),
	  .flags = COMMAND_MAKES_CONTEXT },
	{ PLAIN(QUERY_DEVICE), query_device, SIZE(query_device), SIZE(query_device_resp),
	  .flags = 0 },
	{ PLAIN(QUERY_PORT), query_port, SIZE(query_port), SIZE(query_port_resp), .flags = 0 },
	{ PLAIN(ALLOC_PD), alloc_pd, SIZE(alloc_pd), SIZE(alloc_pd_resp), .flags = DATA },
	{ PLAIN(DEALLOC_PD), destroy, SIZE(dealloc_pd), .destroys = MANA_SIM_PD },
	{ PLAIN(REG_MR), reg_mr, SIZE(reg_mr), SIZE(reg_mr_resp), .flags = 0 },
	{ PLAIN(DEREG_MR), destroy, SIZE(dereg_mr), .destroys = MANA_SIM_MR },
	{ PLAIN(ALLOC_MW), alloc_mw, SIZE(alloc_mw), SIZE(alloc_mw_resp), .flags = 0 },
	{ PLAIN(DEALLOC_MW), destroy, SIZE(dealloc_mw), .destroys = MANA_SIM_MW },
	{ PLAIN(CREATE_COMP_CHANNEL), create_channel, SIZE(create_comp_channel),
	  SIZE(create_comp_channel_resp), .flags = 0 },
	{ PLAIN(CREATE_CQ), create_cq, SIZE(create_cq), SIZE(create_cq_resp), .flags = DATA },
	{ PLAIN(DESTROY_CQ), destroy, SIZE(destroy_cq), SIZE(destroy_cq_resp),
	  .destroys = MANA_SIM_CQ },
	{ PLAIN(CREATE_QP), create_qp, SIZE(create_qp), SIZE(create_qp_resp), .flags = DATA },
	{ PLAIN(MODIFY_QP), modify_qp, SIZE(modify_qp), .flags = 0 },
	{ PLAIN(DESTROY_QP), destroy, SIZE(destroy_qp), SIZE(destroy_qp_resp),
	  .destroys = MANA_SIM_QP },

	{ EXTENDED(QUERY_DEVICE), query_device_ex, SIZE(ex_query_device),
	  UP_TO(ex_query_device_resp, odp_caps),
	  .full_response_bytes = SIZE(ex_query_device_resp) },
	{ EXTENDED(CREATE_CQ), create_cq_ex, SIZE(ex_create_cq), SIZE(ex_create_cq_resp),
	  .flags = DATA },
	{ EXTENDED(CREATE_QP), create_qp_ex, UP_TO(ex_create_qp, create_flags),
	  SIZE(ex_create_qp_resp), .flags = DATA, .full_request_bytes = SIZE(ex_create_qp) },
	{ EXTENDED(MODIFY_QP), modify_qp, SIZE(modify_qp), SIZE(ex_modify_qp_resp),
	  .full_request_bytes = SIZE(ex_modify_qp) },
	{ EXTENDED(CREATE_WQ), create_wq, UP_TO(ex_create_wq, create_flags),
	  SIZE(ex_create_wq_resp), .flags = DATA | COMMAND_KEEPS_RESPONSE_TAIL,
	  .full_request_bytes = SIZE(ex_create_wq) },
	{ EXTENDED(DESTROY_WQ), destroy_ex, SIZE(ex_destroy_wq), SIZE(ex_destroy_wq_resp),
	  .destroys = MANA_SIM_WQ },
	{ EXTENDED(CREATE_RWQ_IND_TBL), create_table, SIZE(ex_create_rwq_ind_table),
	  SIZE(ex_create_rwq_ind_table_resp), .full_request_bytes = ANY_LENGTH },
	{ EXTENDED(DESTROY_RWQ_IND_TBL), destroy_ex, SIZE(ex_destroy_rwq_ind_table),
	  .destroys = MANA_SIM_IND_TABLE },
};

static int find_verb(uint64_t number, const struct verb **verb)
{
	if (number & ~(uint64_t)(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_CMD_COMMAND_MASK))
		return EINVAL;
	for (*verb = verbs; *verb < verbs + sizeof(verbs) / sizeof(verbs[0]); ++*verb)
		if ((*verb)->number == number)
			return 0;
	return EOPNOTSUPP;
}

static int invoke(struct command *command, const struct verb *verb)
{
	size_t known_bytes =
		verb->full_request_bytes ? verb->full_request_bytes : verb->request_bytes;
	union request in;
	union response out;
	struct call call = { .command = command, .verb = verb, .in = &in, .out = &out };
	int error;

	if (command->core_in.bytes < verb->request_bytes ||
	    command->core_out.bytes < verb->response_bytes)
		return ENOSPC;
	if (!user_is_zero_after(command->core_in, known_bytes))
		return EOPNOTSUPP;
	user_read(&in, sizeof(in), command->core_in);
	memset(&out, 0, sizeof(out));
	call.response_bytes =
		verb->full_response_bytes ? verb->full_response_bytes : verb->response_bytes;
	if (call.response_bytes > command->core_out.bytes)
		call.response_bytes = command->core_out.bytes;

	if ((error = command_begin(command, verb->flags)) || (error = verb->serve(&call)))
		return error;
	if (call.response_bytes)
		user_write(command->core_out, &out, call.response_bytes);
	command_end(command, verb->flags);
	return 0;
}

int uverbs_invoke_write(struct command *command, uint64_t number)
{
	const struct verb *verb;
	int error = find_verb(number, &verb);

	return error ? error : invoke(command, verb);
}

/* The driver's part of a buffer is whatever follows the core's. */
static void split(struct user_buffer whole, size_t core_bytes, struct user_buffer *core,
		  struct user_buffer *driver)
{
	if (core_bytes > whole.bytes)
		core_bytes = whole.bytes;
	*core = (struct user_buffer){ whole.address, core_bytes };
	*driver = (struct user_buffer){ whole.address + core_bytes, whole.bytes - core_bytes };
}

/* A plain header counts words of 4 bytes, itself included. The request starts with the response. */
static int frame_plain(struct command *command, const struct verb *verb,
		       struct ib_uverbs_cmd_hdr header, struct user_buffer body)
{
	struct user_buffer response = { .bytes = header.out_words * 4 };

	if (header.in_words * 4 != sizeof(header) + body.bytes)
		return EINVAL;
	split(body, verb->request_bytes, &command->core_in, &command->driver_in);
	if (verb->response_bytes) {
		user_read(&response.address, sizeof(response.address), body);
		split(response, verb->response_bytes, &command->core_out, &command->driver_out);
	}
	return 0;
}

/* An extended header counts words of 8 bytes, for the core and the driver apart. */
static int frame_extended(struct command *command, struct ib_uverbs_cmd_hdr header,
			  struct user_buffer body)
{
	struct ib_uverbs_ex_cmd_hdr more;
	struct user_buffer first, response;

	split(body, sizeof(more), &first, &body);
	user_read(&more, sizeof(more), first);
	response = (struct user_buffer){ more.response,
					 (header.out_words + more.provider_out_words) * 8 };
	if (first.bytes < sizeof(more) || more.cmd_hdr_reserved ||
	    !response.address != !response.bytes ||
	    (header.in_words + more.provider_in_words) * 8UL != body.bytes)
		return EINVAL;
	split(body, header.in_words * 8, &command->core_in, &command->driver_in);
	split(response, header.out_words * 8, &command->core_out, &command->driver_out);
	return 0;
}

int uverbs_write(struct context *context, const void *buffer, size_t bytes)
{
	struct user_buffer whole = { (uintptr_t)buffer, bytes }, first, body;
	struct command command = { .context = context };
	struct ib_uverbs_cmd_hdr header;
	const struct verb *verb;
	int error;

	if (bytes < sizeof(header))
		return EINVAL;
	if (!memory_probe(whole.address, bytes, false))
		return EFAULT;
	split(whole, sizeof(header), &first, &body);
	user_read(&header, sizeof(header), first);
	error = find_verb(header.command, &verb);
	if (error)
		return error;
	if (header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		error = frame_extended(&command, header, body);
	else
		error = frame_plain(&command, verb, header, body);
	if (error)
		return error;
	if (!memory_probe(command.core_out.address,
			  command.core_out.bytes + command.driver_out.bytes, true))
		return EFAULT;
	return invoke(&command, verb);
}
