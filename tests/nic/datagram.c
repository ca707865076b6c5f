// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The transports without ACKs: UC, UD and the GSI QP. */
#include "tests/nic/expect.h"

static void uc_completes_signalled_sends_by_position(void **state)
{
	struct rig *rig = open_rig(.type = NIC_QP_UC);
	struct side *a = &rig->a, *b = &rig->b;

	post_recv(b, .offset = 3000, .length = 3000);
	post(a, WRITE, .length = 3000, .unsignalled = true);
	post(a, SEND_IMM, .offset = 3000, .length = 3000, .value = 7);
	rig_settle(rig);
	assert_int_equal(expect_cqe(a, ON_SQ, 1)[1] >> 5, 2);
	assert_int_equal(expect_cqe(b, ON_RQ, 4)[3], 7);
	expect_data(b, 0, a, 0, 6000);
	assert_int_equal(counter(b, NIC_STAT_PACKETS), 0);
	expect_quiet(a);
}

static void uc_drops_a_message_and_carries_on(void **state)
{
	struct rig *rig = open_rig(.type = NIC_QP_UC);
	struct side *a = &rig->a, *b = &rig->b;

	post(a, SEND, .length = 3000);
	post(a, WRITE, .length = 3000, .rkey = 1);
	rig_settle(rig);
	post_recv(b, .length = 3000);
	post(a, SEND, .length = 3000);
	rig_step(a);
	b->inbox[NIC_LANE_REQUEST].slots[7].length = 0;
	rig_settle(rig);
	expect_quiet(b);

	post(a, SEND, .offset = 9000, .length = 2500);
	rig_settle(rig);
	assert_int_equal(expect_cqe(b, ON_RQ, 3)[1], 2500);
	expect_data(b, 0, a, 9000, 2500);
}

static void a_uc_error_may_or_may_not_carry_the_psn(void **state)
{
	for (int noise = 0; noise < 2; noise++) {
		struct rig *rig =
			open_rig(.type = NIC_QP_UC, .faults = noise ? "uc-error-no-psn" : "");

		post(&rig->a, WRITE, .length = 8, .unsignalled = true);
		post(&rig->a, WRITE, .offset = DATA_BYTES, .length = 8);
		rig_settle(rig);
		assert_int_equal(expect_error(&rig->a, ON_SQ, 0x207)[2] != 0x101, noise);
	}
}

static void a_datagram_arrives_behind_its_ip_header(void **state)
{
	static const uint8_t grh[40] = { [20] = 0x45, 0x28, 0,	 152, 0, 0, 0x40, 0, 64, 17,
					 0xb6,	      0x29, 192, 0,   2, 1, 192,  0, 2,	 2 };
	struct rig *rig = open_rig(.type = NIC_QP_UD);
	struct side *a = &rig->a, *b = &rig->b;
	const struct nic_route *route = &b->inbox[NIC_LANE_REQUEST].slots[0].route;
	const uint32_t *cqe;

	post_recv(b, .length = 140);
	post_draft(a, draft_datagram(a, QKEY + 1, 100));
	post_draft(a, draft_datagram(a, QKEY, 100));
	post_draft(a, draft_datagram(a, QKEY, 100));
	rig_settle(rig);
	for (uint32_t i = 0; i < 3; i++)
		assert_int_equal(expect_cqe(a, ON_SQ, 1)[1] >> 5, 2 * i);
	cqe = expect_cqe(b, ON_RQ, 1);
	assert_int_equal(cqe[1], 140);
	assert_int_equal(cqe[2], RQ_ID);
	assert_memory_equal(b->memory.data, grh, 40);
	expect_data(b, 40, a, 0, 100);
	assert_memory_equal(route->dest_mac, "\1\2\3\4\5\6", 6);
	assert_int_equal(route->src_port, 0xc234);
	assert_int_equal(counter(b, NIC_STAT_PACKETS_DROPPED), 2);
	expect_quiet(b);
}

static void only_the_gsi_qp_shrugs_off_a_long_datagram(void **state)
{
	struct rig *rig = open_rig(.type = NIC_QP_GSI);

	post_recv(&rig->b, .length = 296);
	post_draft(&rig->a, draft_datagram(&rig->a, 0x80010000, 257));
	post_draft(&rig->a, draft_datagram(&rig->a, 0x80010000, 256));
	rig_settle(rig);
	assert_int_equal(expect_cqe(&rig->b, 1, 1)[2], 1);
	expect_data(&rig->b, 40, &rig->a, 0, 256);

	rig = open_rig(.type = NIC_QP_UD);
	post_recv(&rig->b, .length = 296);
	post_draft(&rig->a, draft_datagram(&rig->a, QKEY, 257));
	rig_settle(rig);
	expect_error(&rig->b, ON_RQ, 0x102);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(uc_completes_signalled_sends_by_position),
		cmocka_unit_test(uc_drops_a_message_and_carries_on),
		cmocka_unit_test(a_uc_error_may_or_may_not_carry_the_psn),
		cmocka_unit_test(a_datagram_arrives_behind_its_ip_header),
		cmocka_unit_test(only_the_gsi_qp_shrugs_off_a_long_datagram),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
