// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Known WQEs, doorbells and CQEs, byte for byte. The legacy WQEs are the output of rdma-core 65's
 * provider; the rest follow the field layouts of that provider and of Linux's kernel RC QPs.
 */
#include <stdlib.h>

#include "tests/nic/expect.h"

#define ZEROES "00 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00 "
#define DUMMY_SGE "01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00 "
#define SGE_100 "00 50 34 12  00 7f 00 00  34 12 00 00  64 00 00 00 "
#define SGE_2048 "00 50 34 12  00 7f 00 00  34 12 00 00  00 08 00 00 "
#define REMOTE_2048 "44 33 22 11  88 77 66 55  01 ef be 00  00 08 00 00 "

static struct draft bytes(enum nic_queue queue, const char *hex)
{
	struct draft draft = { .queue = queue };
	char *end;

	for (;; hex = end) {
		uint8_t byte = strtoul(hex, &end, 16);

		if (end == hex)
			return draft;
		((uint8_t *)draft.words)[draft.bytes++] = byte;
	}
}

static void put(struct side *side, enum nic_queue queue, const char *hex, uint64_t doorbell)
{
	struct draft draft = bytes(queue, hex);

	if (queue == NIC_SQ && side->rig->options.wqe_bytes)
		draft.bytes = side->rig->options.wqe_bytes;
	write_wqe(side, &draft);
	nic_doorbell(&side->nic, PAGE, queue <= NIC_MMQ ? 0 : 0x400, doorbell);
}

static void put_receive(struct side *side)
{
	put(side, NIC_RQ,
	    "00 00 00 00  02 02 00 00  00 00 00 00  00 00 00 00 " SGE_100
	    "00 60 34 12  00 7f 00 00  34 12 00 00  64 00 00 00 " ZEROES,
	    0x0000004001000080);
}

static void legacy_examples_run(void **state)
{
	struct rig *rig = open_rig(0);
	struct side *a = &rig->a, *b = &rig->b;
	struct draft armed =
		bytes(0, "07 00 00 00  02 00 00 1f  03 01 00 00  00 00 00 00 " ZEROES ZEROES
			 "00 00 00 00  00 00 00 00  00 00 00 00  81 00 00 20");
	const uint32_t *cqe;

	put_receive(b);
	post_recv(b, 0);
	put(a, NIC_SQ, "01 00 00 00  02 06 00 44  42 00 01 00  01 00 00 00 " ZEROES SGE_100 ZEROES,
	    0x0000004000000040);
	rig_settle(rig);
	assert_int_equal(expect_cqe(b, ON_RQ, 3)[1], 100);
	expect_data(b, 0, a, 0, 100);
	expect_data(b, 100, b, 100, 1);

	put(a, NIC_SQ,
	    "00 00 00 00  01 07 00 44  46 01 01 00  02 00 00 00 "
	    "44 33 22 11  88 77 66 55  01 ef be 00  b8 0b 00 00 "
	    "d4 c3 b2 a1  00 00 00 00  00 00 00 00  00 00 00 00 "
	    "00 50 34 12  00 7f 00 00  34 12 00 00  b8 0b 00 00 ",
	    0x0000008000000040);
	rig_settle(rig);
	cqe = expect_cqe(b, ON_RQ, 6);
	assert_memory_equal(cqe + 1, ((uint32_t[]){ 3000, 0x103, 0xa1b2c3d4, 64 }), 16);
	expect_data(b, 0, a, 0, 3000);

	nic_doorbell(&a->nic, PAGE, 0x408, 0x0000010001000081);
	assert_memory_equal(poll_cq(a, SEND_CQ), armed.words, 64);
	rollback_area(a)[2] = 4;
	nic_doorbell(&a->nic, PAGE, 0x408, 0x0000010501000081);
	nic_doorbell(&a->nic, PAGE, 0x800, 0x8000004100000007);
	assert_int_equal(a->events, 0);

	memset(a->memory.data, 0, 2048);
	put(a, NIC_REQUESTER_RQ, "00 00 00 00  01 02 00 40  04 01 00 00  00 00 00 00 " SGE_2048,
	    0x0000002001000081);
	put(a, NIC_SQ,
	    "01 00 00 00  02 06 00 04  47 04 01 00  03 00 00 00 " REMOTE_2048 DUMMY_SGE ZEROES,
	    0x000000c000000040);
	rig_settle(rig);
	assert_int_equal(expect_cqe(a, ON_REQUESTER_RQ, 7)[2], 0x105);
	assert_int_equal(a->events, 1);
	expect_data(a, 0, a, 0, 2048);
	expect_quiet(a);
	expect_quiet(b);
}

static void extended_examples_run(void **state)
{
	struct rig *rig = open_rig(.wqe_bytes = 128);
	struct side *a = &rig->a, *b = &rig->b;
	uint64_t page;
	struct nic_mr_attr fast = { NIC_MR_FAST, 0xabcd01, PD, .fast_pages = &page,
				    .max_fast_pages = 1 };
	struct nic_mr mr;

	assert_int_equal(nic_mr_create(&a->nic, &mr, &fast), 0);
	put_receive(b);
	post_recv(b, .offset = 8192, .length = 100);
	put(a, NIC_SQ, "24 00 00 00  05 07 00 44  42 00 01 00  01 00 00 00 " ZEROES ZEROES SGE_100,
	    0x0000008000000040);
	put(a, NIC_REQUESTER_RQ, "00 00 00 00  01 02 00 40  01 01 00 00  02 00 00 00 " SGE_2048,
	    0x0000002000000081);
	put(a, NIC_SQ,
	    "24 00 00 00  05 17 00 04  47 01 01 00  02 00 00 00 " REMOTE_2048
	    "01 00 00 00  00 00 00 00  00 00 00 00  00 00 00 00 " DUMMY_SGE,
	    0x0000010000000040);
	put(a, NIC_MMQ,
	    "20 00 00 00  01 07 00 00  4c 01 00 00  03 00 00 00 "
	    "01 cd ab 00  00 00 00 00  00 00 00 00  00 00 00 00 "
	    "00 00 00 00  03 01 00 00  00 00 00 00  00 00 00 00 " DUMMY_SGE,
	    0x0000004000000042);
	put(a, NIC_SQ,
	    "24 00 00 00  05 27 00 44  62 03 01 00  03 00 00 00 " ZEROES
	    "00 00 00 00  02 00 00 00  00 00 00 00  00 00 00 00 " SGE_100,
	    0x0000018000000040);
	rig_settle(rig);

	assert_int_equal(expect_cqe(a, ON_MMQ, 8)[2], 1);
	a->psn = 0x104;
	expect_acked(a);
	assert_int_equal(expect_cqe(b, ON_RQ, 3)[2], 0x100);
	assert_int_equal(expect_cqe(b, ON_RQ, 3)[2], 0x103);
	expect_data(b, 8192, a, 0, 100);
	expect_data(a, 100, b, 100, 1948);
	assert_int_equal(counter(a, NIC_STAT_EXTENDED_WQES), 3);
	expect_quiet(a);
	expect_quiet(b);
}

/* The transport headers are InfiniBand's, and the frame around them RoCE v2's. */
static void a_write_is_framed_as_roce(void **state)
{
	struct rig *rig = open_rig(0);
	const struct slot *slot = rig->b.inbox[NIC_LANE_REQUEST].slots;
	struct draft wanted =
		bytes(0, "00 00 00 00 00 00  02 00 00 00 00 01  08 00 "
			 "45 00 00 44  00 00 40 00  00 11 f6 a5  c0 00 02 01  c0 00 02 02 "
			 "00 00 12 b7  00 30 00 00 "
			 "0b 10 ff ff  00 00 00 80  80 00 01 00 "
			 "11 22 33 44  55 66 77 88  00 be ef 01  00 00 00 03 "
			 "a1 b2 c3 d4  00 01 02 00  00 00 00 00");
	uint8_t frame[NIC_ROCE_FRAME_MAX];
	struct nic_route route;
	size_t length;

	post(&rig->a, WRITE_IMM, .length = 3, .value = 0xa1b2c3d4);
	rig_step(&rig->a);
	assert_int_equal(nic_frame_build(frame, (uint8_t[]){ 2, 0, 0, 0, 0, 1 }, &slot->route,
					 slot->bytes, slot->length),
			 wanted.bytes);
	assert_memory_equal(frame, wanted.words, wanted.bytes);
	assert_ptr_equal(nic_frame_parse(frame, wanted.bytes, &route, &length), frame + 42);
	assert_int_equal(length, slot->length);
	assert_memory_equal(&route, &slot->route, offsetof(struct nic_route, dscp));
	assert_null(nic_frame_parse(frame, wanted.bytes - 1, &route, &length));
}

static void an_ipv6_route_survives_framing(void **state)
{
	const struct nic_route route = { 0x123456,
					 { 0xfe, 0x80, [15] = 1 },
					 { 0xfe, 0x80, [15] = 2 },
					 { 2, 3, 4, 5, 6, 7 },
					 0xc123,
					 64,
					 46 };
	uint8_t frame[NIC_ROCE_FRAME_MAX], packet[12] = { [5] = 0x12, 0x34, 0x56 };
	size_t length = nic_frame_build(frame, route.dest_mac, &route, packet, sizeof(packet));
	struct nic_route parsed;

	assert_ptr_equal(nic_frame_parse(frame, length, &parsed, &length), frame + 62);
	assert_memory_equal(&parsed, &route, offsetof(struct nic_route, dscp) + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(legacy_examples_run),
		cmocka_unit_test(extended_examples_run),
		cmocka_unit_test(a_write_is_framed_as_roce),
		cmocka_unit_test(an_ipv6_route_survives_framing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
