// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The protocol, the registers, interrupts and the hardware channel. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/pci/rig.h"

#define BAR0 VFIO_PCI_BAR0_REGION_INDEX
#define CONFIG VFIO_PCI_CONFIG_REGION_INDEX
#define ARM (1ULL << 63)

static void identity_is_fixed_and_the_bar_shows_its_size(void **state)
{
	write_region(CONFIG, 0, 4, 0);
	assert_int_equal(read_region(CONFIG, 0, 4), 0x00ba1414);
	write_region(CONFIG, 0x10, 4, 0xffffffff);
	assert_int_equal(read_region(CONFIG, 0x10, 4), 0xfff00004);
}

static void an_access_outside_its_region_is_refused(void **state)
{
	static const struct vfio_user_access bad[] = {
		{ .region = CONFIG, .offset = 253, .count = 4 },
		{ .region = BAR0, .offset = BAR0_BYTES, .count = 4 },
		{ .region = BAR0, .offset = UINT64_MAX - 1, .count = 4 },
		{ .region = BAR0, .count = VFIO_USER_MAX_DATA + 1 },
		{ .region = 2, .count = 4 },
		{ .region = 1000, .count = 4 },
	};
	struct vfio_user_access access;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		access = bad[i];
		assert_int_equal(exchange(VFIO_USER_REGION_READ, &access, 16, -1), EINVAL);
		assert_int_equal(exchange(VFIO_USER_REGION_WRITE, &access, 20, -1), EINVAL);
	}
	access = (struct vfio_user_access){ .region = CONFIG, .count = 8 };
	assert_int_equal(exchange(VFIO_USER_REGION_WRITE, &access, 20, -1), EINVAL);
}

static void unknown_and_short_messages_leave_the_stream_usable(void **state)
{
	char body[8] = { 0 };

	assert_int_equal(exchange(99, body, sizeof(body), -1), ENOTSUP);
	assert_int_equal(exchange(VFIO_USER_DMA_MAP, body, sizeof(body), rig.ram_fd), EINVAL);
	assert_int_equal(set_vector(GUEST_VECTORS, rig.interrupt_fd), EINVAL);
	assert_int_equal(read_region(BAR0, 0x10, 4), PAGE_BYTES);
}

static void a_message_of_impossible_size_ends_the_stream(void **state)
{
	static const uint32_t sizes[] = { 0, 15, 1 << 20 };

	assert_int_equal(vfio_user_serve(rig.adapter, rig.server), EAGAIN);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct vfio_user_header header = { .command = VFIO_USER_RESET, .size = sizes[i] };

		assert_int_equal(write(rig.client, &header, sizeof(header)), sizeof(header));
		assert_int_equal(vfio_user_serve(rig.adapter, rig.server), EPROTO);
	}
	shutdown(rig.client, SHUT_WR);
	assert_int_equal(vfio_user_serve(rig.adapter, rig.server), EPIPE);
}

static void a_mapping_must_fit_its_file_and_overlap_no_other(void **state)
{
	assert_int_equal(map_memory(0, RAM_BYTES + PAGE_BYTES, rig.ram_fd, RAM_FILE_OFFSET),
			 EINVAL);
	assert_int_equal(map_memory(-PAGE_BYTES, 2 * PAGE_BYTES, rig.ram_fd, 0), EINVAL);
	assert_int_equal(map_memory(RAM - PAGE_BYTES, 2 * PAGE_BYTES, rig.ram_fd, 0), EEXIST);
	assert_int_equal(map_memory(RAM_END - PAGE_BYTES, 2 * PAGE_BYTES, rig.ram_fd, 0), EEXIST);
}

static void dma_spans_adjacent_mappings_but_not_a_gap(void **state)
{
	const struct guest *guest = &rig.adapter->guest;
	char back[8] = "";

	assert_false(guest_write(guest, RAM_END - 4, "abcdefg", 8));
	assert_int_equal(rig.ram[RAM_BYTES - 4], 0);
	assert_int_equal(map_memory(RAM_END, PAGE_BYTES, rig.ram_fd, 0), 0);
	assert_true(guest_write(guest, RAM_END - 4, "abcdefg", 8));
	assert_memory_equal(rig.ram + RAM_BYTES - 4, "abcd", 4);
	assert_int_equal(pread(rig.ram_fd, back, 4, 0), 4);
	assert_string_equal(back, "efg");
}

static void the_handshake_checks_its_pages_and_its_vector(void **state)
{
	assert_int_not_equal(establish_channel(RAM_END, 0), 0);
	expect_driver_error();
	assert_int_not_equal(establish_channel(RAM | 1ULL << 63, 0), 0);
	expect_driver_error();
	assert_int_not_equal(establish_channel(PAGE(EQ_PAGE), GUEST_VECTORS), 0);
	expect_driver_error();
	assert_false(interrupted());
}

static void an_interrupt_waits_for_its_vector(void **state)
{
	assert_int_equal(set_vector(0, -1), 0);
	assert_int_equal(establish_channel(PAGE(EQ_PAGE), 0), 0);
	assert_false(interrupted());
	assert_int_equal(set_vector(0, rig.interrupt_fd), 0);
	assert_true(interrupted());
}

static void arming_an_eq_with_unread_events_interrupts_again(void **state)
{
	uint32_t data;

	assert_true(interrupted());
	assert_int_equal(next_event(&data), EQE_HWC_IDS);
	for (unsigned int key = 1; key <= 9; key++) {
		assert_false(interrupted());
		ring_doorbell(0, DOORBELL_EQ, ARM | (256ULL + rig.events) << 32);
		assert_true(interrupted());
		assert_int_equal(next_event(&data), EQE_HWC_DATA);
		assert_int_equal(data >> 24, key);
	}
	assert_int_equal(next_event(&data), EQE_HWC_READY);
	ring_doorbell(0, DOORBELL_EQ, ARM | (256ULL + rig.events) << 32);
	assert_false(interrupted());

	assert_int_equal(command(CMD_LIST_DEVICES), STATUS_OK);
	assert_true(interrupted());
	assert_int_equal(next_event(&data), EQE_COMPLETION);
}

static void bad_doorbells_are_driver_errors(void **state)
{
	static const struct {
		uint32_t page, offset;
		uint64_t value;
	} bad[] = {
		{ 0, DOORBELL_EQ, 300ULL << 32 },    { 1, DOORBELL_EQ, 256ULL << 32 },
		{ 0, DOORBELL_SQ, 32ULL << 32 },     { 0, DOORBELL_SQ, 8192ULL << 32 },
		{ 0, DOORBELL_SQ, 64ULL << 32 | 5 }, { 0, 0x100, 0 },
		{ 0, DOORBELL_SQ + 4, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		ring_doorbell(bad[i].page, bad[i].offset, bad[i].value);
		expect_driver_error();
	}
	assert_int_equal(command(CMD_LIST_DEVICES), STATUS_OK);
}

static void bad_buffers_get_no_reply(void **state)
{
	static const struct {
		uint64_t request, request_bytes, reply, reply_bytes;
	} bad[] = {
		{ RAM_END - 40, 48, PAGE(REPLY_PAGE), 4096 },
		{ PAGE(REQUEST_PAGE), 39, PAGE(REPLY_PAGE), 4096 },
		{ PAGE(REQUEST_PAGE), 4097, PAGE(REPLY_PAGE), 4096 },
		{ PAGE(REQUEST_PAGE), 40, RAM - 8, 4096 },
		{ PAGE(REQUEST_PAGE), 40, PAGE(REPLY_PAGE), 511 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(establish_channel(PAGE(EQ_PAGE), 0), 0);
		fill_header(CMD_LIST_DEVICES);
		post_reply_buffer(bad[i].reply, bad[i].reply_bytes);
		post_request(bad[i].request, bad[i].request_bytes);
		expect_driver_error();
		assert_false(take_reply());
	}
}

static void unmapped_memory_is_left_alone(void **state)
{
	struct vfio_user_dma_unmap unmap = { sizeof(unmap), 0, RAM, RAM_BYTES };

	assert_int_equal(exchange(VFIO_USER_DMA_UNMAP, &unmap, sizeof(unmap), -1), 0);
	fill_header(CMD_LIST_DEVICES);
	post_reply_buffer(PAGE(REPLY_PAGE), PAGE_BYTES);
	post_request(PAGE(REQUEST_PAGE), PAGE_BYTES);
	expect_driver_error();
	assert_false(take_reply());
}

static void the_channel_survives_its_rings_wrapping(void **state)
{
	for (unsigned int i = 0; i < 9 * 64; i++)
		assert_int_equal(command(CMD_LIST_DEVICES), STATUS_OK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		BARE(identity_is_fixed_and_the_bar_shows_its_size),
		BARE(an_access_outside_its_region_is_refused),
		BARE(unknown_and_short_messages_leave_the_stream_usable),
		BARE(a_message_of_impossible_size_ends_the_stream),
		BARE(a_mapping_must_fit_its_file_and_overlap_no_other),
		BARE(dma_spans_adjacent_mappings_but_not_a_gap),
		BARE(the_handshake_checks_its_pages_and_its_vector),
		BARE(an_interrupt_waits_for_its_vector),
		WITH_CHANNEL(arming_an_eq_with_unread_events_interrupts_again),
		WITH_CHANNEL(bad_doorbells_are_driver_errors),
		WITH_CHANNEL(bad_buffers_get_no_reply),
		WITH_CHANNEL(unmapped_memory_is_left_alone),
		WITH_CHANNEL(the_channel_survives_its_rings_wrapping),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
