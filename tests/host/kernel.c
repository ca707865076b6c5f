// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Frames commands, and opens and closes a context around each test. */
#include "kernel.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define MAX_RINGS 128

enum kernel kernel;
enum transport transport;
struct session session;

static _Alignas(RING_BYTES) char rings[MAX_RINGS][RING_BYTES];
static unsigned int rings_used;
static void *doorbells;

void *new_ring(void)
{
	assert_true(rings_used < MAX_RINGS);
	return memset(rings[rings_used++], 0, RING_BYTES);
}

void *map_doorbells(void)
{
	doorbells = mmap(NULL, RING_BYTES, PROT_WRITE, MAP_SHARED, session.fd, 0);
	assert_ptr_not_equal(doorbells, MAP_FAILED);
	return doorbells;
}

static void copy(void *to, const void *from, size_t bytes)
{
	if (bytes)
		memcpy(to, from, bytes);
}

struct ib_uverbs_attr attribute_out(uint16_t id, struct bytes value)
{
	return (struct ib_uverbs_attr){ .attr_id = id,
					.len = value.count,
					.flags = UVERBS_ATTR_F_MANDATORY,
					.data = (uintptr_t)value.at };
}

struct ib_uverbs_attr attribute_in(uint16_t id, struct bytes value)
{
	struct ib_uverbs_attr attribute = attribute_out(id, value);

	if (value.count <= sizeof(attribute.data))
		copy(&attribute.data, value.at, value.count);
	return attribute;
}

struct ib_uverbs_attr attribute_handle(uint16_t id, uint64_t handle)
{
	return (struct ib_uverbs_attr){ .attr_id = id,
					.flags = UVERBS_ATTR_F_MANDATORY,
					.data = handle };
}

int method(uint16_t object, uint16_t id, struct ib_uverbs_attr *attributes, size_t count)
{
	uint64_t room[64];
	struct ib_uverbs_ioctl_hdr *request = (void *)room;
	int result;

	*request = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(*request) + count * sizeof(*attributes),
		.object_id = object,
		.method_id = id,
		.num_attrs = count,
		.driver_id = MANA_DRIVER_ID,
	};
	copy(request->attrs, attributes, count * sizeof(*attributes));
	result = ioctl(session.fd, RDMA_VERBS_IOCTL, request);
	copy(attributes, request->attrs, count * sizeof(*attributes));
	return result ? errno : 0;
}

static char *append(char *end, struct bytes part)
{
	copy(end, part.at, part.count);
	return end + part.count;
}

/* A write() has one buffer each way. What follows the reply stands for the caller's memory. */
static int command_by_write(uint32_t number, struct bytes in, struct bytes out,
			    struct bytes driver_in, struct bytes driver_out)
{
	bool extended = number & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	char request[512], reply[1024] = { 0 }, *end = request;
	struct ib_uverbs_cmd_hdr header = { number, in.count / 8, out.count / 8 };
	struct ib_uverbs_ex_cmd_hdr more = { out.count ? (uintptr_t)reply : 0, driver_in.count / 8,
					     driver_out.count / 8, 0 };

	if (!extended) {
		header.in_words = (sizeof(header) + in.count + driver_in.count) / 4;
		header.out_words = (out.count + driver_out.count) / 4;
		if (out.count)
			memcpy(in.at, &more.response, sizeof(more.response));
	}
	end = append(end, BYTES(header));
	end = append(end, extended ? BYTES(more) : NO_BYTES);
	end = append(append(end, in), driver_in);
	append(append(reply, out), driver_out);
	if (write(session.fd, request, end - request) < 0)
		return errno;
	copy(out.at, reply, out.count);
	copy(driver_out.at, reply + out.count, driver_out.count);
	return 0;
}

int command(uint32_t number, struct bytes in, struct bytes out, struct bytes driver_in,
	    struct bytes driver_out)
{
	uint64_t wide = number;
	struct ib_uverbs_attr attributes[] = {
		attribute_in(UVERBS_ATTR_WRITE_CMD, BYTES(wide)),
		attribute_in(UVERBS_ATTR_CORE_IN, in),
		attribute_out(UVERBS_ATTR_CORE_OUT, out),
		attribute_in(UVERBS_ATTR_UHW_IN, driver_in),
		attribute_out(UVERBS_ATTR_UHW_OUT, driver_out),
	};

	if (transport == BY_WRITE)
		return command_by_write(number, in, out, driver_in, driver_out);
	return METHOD(DEVICE, INVOKE_WRITE, attributes);
}

static void get_context_by_method(void)
{
	struct ib_uverbs_attr context[] = { attribute_out(UVERBS_ATTR_UHW_OUT,
							  BYTES(session.features)) };
	struct ib_uverbs_attr events[] = { attribute_handle(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE,
							    0) };

	assert_int_equal(METHOD(DEVICE, GET_CONTEXT, context), 0);
	assert_int_equal(METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC, events), 0);
	session.async_fd = events[0].data;
}

void session_open(bool ethernet)
{
	struct ib_uverbs_get_context_resp context = { 0 };
	uint64_t request = 0;

	session = (struct session){ 0 };
	session.fd = open(ethernet && kernel != LINUX_6_12 ? "/dev/infiniband/uverbs1" :
							     "/dev/infiniband/uverbs0",
			  O_RDWR);
	assert_return_code(session.fd, errno);
	if (transport == BY_METHOD) {
		get_context_by_method();
	} else {
		assert_int_equal(command(PLAIN(GET_CONTEXT), BYTES(request), BYTES(context),
					 NO_BYTES, BYTES(session.features)),
				 0);
		session.async_fd = context.async_fd;
	}
	assert_int_equal(
		command(PLAIN(ALLOC_PD), BYTES(request), BYTES(session.pd), NO_BYTES, NO_BYTES), 0);
}

void session_close(void)
{
	if (doorbells)
		munmap(doorbells, RING_BYTES);
	doorbells = NULL;
	close(session.async_fd);
	close(session.fd);
	rings_used = 0;
}

int rdma_setup(void **state)
{
	session_open(false);
	return 0;
}

int ethernet_setup(void **state)
{
	session_open(true);
	return 0;
}

/* Closing the context must free whatever the test has left in it. */
int session_teardown(void **state)
{
	session_close();
	assert_int_equal(mana_sim_set_faults("", 1), 0);
	mana_sim_restore_device();
	assert_int_equal(mana_sim_live_objects(MANA_SIM_ANY_OBJECT), 0);
	return 0;
}

int create_cq(struct bytes request, struct bytes response, int channel,
	      struct ib_uverbs_create_cq_resp *made)
{
	struct ib_uverbs_create_cq core = { .user_handle = 0xc0ffee,
					    .cqe = CQ_ENTRIES,
					    .comp_channel = channel };
	struct ib_uverbs_attr attributes[] = {
		attribute_handle(UVERBS_ATTR_CREATE_CQ_HANDLE, 0),
		attribute_in(UVERBS_ATTR_CREATE_CQ_CQE, BYTES(core.cqe)),
		attribute_in(UVERBS_ATTR_CREATE_CQ_USER_HANDLE, BYTES(core.user_handle)),
		attribute_in(UVERBS_ATTR_CREATE_CQ_COMP_VECTOR, BYTES(core.comp_vector)),
		attribute_out(UVERBS_ATTR_CREATE_CQ_RESP_CQE, BYTES(made->cqe)),
		attribute_in(UVERBS_ATTR_UHW_IN, request),
		attribute_out(UVERBS_ATTR_UHW_OUT, response),
		attribute_handle(UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL, channel),
	};
	int error;

	if (transport != BY_METHOD)
		return command(PLAIN(CREATE_CQ), BYTES(core), BYTES(*made), request, response);
	error = method(UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, attributes, channel < 0 ? 7 : 8);
	made->cq_handle = attributes[0].data;
	return error;
}

uint32_t new_cq(void *ring, bool ethernet, int channel)
{
	struct mana_abi_cq_req request = { .ring = (uintptr_t)ring, .flags = !ethernet };
	struct ib_uverbs_create_cq_resp made = { 0 };

	assert_int_equal(create_cq(BYTES(request), NO_BYTES, channel, &made), 0);
	return made.cq_handle;
}

static int create_qp_by_method(struct ib_uverbs_ex_create_qp *core, struct bytes request,
			       struct bytes response, struct ib_uverbs_create_qp_resp *made)
{
	const size_t cap_bytes = sizeof(struct ib_uverbs_qp_cap);
	uint64_t type = core->qp_type;
	struct ib_uverbs_attr attributes[] = {
		attribute_handle(UVERBS_ATTR_CREATE_QP_HANDLE, 0),
		attribute_handle(UVERBS_ATTR_CREATE_QP_PD_HANDLE, core->pd_handle),
		attribute_handle(UVERBS_ATTR_CREATE_QP_SEND_CQ_HANDLE, core->send_cq_handle),
		attribute_handle(UVERBS_ATTR_CREATE_QP_RECV_CQ_HANDLE, core->recv_cq_handle),
		attribute_in(UVERBS_ATTR_CREATE_QP_USER_HANDLE, BYTES(core->user_handle)),
		attribute_in(UVERBS_ATTR_CREATE_QP_CAP, FIRST(cap_bytes, core->max_send_wr)),
		attribute_in(UVERBS_ATTR_CREATE_QP_TYPE, BYTES(type)),
		attribute_out(UVERBS_ATTR_CREATE_QP_RESP_CAP, FIRST(cap_bytes, made->max_send_wr)),
		attribute_out(UVERBS_ATTR_CREATE_QP_RESP_QP_NUM, BYTES(made->qpn)),
		attribute_in(UVERBS_ATTR_UHW_IN, request),
		attribute_out(UVERBS_ATTR_UHW_OUT, response),
	};
	int error = METHOD(QP, QP_CREATE, attributes);

	made->qp_handle = attributes[0].data;
	return error;
}

int create_qp(struct ib_uverbs_ex_create_qp core, struct bytes request, struct bytes response,
	      struct ib_uverbs_create_qp_resp *made)
{
	struct ib_uverbs_ex_create_qp_resp reply = { 0 };
	int error;

	core.pd_handle = session.pd;
	if (transport == BY_METHOD && !core.comp_mask)
		return create_qp_by_method(&core, request, response, made);
	error = command(EXTENDED(CREATE_QP), BYTES(core), BYTES(reply), request, response);
	*made = reply.base;
	return error;
}

int reg_mr(void *address, size_t bytes, uint32_t access, struct ib_uverbs_reg_mr_resp *made)
{
	struct ib_uverbs_reg_mr request = {
		.start = (uintptr_t)address,
		.length = bytes,
		.hca_va = (uintptr_t)address,
		.pd_handle = session.pd,
		.access_flags = access,
	};

	return command(PLAIN(REG_MR), BYTES(request), BYTES(*made), NO_BYTES, NO_BYTES);
}

int run_by_each_transport(const struct CMUnitTest *tests, size_t count, int argc, char **argv)
{
	static const char *const names[] = { "by write", "by INVOKE_WRITE", "by method" };
	int failures = 0;

	if (argc != 2) {
		fprintf(stderr, "Usage: %s 6.12|6.17|7.3|next\n", argv[0]);
		return 2;
	}
	kernel = !strcmp(argv[1], "6.12") ? LINUX_6_12 :
		 !strcmp(argv[1], "6.17") ? LINUX_6_17 :
		 !strcmp(argv[1], "7.3")  ? LINUX_7_3 :
					    LINUX_NEXT;
	for (transport = BY_WRITE; transport <= BY_METHOD; transport++)
		failures += _cmocka_run_group_tests(names[transport], tests, count, NULL, NULL);
	return failures != 0;
}
