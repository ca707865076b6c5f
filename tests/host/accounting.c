// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What each object costs: pinned memory against --memlock=64K, and firmware commands. */
#include "kernel.h"

#include <sys/resource.h>

#define LIMIT_BYTES (64 << 10)
#define PAGE_BYTES 4096
#define MEMORY_BYTES (1010 * PAGE_BYTES)

static _Alignas(PAGE_BYTES) char memory[MEMORY_BYTES];

static int pin(size_t offset, size_t bytes, uint32_t *handle)
{
	struct ib_uverbs_reg_mr_resp made = { 0 };
	int error = reg_mr(memory + offset, bytes, 0, &made);

	if (handle)
		*handle = made.mr_handle;
	return error;
}

static void unpin(uint32_t handle)
{
	assert_int_equal(command(PLAIN(DEREG_MR), BYTES(handle), NO_BYTES, NO_BYTES, NO_BYTES), 0);
}

/* Its four rings touch five pages, because of the rollback area. */
static int create_rc_qp(uint32_t cq)
{
	struct ib_uverbs_ex_create_qp core = { .send_cq_handle = cq,
					       .recv_cq_handle = cq,
					       .qp_type = IB_UVERBS_QPT_RC };
	struct mana_abi_rc_req request = { 0 };
	struct ib_uverbs_create_qp_resp made;

	for (int i = 0; i < MANA_ABI_RC_QUEUES; i++) {
		request.ring[i] = (uintptr_t)new_ring();
		request.size_bytes[i] = RING_BYTES;
	}
	request.size_bytes[MANA_ABI_RC_REQUESTER_SQ] += 16;
	return create_qp(core, BYTES(request), NO_BYTES, &made);
}

static void expect_pinned_pages(uint64_t pages)
{
	assert_int_equal(mana_sim_counter("pinned_bytes"), pages * PAGE_BYTES);
}

static void mrs_pay_for_every_page_that_they_touch(void **state)
{
	uint32_t handle;

	assert_int_equal(pin(PAGE_BYTES - 1, 2, &handle), 0);
	expect_pinned_pages(2);
	assert_int_equal(pin(0, 14 * PAGE_BYTES, NULL), 0);
	expect_pinned_pages(16);
	assert_int_equal(pin(0, 1, NULL), ENOMEM);
	unpin(handle);
	assert_int_equal(pin(1, 2 * PAGE_BYTES, NULL), ENOMEM);
	assert_int_equal(pin(0, 2 * PAGE_BYTES, NULL), 0);
}

static void rings_pay_too_and_a_failure_pays_nothing(void **state)
{
	uint32_t cq = new_cq(new_ring(), false, -1);
	struct ib_uverbs_reg_mr_resp made;

	assert_int_equal(create_rc_qp(cq), 0);
	expect_pinned_pages(6);
	assert_int_equal(reg_mr(NULL, 1, 0, &made), EFAULT);
	assert_int_equal(mana_sim_set_faults("refuse=create-qp@1", 1), 0);
	assert_int_equal(create_rc_qp(cq), EPROTO);
	expect_pinned_pages(6);

	assert_int_equal(pin(0, 6 * PAGE_BYTES, NULL), 0);
	assert_int_equal(create_rc_qp(cq), ENOMEM);
	expect_pinned_pages(12);
}

static void the_program_sees_its_limit_and_can_only_lower_it(void **state)
{
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
	assert_int_equal(limit.rlim_cur, LIMIT_BYTES);
	assert_int_equal(limit.rlim_max, LIMIT_BYTES);
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, LIMIT_BYTES + 1 }), -1);
	assert_int_equal(errno, EPERM);
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, LIMIT_BYTES }), 0);
	assert_int_equal(pin(0, 1, NULL), EPERM);
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	assert_int_equal(pin(0, LIMIT_BYTES, NULL), 0);
}

/* How many were sent since the last call. */
static uint64_t firmware_commands(void)
{
	static uint64_t total;
	uint64_t before = total;

	total = mana_sim_counter("firmware_commands");
	return total - before;
}

static void each_ring_and_each_part_of_a_page_list_is_a_firmware_command(void **state)
{
	static const struct {
		size_t pages;
		uint64_t commands;
	} mrs[] = { { 1, 2 }, { 504, 2 }, { 505, 3 }, { 1009, 3 }, { 1010, 4 } };
	uint32_t handle;

	mana_sim_set_memlock(UINT64_MAX);
	firmware_commands();
	handle = new_cq(new_ring(), false, -1);
	assert_int_equal(firmware_commands(), 2);
	assert_int_equal(create_rc_qp(handle), 0);
	assert_int_equal(firmware_commands(), 5);
	for (size_t i = 0; i < sizeof(mrs) / sizeof(mrs[0]); i++) {
		assert_int_equal(pin(0, mrs[i].pages * PAGE_BYTES, &handle), 0);
		assert_int_equal(firmware_commands(), mrs[i].commands);
		unpin(handle);
		assert_int_equal(firmware_commands(), 1);
	}
}

static int teardown(void **state)
{
	mana_sim_restore_memlock();
	session_teardown(state);
	expect_pinned_pages(0);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rdma_setup, teardown)

int main(int argc, char **argv)
{
	static const struct CMUnitTest tests[] = {
		TEST(mrs_pay_for_every_page_that_they_touch),
		TEST(rings_pay_too_and_a_failure_pays_nothing),
		TEST(the_program_sees_its_limit_and_can_only_lower_it),
		TEST(each_ring_and_each_part_of_a_page_list_is_a_firmware_command),
	};

	return run_by_each_transport(tests, sizeof(tests) / sizeof(tests[0]), argc, argv);
}
