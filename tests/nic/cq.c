// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CQ ownership, arming and overflow. */
#include "tests/nic/expect.h"

/* Arming a PSN that is already acknowledged makes a CQE at once. */
static void produce(struct side *side, unsigned int count)
{
	while (count--)
		arm_psn(side, 0xff);
}

static void arming_works_through_every_owner(void **state)
{
	struct side *a = &open_rig(0)->a;

	for (uint32_t i = 0; i < 20 * CQ_ENTRIES; i++) {
		ring_cq(a, SEND_CQ, CQ_ENTRIES + i, true);
		assert_int_equal(a->events, i);
		produce(a, 1);
		assert_int_equal(a->events, i + 1);
		expect_cqe(a, ON_REQUESTER_RQ, 7);
		expect_quiet(a);
	}
}

static void a_cq_starts_disarmed_and_fires_once(void **state)
{
	struct side *a = &open_rig(0)->a;

	produce(a, 2);
	assert_int_equal(a->events, 0);
	ring_cq(a, SEND_CQ, CQ_ENTRIES + 1, true);
	assert_int_equal(a->events, 1);
	produce(a, 1);
	assert_int_equal(a->events, 1);
}

static void a_repeated_index_does_not_arm(void **state)
{
	struct side *a = &open_rig(0)->a;

	ring_cq(a, SEND_CQ, CQ_ENTRIES, false);
	ring_cq(a, SEND_CQ, CQ_ENTRIES, true);
	produce(a, 1);
	assert_int_equal(a->events, 0);
	assert_null(a->detail);
}

static void an_index_out_of_order_is_rejected(void **state)
{
	static const uint32_t indices[] = { CQ_ENTRIES + 1, CQ_ENTRIES + 4 };

	FOR_EACH(index, indices) {
		struct side *a = &open_rig(0)->a;

		produce(a, 3);
		ring_cq(a, SEND_CQ, CQ_ENTRIES + 2, false);
		ring_cq(a, SEND_CQ, *index, true);
		produce(a, 3);
		assert_int_equal(a->events, 0);
		expect_mistake(a, NIC_ERR_CQ_INDEX);
	}
}

static void a_full_cq_is_overwritten(void **state)
{
	struct side *a = &open_rig(0)->a;

	ring_cq(a, SEND_CQ, CQ_ENTRIES, false);
	produce(a, CQ_ENTRIES + 1);
	assert_int_equal(a->memory.cqs[SEND_CQ][63] >> 5, 2);
	produce(a, 7 * CQ_ENTRIES - 2);
	assert_null(a->detail);
	produce(a, 1);
	expect_mistake(a, NIC_ERR_CQ_OVERRUN);
}

static void a_malformed_cq_is_refused(void **state)
{
	struct side *a = &open_rig(.faults = "max-cqe=128")->a;
	struct nic_cq_attr attr = { .id = 20 };
	struct nic_cq cq;

	for (uint32_t entries = 0; entries <= 256; entries += 32) {
		bool legal = entries == 64 || entries == 128;

		attr.ring = rig_region(a, a->memory.data, entries * 64);
		assert_int_equal(nic_cq_create(&a->nic, &cq, &attr), legal ? 0 : EINVAL);
		if (legal)
			assert_int_equal(nic_cq_destroy(&a->nic, &cq), 0);
	}
}

static void held_cqes_come_out_in_order(void **state)
{
	struct side *a = &open_rig(.faults = "hold-cqes")->a;

	ring_cq(a, SEND_CQ, CQ_ENTRIES, true);
	produce(a, 1);
	post(a, WRITE, .length = 8);
	arm_psn(a, 0x100);
	rig_settle(a->rig);
	expect_quiet(a);
	assert_int_equal(a->events, 0);
	rig_faults(a, "");
	assert_int_equal(expect_cqe(a, ON_REQUESTER_RQ, 7)[2], 0xff);
	assert_int_equal(expect_cqe(a, ON_REQUESTER_RQ, 7)[2], 0x100);
	assert_int_equal(a->events, 1);

	rig_faults(a, "hold-cqes,cqe-on-err");
	post_recv(a, .length = 8);
	produce(a, 1);
	assert_int_equal(move_qp(a, NIC_QP_ERR), 0);
	expect_cqe(a, ON_REQUESTER_RQ, 7);
	expect_error(a, ON_RQ, 0x1c7);
}

static void odd_cqes_keep_their_defined_fields(void **state)
{
	struct side *a = &open_rig(.faults = "junk-bits,nak-cqes,unknown-cqes")->a;
	unsigned int unknown = 0, naks = 0, junk = 0;
	const uint32_t *cqe;

	for (int i = 0; i < 4 * CQ_ENTRIES; i++) {
		produce(a, 1);
		while ((cqe = poll_cq(a, SEND_CQ))) {
			if ((cqe[0] & 0xff) != 7) {
				unknown++;
				continue;
			}
			assert_int_equal(cqe[2] & 0xffffff, 0xff);
			assert_int_equal(cqe[15] & 0x1ffffff, ON_REQUESTER_RQ);
			naks += cqe[1] >> 29 != 0;
			junk += cqe[12] != 0;
		}
	}
	assert_in_range(unknown, 2, 5);
	assert_true(naks && junk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arming_works_through_every_owner),
		cmocka_unit_test(a_cq_starts_disarmed_and_fires_once),
		cmocka_unit_test(a_repeated_index_does_not_arm),
		cmocka_unit_test(an_index_out_of_order_is_rejected),
		cmocka_unit_test(a_full_cq_is_overwritten),
		cmocka_unit_test(a_malformed_cq_is_refused),
		cmocka_unit_test(held_cqes_come_out_in_order),
		cmocka_unit_test(odd_cqes_keep_their_defined_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
