// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each kernel's commands and quirks, by write(), by INVOKE_WRITE and by method. */
#include "kernel.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define JUNK 0xa5a5a5a5
#define QP_STATE 1
#define QP_PORT (1 << 5)
#define QP_AV (1 << 7)
#define DEVICE_FATAL 8

/* What Linux 6.12 and 6.17 do, and what later kernels do. */
#define OLD_OR_NEW(old, new) (kernel < LINUX_7_3 ? (old) : (new))

static struct ib_uverbs_ex_create_qp qp_core(enum ib_uverbs_qp_type type)
{
	uint32_t cq = new_cq(new_ring(), false, -1);

	return (struct ib_uverbs_ex_create_qp){
		.send_cq_handle = cq,
		.recv_cq_handle = cq,
		.max_send_wr = 4,
		.max_recv_wr = 4,
		.max_send_sge = 1,
		.max_recv_sge = 1,
		.max_inline_data = 1000,
		.qp_type = type,
	};
}

static struct mana_abi_rc_req rc_request(void)
{
	struct mana_abi_rc_req request = { 0 };

	for (int i = 0; i < MANA_ABI_RC_QUEUES; i++) {
		request.ring[i] = (uintptr_t)new_ring();
		request.size_bytes[i] = RING_BYTES;
	}
	/* The rollback area lies in the ring that follows, which the adapter never touches. */
	request.size_bytes[MANA_ABI_RC_REQUESTER_SQ] += 16;
	memcpy((char *)request.ring[MANA_ABI_RC_REQUESTER_SQ] + RING_BYTES, "RLBK\x10", 5);
	return request;
}

static uint32_t new_rc_qp(void)
{
	struct mana_abi_rc_req request = rc_request();
	struct ib_uverbs_create_qp_resp made = { 0 };

	assert_int_equal(create_qp(qp_core(IB_UVERBS_QPT_RC), BYTES(request), NO_BYTES, &made), 0);
	return made.qp_handle;
}

static int modify_qp(struct ib_uverbs_modify_qp request)
{
	return command(PLAIN(MODIFY_QP), BYTES(request), NO_BYTES, NO_BYTES, NO_BYTES);
}

static int dealloc_pd(uint32_t handle)
{
	return command(PLAIN(DEALLOC_PD), BYTES(handle), NO_BYTES, NO_BYTES, NO_BYTES);
}

static void the_context_has_its_kernels_features(void **state)
{
	static const uint64_t features[] = { [LINUX_7_3] = 1, [LINUX_NEXT] = 7 };
	struct ib_uverbs_get_context_resp again = { 0 };
	uint64_t request = 0;

	assert_int_equal(session.features, features[kernel]);
	assert_int_equal(
		command(PLAIN(GET_CONTEXT), BYTES(request), BYTES(again), NO_BYTES, NO_BYTES),
		EINVAL);
}

static void queries_differ_by_kernel(void **state)
{
	struct ib_uverbs_query_port port_request = { .port_num = 1 };
	struct ib_uverbs_ex_query_device device_request = { 0 };
	struct ib_uverbs_ex_query_device_resp device = { 0 };
	struct ib_uverbs_query_port_resp port = { 0 };

	assert_int_equal(command(EXTENDED(QUERY_DEVICE), BYTES(device_request), BYTES(device),
				 NO_BYTES, NO_BYTES),
			 0);
	assert_int_equal(device.response_length, sizeof(device));
	assert_int_equal(device.base.vendor_part_id, kernel == LINUX_6_12 ? 0 : MANA_PART_RDMA);
	assert_int_equal(!!(device.base.device_cap_flags & IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS),
			 kernel == LINUX_NEXT);
	assert_int_equal(device.base.max_cqe, device.base.max_qp_wr);
	assert_int_equal(device.base.max_srq, 0);

	assert_int_equal(
		command(PLAIN(QUERY_PORT), BYTES(port_request), BYTES(port), NO_BYTES, NO_BYTES),
		0);
	assert_int_equal(port.max_msg_sz, OLD_OR_NEW(0, 16 << 20));
	port_request.port_num = 2;
	assert_int_equal(
		command(PLAIN(QUERY_PORT), BYTES(port_request), BYTES(port), NO_BYTES, NO_BYTES),
		EINVAL);
}

static void what_the_driver_lacks_is_refused(void **state)
{
	static const uint32_t lacking[] = {
		PLAIN(QUERY_QP),  PLAIN(CREATE_SRQ),	PLAIN(CREATE_AH),
		PLAIN(RESIZE_CQ), PLAIN(REREG_MR),	PLAIN(POST_SEND),
		PLAIN(POLL_CQ),	  PLAIN(REQ_NOTIFY_CQ), EXTENDED(MODIFY_WQ),
	};
	struct ib_uverbs_create_qp_resp made;
	char in[128] = { 0 }, out[256] = { 0 };

	for (size_t i = 0; i < sizeof(lacking) / sizeof(lacking[0]); i++)
		assert_int_equal(command(lacking[i], BYTES(in), BYTES(out), NO_BYTES, NO_BYTES),
				 EOPNOTSUPP);
	assert_int_equal(create_qp(qp_core(IB_UVERBS_QPT_UD), NO_BYTES, NO_BYTES, &made),
			 OLD_OR_NEW(EINVAL, EOPNOTSUPP));
}

static void requests_may_be_short_or_long(void **state)
{
	struct {
		struct mana_abi_cq_req known;
		uint64_t tail;
	} request = { .known.ring = (uintptr_t)new_ring() };
	struct ib_uverbs_create_cq_resp made = { 0 };

	assert_int_equal(create_cq(FIRST(4, request), NO_BYTES, -1, &made), EINVAL);
	assert_int_equal(create_cq(FIRST(8, request), NO_BYTES, -1, &made), 0);
	assert_int_equal(made.cqe, kernel == LINUX_NEXT ? CQ_ENTRIES : 0);
	request.known.reserved[0] = 1;
	assert_int_equal(create_cq(BYTES(request), NO_BYTES, -1, &made), 0);
	request.tail = 1;
	assert_int_equal(create_cq(BYTES(request), NO_BYTES, -1, &made), OLD_OR_NEW(0, EOPNOTSUPP));
	request.known.flags = 2;
	assert_int_equal(create_cq(BYTES(request.known), NO_BYTES, -1, &made),
			 OLD_OR_NEW(0, EOPNOTSUPP));
}

static void responses_are_cut_or_padded(void **state)
{
	struct mana_abi_cq_req request = { (uintptr_t)new_ring(), MANA_IB_CREATE_RNIC_CQ, { 0 } };
	uint32_t response[4] = { JUNK, JUNK, JUNK, JUNK };
	struct ib_uverbs_create_cq_resp made = { 0 };

	assert_int_equal(create_cq(BYTES(request), FIRST(4, response), -1, &made), 0);
	assert_int_not_equal(response[0], JUNK);
	assert_int_equal(response[1], JUNK);
	assert_int_equal(create_cq(BYTES(request), BYTES(response), -1, &made), 0);
	assert_int_equal(response[1], 0);
	assert_int_equal(response[3], OLD_OR_NEW(JUNK, 0));
}

static void a_command_with_no_driver_data_may_get_some(void **state)
{
	struct ib_uverbs_reg_mr request = { .length = 8, .pd_handle = session.pd };
	struct ib_uverbs_reg_mr_resp made = { 0 };
	uint32_t extra = 0, reply = JUNK;

	request.start = request.hca_va = (uintptr_t)new_ring();
	assert_int_equal(
		command(PLAIN(REG_MR), BYTES(request), BYTES(made), BYTES(extra), BYTES(reply)), 0);
	assert_int_equal(reply, OLD_OR_NEW(JUNK, 0));
	extra = 1;
	assert_int_equal(
		command(PLAIN(REG_MR), BYTES(request), BYTES(made), BYTES(extra), NO_BYTES),
		OLD_OR_NEW(0, EOPNOTSUPP));
}

static void the_kind_of_cq_goes_by_flag_or_by_device(void **state)
{
	struct mana_abi_cq_req request = { .ring = (uintptr_t)new_ring() };
	struct ib_uverbs_create_cq_resp made = { 0 };
	struct mana_abi_cq_resp response = { 0 };

	assert_int_equal(create_cq(BYTES(request), BYTES(response), -1, &made), 0);
	assert_int_equal(response.id == MANA_ABI_NO_ID, kernel < LINUX_7_3);
}

static void a_pd_has_a_number_from_7_3(void **state)
{
	struct mana_abi_pd_req request = { .mask = MANA_IB_PD_SHORT_PDN };
	struct mana_abi_pd_resp response = { .pdn = JUNK };
	uint64_t core = 0;
	uint32_t handle = 0;

	assert_int_equal(command(PLAIN(ALLOC_PD), BYTES(core), BYTES(handle), BYTES(request),
				 BYTES(response)),
			 0);
	assert_int_equal(response.pdn > UINT16_MAX, kernel < LINUX_7_3);
	assert_int_equal(
		command(PLAIN(ALLOC_PD), BYTES(core), BYTES(handle), FIRST(4, request), NO_BYTES),
		OLD_OR_NEW(0, EINVAL));
}

static void an_rc_qp_gets_back_what_it_asked_for(void **state)
{
	struct mana_abi_rc_req request = rc_request();
	struct ib_uverbs_create_qp_resp made = { 0 };
	struct mana_abi_rc_resp response = { 0 };

	assert_int_equal(create_qp(qp_core(IB_UVERBS_QPT_RC), FIRST(40, request), NO_BYTES, &made),
			 EINVAL);
	assert_int_equal(
		create_qp(qp_core(IB_UVERBS_QPT_RC), FIRST(48, request), BYTES(response), &made),
		0);
	assert_int_equal(made.qpn, response.id[MANA_ABI_RC_RESPONDER_RQ]);
	assert_int_equal(made.qpn + 1, response.id[MANA_ABI_RC_REQUESTER_RQ]);
	assert_int_equal(made.max_inline_data, 1000);
}

/* Linux 6.12 makes a legacy QP and reports success. */
static void only_the_next_kernel_knows_an_extended_qp(void **state)
{
	struct mana_abi_rc_req request = rc_request();
	struct ib_uverbs_create_qp_resp made = { 0 };
	struct mana_abi_rc_resp response = { 0 };

	request.mask = MANA_IB_RC_QP_FIXED_WQE | MANA_IB_RC_MMQ_CREATE;
	request.mmq_ring = (uintptr_t)new_ring();
	request.mmq_size_bytes = RING_BYTES;
	assert_int_equal(
		create_qp(qp_core(IB_UVERBS_QPT_RC), BYTES(request), BYTES(response), &made),
		kernel == LINUX_7_3 ? EOPNOTSUPP : 0);
	assert_int_equal(response.mmq_id % 4, kernel == LINUX_NEXT ? 2 : 0);
}

static void uc_and_windows_came_with_7_3(void **state)
{
	struct ib_uverbs_alloc_mw window = { .pd_handle = session.pd, .mw_type = 2 };
	struct ib_uverbs_alloc_mw_resp window_made = { 0 };
	struct ib_uverbs_create_qp_resp made;
	struct mana_abi_uc_req request = { 0 };

	for (int i = 0; i < MANA_ABI_UC_QUEUES; i++) {
		request.ring[i] = (uintptr_t)new_ring();
		request.size_bytes[i] = RING_BYTES;
	}
	assert_int_equal(create_qp(qp_core(IB_UVERBS_QPT_UC), BYTES(request), NO_BYTES, &made),
			 OLD_OR_NEW(EINVAL, 0));
	assert_int_equal(
		command(PLAIN(ALLOC_MW), BYTES(window), BYTES(window_made), NO_BYTES, NO_BYTES),
		OLD_OR_NEW(EOPNOTSUPP, 0));
}

static void registration_checks_rights_and_pages(void **state)
{
	const uint32_t writes = IB_UVERBS_ACCESS_LOCAL_WRITE;
	char *pages = mmap(NULL, 2 * getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ib_uverbs_reg_mr_resp made = { 0 };
	void *ring = new_ring();

	assert_int_equal(reg_mr(ring, 8, writes | IB_UVERBS_ACCESS_RELAXED_ORDERING, &made), 0);
	assert_int_equal(reg_mr(ring, 8, writes | IB_UVERBS_ACCESS_REMOTE_ATOMIC, &made),
			 OLD_OR_NEW(EINVAL, 0));
	assert_int_equal(reg_mr(ring, 8, IB_UVERBS_ACCESS_REMOTE_WRITE, &made), EINVAL);
	assert_int_equal(reg_mr(ring, 0, 0, &made), EINVAL);

	assert_int_equal(munmap(pages + getpagesize(), getpagesize()), 0);
	assert_int_equal(reg_mr(pages, getpagesize() + 1, 0, &made), EFAULT);
	assert_int_equal(reg_mr(pages, getpagesize(), writes, &made), EFAULT);
	assert_int_equal(reg_mr(pages, getpagesize(), 0, &made), 0);
	assert_int_equal(reg_mr(NULL, 1, 0, &made), EFAULT);
}

static void the_core_checks_the_address_and_firmware_the_transition(void **state)
{
	struct ib_uverbs_modify_qp request = { .qp_handle = new_rc_qp(),
					       .attr_mask = QP_STATE,
					       .qp_state = 3 };

	assert_int_equal(modify_qp(request), EPROTO);
	request.attr_mask = QP_STATE | QP_PORT | QP_AV;
	request.qp_state = 2;
	request.port_num = request.dest.port_num = 1;
	assert_int_equal(modify_qp(request), EINVAL);
	request.dest.is_global = 1;
	request.dest.sgid_index = 5;
	assert_int_equal(modify_qp(request), ENODATA);
	request.dest.sgid_index = 1;
	assert_int_equal(modify_qp(request), EINVAL);
	memcpy(request.dest.dgid + 10, "\xff\xff\xc6\x33\x64\x01", 6);
	assert_int_equal(modify_qp(request), ETIMEDOUT);
}

static void an_object_in_use_stays(void **state)
{
	uint32_t qp = new_rc_qp(), events = JUNK;
	struct ib_uverbs_destroy_qp request = { .qp_handle = qp };

	assert_int_equal(dealloc_pd(session.pd), EBUSY);
	assert_int_equal(dealloc_pd(qp), EINVAL);
	assert_int_equal(
		command(PLAIN(DESTROY_QP), BYTES(request), BYTES(events), NO_BYTES, NO_BYTES), 0);
	assert_int_equal(events, 0);
	assert_int_equal(dealloc_pd(session.pd), 0);
	assert_int_equal(dealloc_pd(session.pd), ENOENT);
}

static void commands_fail_on_request(void **state)
{
	struct ib_uverbs_reg_mr_resp made = { 0 };
	void *ring = new_ring();

	assert_false(mana_sim_fail_command(2, ENOMEM));
	assert_int_equal(reg_mr(ring, 8, 0, &made), 0);
	assert_int_equal(reg_mr(ring, 8, 0, &made), ENOMEM);
	assert_int_equal(mana_sim_set_faults("refuse=reg-mr@2", 1), 0);
	assert_int_equal(reg_mr(ring, 8, 0, &made), 0);
	assert_int_equal(reg_mr(ring, 8, 0, &made), EPROTO);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_MR), 2);
}

static void removal_is_announced_and_final(void **state)
{
	struct pollfd waiting = { .fd = session.async_fd, .events = POLLIN };
	struct ib_uverbs_async_event_desc event;

	new_rc_qp();
	assert_int_equal(mana_sim_set_faults("remove=1ms", 1), 0);
	assert_int_equal(poll(&waiting, 1, 60000), 1);
	assert_int_equal(read(session.async_fd, &event, sizeof(event)), sizeof(event));
	assert_int_equal(event.event_type, DEVICE_FATAL);
	assert_int_equal(read(session.async_fd, &event, sizeof(event)), -1);
	assert_int_equal(errno, EIO);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_QP), 0);
	assert_int_equal(open("/dev/infiniband/uverbs0", O_RDWR), -1);
	mana_sim_restore_device();
	assert_int_equal(dealloc_pd(session.pd), EIO);
}

static void malformed_writes_are_refused(void **state)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
	} request = { { PLAIN(ALLOC_PD), 4, 1 }, 8 };

#define WRITE_ERROR(bytes) (write(session.fd, &request, bytes) < 0 ? errno : 0)
	assert_int_equal(WRITE_ERROR(4), EINVAL);
	assert_int_equal(WRITE_ERROR(12), EINVAL);
	assert_int_equal(WRITE_ERROR(16), EFAULT);
	request.header.out_words = 0;
	assert_int_equal(WRITE_ERROR(16), ENOSPC);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_PD), 1);
}

static void malformed_ioctls_are_refused(void **state)
{
	struct ib_uverbs_ioctl_hdr header = { .length = sizeof(header), .driver_id = 1 };
	struct ib_uverbs_attr attributes[] = {
		attribute_handle(UVERBS_ATTR_DESTROY_PD_HANDLE, session.pd),
		attribute_handle(UVERBS_ATTR_DESTROY_PD_HANDLE, session.pd),
	};

	assert_int_equal(ioctl(session.fd, RDMA_VERBS_IOCTL, &header) ? errno : 0, EINVAL);
	assert_int_equal(ioctl(session.fd, RDMA_VERBS_IOCTL, NULL) ? errno : 0, EFAULT);
	assert_int_equal(ioctl(session.fd, RDMA_VERBS_IOCTL + 1, &header) ? errno : 0, ENOTTY);
	assert_int_equal(METHOD(SRQ, SRQ_CREATE, attributes), EPROTONOSUPPORT);
	assert_int_equal(method(UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, NULL, 0), EINVAL);
	assert_int_equal(METHOD(PD, PD_DESTROY, attributes), EINVAL);
	attributes[1].attr_id = 9;
	assert_int_equal(METHOD(PD, PD_DESTROY, attributes), EPROTONOSUPPORT);
	attributes[1].flags = 0;
	assert_int_equal(METHOD(PD, PD_DESTROY, attributes), 0);
}

static void the_node_maps_one_shared_page(void **state)
{
#define MAP_ERROR(bytes, flags, offset)                                                            \
	(mmap(NULL, bytes, PROT_WRITE, flags, session.fd, offset) == MAP_FAILED ? errno : 0)
	assert_int_equal(MAP_ERROR(2 * getpagesize(), MAP_SHARED, 0), EINVAL);
	assert_int_equal(MAP_ERROR(4096, MAP_SHARED, getpagesize()), EINVAL);
	assert_int_equal(MAP_ERROR(4096, MAP_PRIVATE, 0), EINVAL);
	map_doorbells();
	assert_int_equal(mana_sim_live_objects(MANA_SIM_DOORBELL_PAGE), 1);
}

static void a_context_lasts_as_long_as_any_descriptor(void **state)
{
	int first = session.fd;
	struct stat status;
	FILE *stream;

	session.fd = fcntl(first, F_DUPFD_CLOEXEC, 0);
	close(first);
	assert_int_equal(fstat(session.fd, &status), 0);
	assert_true(S_ISCHR(status.st_mode));
	assert_int_equal(dealloc_pd(session.pd), 0);

	/* libc closes this one without telling, and its number then goes to an ordinary file. */
	stream = fdopen(session.fd, "r");
	assert_int_equal(fclose(stream), 0);
	first = open("/dev/null", O_WRONLY);
	session.fd = open("/dev/null", O_WRONLY);
	assert_int_equal(write(session.fd, "x", 1), 1);
	assert_int_equal(write(first, "x", 1), 1);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_CONTEXT), 0);
	close(first);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rdma_setup, session_teardown)

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		TEST(the_context_has_its_kernels_features),
		TEST(queries_differ_by_kernel),
		TEST(what_the_driver_lacks_is_refused),
		TEST(requests_may_be_short_or_long),
		TEST(responses_are_cut_or_padded),
		TEST(a_command_with_no_driver_data_may_get_some),
		TEST(the_kind_of_cq_goes_by_flag_or_by_device),
		TEST(a_pd_has_a_number_from_7_3),
		TEST(an_rc_qp_gets_back_what_it_asked_for),
		TEST(only_the_next_kernel_knows_an_extended_qp),
		TEST(uc_and_windows_came_with_7_3),
		TEST(registration_checks_rights_and_pages),
		TEST(the_core_checks_the_address_and_firmware_the_transition),
		TEST(an_object_in_use_stays),
		TEST(commands_fail_on_request),
		TEST(removal_is_announced_and_final),
		TEST(malformed_writes_are_refused),
		TEST(malformed_ioctls_are_refused),
		TEST(the_node_maps_one_shared_page),
		TEST(a_context_lasts_as_long_as_any_descriptor),
	};

	return run_by_each_transport(tests, sizeof(tests) / sizeof(tests[0]), argc, argv);
}
