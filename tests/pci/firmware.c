// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Firmware commands: what they check, what they own, and what counts as a leak. */
#include <stdlib.h>
#include <string.h>

#include "tests/pci/rig.h"

/* An RDMA device with a PD and a CQ, made as mana_ib does it. */
struct rdma {
	uint32_t doorbell_page;
	uint32_t eq_id;
	struct qp_handles handles;
};

static uint64_t live(void)
{
	return objects_live(&rig.adapter->objects);
}

static struct rdma start_rdma(void)
{
	struct rdma rdma;
	uint64_t region;

	rig.in->device = DEVICE_RNIC;
	create(CMD_REGISTER_DEVICE);
	rdma.doorbell_page = rig.out->registered.doorbell_page;

	region = create_region(FREE_PAGE, 1);
	rig.in->create_eq.type = QUEUE_EQ;
	rig.in->create_eq.region = region;
	rig.in->create_eq.size_bytes = PAGE_BYTES;
	rig.in->create_eq.doorbell_page = rdma.doorbell_page;
	create(CMD_CREATE_EQ);
	rig.in->create_rnic.eq_id = rdma.eq_id = rig.out->id;
	rdma.handles.rnic = create(CMD_CREATE_RNIC);
	rdma.handles.pd = create(CMD_CREATE_PD);

	region = create_region(FREE_PAGE + 1, 1);
	rig.in->create_cq = (typeof(rig.in->create_cq)){ rdma.handles.rnic, region, rdma.eq_id,
							 rdma.doorbell_page };
	rdma.handles.send_cq = rdma.handles.recv_cq = create(CMD_CREATE_CQ);
	return rdma;
}

static void ask_for_qp(const struct rdma *rdma, const uint64_t regions[3])
{
	rig.in->create_uc.handles = rdma->handles;
	rig.in->create_uc.limits = (struct qp_limits){ rdma->doorbell_page, 4, 4, 1, 1 };
	memcpy(rig.in->create_uc.regions, regions, sizeof(rig.in->create_uc.regions));
}

static void create_rings(uint64_t regions[3])
{
	for (unsigned int i = 0; i < 3; i++)
		regions[i] = create_region(FREE_PAGE + 2 + i, 1);
}

static void ask_for_mr(uint64_t pd, uint64_t region)
{
	rig.in->create_mr.pd = pd;
	rig.in->create_mr.type = NIC_MR_ZERO_BASED;
	rig.in->create_mr.zero_based.region = region;
}

static void unknown_commands_are_unsupported_and_malformed_ones_mistakes(void **state)
{
	assert_int_equal(command(0x12345), STATUS_UNSUPPORTED);
	assert_int_equal(command_of_length(CMD_CREATE_PD, 40), STATUS_REFUSED);
	expect_driver_error();
	rig.in->wanted.size = 31;
	expect_mistake(CMD_CREATE_PD);
	rig.in->wanted.size = 4097;
	expect_mistake(CMD_CREATE_PD);
}

static void a_region_is_checked_against_guest_memory(void **state)
{
	static const struct {
		uint64_t length;
		uint32_t offset, order, total, count;
		uint64_t page;
	} bad[] = {
		{ 4096, 0, 0, 1, 1, RAM_END },	    { 4096, 0, 0, 1, 1, RAM + 8 },
		{ 4096, 0, 9, 1, 1, PAGE(1) },	    { 4096, 0, 60, 1, 1, RAM },
		{ 4097, 0, 0, 1, 1, RAM },	    { 4096, 1, 0, 1, 1, RAM },
		{ 1, 4096, 0, 2, 2, RAM },	    { UINT64_MAX, 2, 0, 1, 1, RAM },
		{ 4096, 0, 0, 1, 2, RAM },	    { 600 * 4096, 0, 0, 600, 505, RAM },
		{ 4096, 0, 0, 1, UINT32_MAX, RAM },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		rig.in->create_region = (typeof(rig.in->create_region)){
			bad[i].length, bad[i].offset, bad[i].order,
			bad[i].total,  bad[i].count,  { 0 },
		};
		for (size_t n = 0; n < ARRAY_SIZE(rig.in->create_region.pages); n++)
			rig.in->create_region.pages[n] = bad[i].page;
		expect_mistake(CMD_CREATE_REGION);
	}
}

static void a_region_is_unusable_until_its_last_page_comes(void **state)
{
	uint64_t pd = create(CMD_CREATE_PD), region;

	rig.in->create_region =
		(typeof(rig.in->create_region)){ 2 * PAGE_BYTES, 0, 0, 2, 1, { PAGE(FREE_PAGE) } };
	assert_int_equal(command(CMD_CREATE_REGION), STATUS_MORE_PAGES);
	region = rig.out->created.handle;
	ask_for_mr(pd, region);
	expect_mistake(CMD_CREATE_MR);

	rig.in->add_pages = (typeof(rig.in->add_pages)){ region, 1, 0, { RAM_END } };
	expect_mistake(CMD_ADD_PAGES);
	rig.in->add_pages = (typeof(rig.in->add_pages)){ region, 1, 0, { PAGE(FREE_PAGE) } };
	assert_int_equal(command(CMD_ADD_PAGES), STATUS_OK);
	ask_for_mr(pd, region);
	create(CMD_CREATE_MR);
}

static void a_handle_must_be_alive_and_of_its_kind(void **state)
{
	uint64_t pd = create(CMD_CREATE_PD);

	rig.in->handle = pd;
	expect_mistake(CMD_DESTROY_MR);
	assert_int_equal(command_on(CMD_DESTROY_PD, pd), STATUS_OK);
	assert_int_not_equal(create(CMD_CREATE_PD), pd);
	rig.in->handle = pd;
	expect_mistake(CMD_DESTROY_PD);
}

static void an_mr_owns_its_region_and_holds_its_pd(void **state)
{
	uint64_t pd = create(CMD_CREATE_PD), region = create_region(FREE_PAGE, 2), mr;

	ask_for_mr(pd, region);
	mr = create(CMD_CREATE_MR);
	ask_for_mr(pd, region);
	expect_mistake(CMD_CREATE_MR);
	rig.in->handle = region;
	expect_mistake(CMD_DESTROY_REGION);
	rig.in->handle = pd;
	expect_mistake(CMD_DESTROY_PD);

	assert_int_equal(command_on(CMD_DESTROY_MR, mr), STATUS_OK);
	assert_int_equal(command_on(CMD_DESTROY_PD, pd), STATUS_OK);
	assert_int_equal(rig.adapter->objects.count[OBJECT_REGION], 0);
	assert_int_equal(live(), 0);
}

static void a_user_pd_has_no_bus_addresses_or_fast_registration(void **state)
{
	uint64_t pd = create(CMD_CREATE_PD);

	for (uint32_t type = NIC_MR_BUS; type <= NIC_MR_FAST; type += NIC_MR_FAST - NIC_MR_BUS) {
		rig.in->create_mr.pd = pd;
		rig.in->create_mr.type = type;
		expect_mistake(CMD_CREATE_MR);
	}
}

static void a_failed_create_leaves_its_regions(void **state)
{
	struct rdma rdma = start_rdma();
	uint64_t regions[3];

	create_rings(regions);
	ask_for_qp(&rdma, regions);
	rig.in->create_uc.handles.recv_cq = rdma.handles.pd;
	expect_mistake(CMD_CREATE_UC_QP);
	ask_for_qp(&rdma, regions);
	rig.in->create_uc.limits.doorbell_page++;
	expect_mistake(CMD_CREATE_UC_QP);
	ask_for_qp(&rdma, regions);
	rig.in->create_uc.regions[1] = regions[0];
	expect_mistake(CMD_CREATE_UC_QP);

	ask_for_qp(&rdma, regions);
	create(CMD_CREATE_UC_QP);
	rig.in->destroy.rnic = rdma.handles.rnic;
	rig.in->destroy.handle = rdma.handles.send_cq;
	expect_mistake(CMD_DESTROY_CQ);
}

static void doorbell_pages_run_out_inside_the_bar(void **state)
{
	unsigned int pages = 0;

	for (;; pages++) {
		rig.in->resource = (typeof(rig.in->resource)){ RESOURCE_DOORBELL_PAGE, 1, 1 };
		if (command(CMD_ALLOC_DOORBELL) != STATUS_OK)
			break;
		assert_in_range(rig.out->id, 1, DOORBELL_PAGES - 1);
	}
	assert_int_equal(pages, DOORBELL_PAGES - 1);
	assert_int_equal(live(), pages);
}

static void what_is_left_at_unload_is_a_leak(void **state)
{
	start_rdma();
	create_region(FREE_PAGE, 1);
	assert_int_equal(live(), 6);
	assert_int_equal(destroy_channel(), 0);
	assert_int_equal(rig.adapter->leaked_objects, 6);
	assert_int_equal(live(), 0);

	assert_int_equal(establish_channel(PAGE(EQ_PAGE), 0), 0);
	assert_int_equal(command_on(CMD_DESTROY_PD, create(CMD_CREATE_PD)), STATUS_OK);
	assert_int_equal(destroy_channel(), 0);
	assert_int_equal(rig.adapter->leaked_objects, 6);
}

static void what_a_reset_takes_is_not(void **state)
{
	start_rdma();
	assert_int_equal(exchange(VFIO_USER_RESET, NULL, 0, -1), 0);
	assert_int_equal(live(), 0);
	assert_int_equal(rig.adapter->leaked_objects, 0);
}

/* Words that get past the first checks of a command more often than random ones would. */
static uint64_t plausible_word(unsigned int *seed)
{
	uint64_t small = rand_r(seed) % 8, last = rig.adapter->objects.last_handle;
	const uint64_t words[] = {
		0,
		small,
		small << 32 | rand_r(seed) % 8,
		PORT_HANDLE + rand_r(seed) % 12,
		last - small,
		PAGE(FREE_PAGE + small),
		PAGE_BYTES,
		UINT64_MAX - small,
	};

	return words[rand_r(seed) % ARRAY_SIZE(words)];
}

static void mutated_commands_are_all_answered_and_leave_nothing_after_a_reset(void **state)
{
	static const uint32_t groups[] = { 0, 0x20000, 0x30000 };

	for (unsigned int round = 0, seed = 1; round < 40; round++) {
		struct rdma rdma = start_rdma();
		uint64_t regions[3];

		create_rings(regions);
		for (unsigned int i = 0; i < 150; i++) {
			ask_for_qp(&rdma, regions);
			for (unsigned int n = rand_r(&seed) % 12; n--;) {
				uint64_t word = plausible_word(&seed);

				memcpy(rig.in->bytes + rand_r(&seed) % 12 * 8, &word, sizeof(word));
			}
			command(groups[rand_r(&seed) % 3] + rand_r(&seed) % 36);
		}
		expect_driver_error();
		assert_int_equal(establish_channel(PAGE(EQ_PAGE), 0), 0);
		for (unsigned int kind = 0; kind < OBJECT_KINDS; kind++)
			assert_int_equal(rig.adapter->objects.count[kind], 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CHANNEL(unknown_commands_are_unsupported_and_malformed_ones_mistakes),
		WITH_CHANNEL(a_region_is_checked_against_guest_memory),
		WITH_CHANNEL(a_region_is_unusable_until_its_last_page_comes),
		WITH_CHANNEL(a_handle_must_be_alive_and_of_its_kind),
		WITH_CHANNEL(an_mr_owns_its_region_and_holds_its_pd),
		WITH_CHANNEL(a_user_pd_has_no_bus_addresses_or_fast_registration),
		WITH_CHANNEL(a_failed_create_leaves_its_regions),
		WITH_CHANNEL(doorbell_pages_run_out_inside_the_bar),
		WITH_CHANNEL(what_is_left_at_unload_is_a_leak),
		WITH_CHANNEL(what_a_reset_takes_is_not),
		WITH_CHANNEL(mutated_commands_are_all_answered_and_leave_nothing_after_a_reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
