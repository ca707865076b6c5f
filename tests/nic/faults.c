// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fault SPEC, and the faults that no other suite uses. */
#include "tests/nic/expect.h"

static struct nic_faults parse(const char *spec)
{
	struct nic_faults faults = { 0 };
	char error[200];

	if (!nic_faults_parse(&faults, spec, error, sizeof(error)))
		fail_msg("%s", error);
	return faults;
}

static void values_have_their_ordinary_spellings(void **state)
{
	static const char *const losses[] = { "loss=1%",   "loss=0.01",	     "loss=.01",
					      "loss=1e-2", " LOSS = 1.0 %,", "loss=1,loss=1%" };
	static const char *const delays[] = { "delay=1.5ms",   "delay=1500us",
					      "delay=0.0015s", "delay=1.5e-3s",
					      "delay=0-1.5ms", "delay=1ms..1500000ns" };
	static const char *const partitions[] = { "partition=10.0.0.1/FE80::2@2s-5s",
						  "cut=10.0.0.1-fe80::2@2s..5000ms",
						  "partition=::ffff:10.0.0.1 + fe80::2 @ 2s-5s" };

	FOR_EACH(spec, losses)
		assert_float_equal(parse(*spec).loss, 0.01, 1e-9);
	FOR_EACH(spec, delays)
		assert_int_equal(parse(*spec).delay_max_ns, 1500000);
	FOR_EACH(spec, partitions) {
		struct nic_partition got = parse(*spec).partitions[0];

		assert_memory_equal(got.ip[0], ((uint8_t[16]){ [10] = 255, 255, 10, 0, 0, 1 }), 16);
		assert_memory_equal(got.ip[1], ((uint8_t[16]){ 0xfe, 0x80, [15] = 2 }), 16);
		assert_true(got.start_ns == 2000000000 && got.end_ns == 5000000000);
	}
	assert_int_equal(parse("send_error=0X1C6@010").send_error.code, 0x1c6);
	assert_int_equal(parse("wqe-error=454@010").send_error.nth, 10);
	assert_true(parse("none,hold-cqes=yes").on[NIC_HOLD_CQES]);
	assert_false(parse("hold-cqes,hold-cqes=off").on[NIC_HOLD_CQES]);
}

static void a_bad_spec_names_its_mistake_and_changes_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "dup=1%,lose=1%", "'lose=1%' is not a fault" },
		{ "dup=1%,loss", "'loss': loss takes a probability" },
		{ "loss=5", "probability" },
		{ "loss=101%", "probability" },
		{ "loss=-1%", "probability" },
		{ "loss=nan", "probability" },
		{ "delay=5", "with its unit" },
		{ "delay=5ms-1ms", "range" },
		{ "delay=1e30s", "up to a day" },
		{ "send-error=0x400", "from 1 to 0x3ff" },
		{ "send-error=0x162@0", "from 1" },
		{ "send-error=0x162@99999999999999999999", "from 1" },
		{ "refuse=create-ah", "a command" },
		{ "refuse", "a command" },
		{ "remove=soon", "or a time" },
		{ "hold-cqes=maybe", "on or off" },
		{ "break=everything", "assumption" },
		{ "partition", "two different IP addresses" },
		{ "partition=10.0.0.1/24", "two different IP addresses" },
		{ "partition=::1/::1", "two different IP addresses" },
		{ "partition=::1/::2@5s-2s", "when it heals" },
		{ "partition=::1/::2@5", "when it starts" },
		{ "=1", "is not a fault" },
	};

	FOR_EACH(bad, cases) {
		struct nic_faults faults = { 0 };
		char error[200];

		assert_false(nic_faults_parse(&faults, (*bad)[0], error, sizeof(error)));
		if (!strstr(error, (*bad)[1]))
			fail_msg("%s gave: %s", (*bad)[0], error);
		assert_true(faults.duplicate == 0 && faults.loss == 0);
	}
}

static void the_nth_send_fails_after_those_before_it(void **state)
{
	struct rig *rig = open_rig(.faults = "send-error=0x3ff@3,delay=1ms");

	for (uint32_t i = 0; i < 4; i++)
		post(&rig->a, WRITE, .offset = 8 * i, .length = 8);
	rig_wait(rig, 2 * MILLISECOND - 1);
	expect_quiet(&rig->a);
	rig_wait(rig, 1);
	assert_int_equal(expect_error(&rig->a, ON_SQ, 0x3ff)[2], 0x102);
	expect_data(&rig->b, 0, &rig->a, 0, 16);
	expect_data(&rig->b, 16, &rig->b, 16, 16);
}

static void receives_and_the_mmq_can_be_failed_too(void **state)
{
	struct rig *rig = open_rig(.wqe_bytes = 64, .faults = "recv-error=0x10b@2");

	for (int i = 0; i < 2; i++) {
		post_recv(&rig->b, .length = 3000);
		post(&rig->a, SEND, .length = 3000);
	}
	rig_settle(rig);
	expect_cqe(&rig->b, ON_RQ, 3);
	expect_error(&rig->b, ON_RQ, 0x10b);

	rig = open_rig(.wqe_bytes = 64, .faults = "mmq-error=0x221");
	post(&rig->a, LOCAL_INV, .value = LKEY);
	rig_settle(rig);
	expect_error(&rig->a, ON_MMQ, 0x221);
}

static void a_dead_peer_is_never_busy(void **state)
{
	struct rig *rig = open_rig(0);

	rig->peers_busy = true;
	rig_faults(&rig->a, "dead-peer=3");
	post(&rig->a, WRITE, .length = 4 * MTU);
	rig_wait(rig, 1000 * MILLISECOND);
	expect_error(&rig->a, ON_SQ, 0x1c6);
	assert_int_equal(counter(&rig->b, NIC_STAT_PACKETS_RECEIVED), 2);
}

/* Returns what firmware said to the move to RTR. */
static int connect_to_itself(struct side *side)
{
	struct nic_qp_change change = rig_change(side, NIC_QP_RTR);
	int error;

	memcpy(change.route.dest_ip, change.route.src_ip, 16);
	assert_int_equal(move_qp(side, NIC_QP_INIT), 0);
	error = nic_qp_modify(&side->nic, &side->qp, &change);
	if (error)
		return error;
	assert_int_equal(move_qp(side, NIC_QP_RTS), 0);
	driver_reset(side);
	return 0;
}

static void a_qp_that_wakes_itself_is_spared(void **state)
{
	struct side *a =
		&open_rig(.faults = "dead-peer,loss=1,send-error=1", .unconnected = true)->a;

	assert_int_equal(connect_to_itself(a), 0);
	post(a, WRITE, .length = 0);
	expect_acked(a);
}

static void a_qp_may_be_unable_to_reach_itself(void **state)
{
	struct rig *rig = open_rig(.faults = "no-self-connect", .unconnected = true);

	assert_int_equal(connect_to_itself(&rig->a), EINVAL);
	rig_connect(&rig->a);

	rig = open_rig(.faults = "deaf-to-self", .unconnected = true);
	assert_int_equal(connect_to_itself(&rig->a), 0);
	post(&rig->a, WRITE, .length = 0);
	rig_wait(rig, 1000 * MILLISECOND);
	expect_error(&rig->a, ON_SQ, 0x1c6);
}

static void without_guest_rdma_no_qp_connects(void **state)
{
	struct side *a = &open_rig(.faults = "no-guest-rdma", .unconnected = true)->a;

	assert_int_equal(move_qp(a, NIC_QP_INIT), 0);
	assert_int_equal(move_qp(a, NIC_QP_RTR), EINVAL);
}

static void firmware_may_refuse_a_read_depth_of_0(void **state)
{
	struct side *a = &open_rig(.faults = "no-zero-read-depth", .unconnected = true)->a;

	assert_int_equal(move_qp(a, NIC_QP_INIT), 0);
	for (int to = NIC_QP_RTR; to <= NIC_QP_RTS; to++) {
		struct nic_qp_change change = rig_change(a, to);

		change.max_reads = change.max_dest_reads = 0;
		assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change), EINVAL);
		change.max_reads = change.max_dest_reads = 1;
		assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change), 0);
	}
}

static void firmware_may_refuse_to_modify_a_qp_in_rts(void **state)
{
	const struct nic_qp_change change = { .mask = NIC_QP_MIN_RNR_TIMER, .min_rnr_timer = 1 };
	struct side *a = &open_rig(0)->a;

	assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change), 0);
	rig_faults(a, "no-modify-in-rts");
	assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change), EINVAL);
	assert_int_equal(move_qp(a, NIC_QP_ERR), 0);
	rig_connect(a);
}

static void a_repeated_psn_doorbell_may_be_ignored(void **state)
{
	struct rig *rig = open_rig(.psn = 0xffffff);
	struct side *a = &rig->a;

	post(a, WRITE, .length = 8);
	post(a, WRITE, .length = 8);
	rig_settle(rig);
	rig_faults(a, "deaf-to-same-psn");
	arm_psn(a, 0);
	expect_cqe(a, ON_REQUESTER_RQ, 7);
	arm_psn(a, 0);
	expect_quiet(a);
	arm_psn(a, 0xffffff);
	expect_cqe(a, ON_REQUESTER_RQ, 7);

	rig_faults(a, "");
	arm_psn(a, 0xffffff);
	expect_cqe(a, ON_REQUESTER_RQ, 7);
}

static void firmware_may_hold_queues_to_the_size_that_it_reports(void **state)
{
	struct side *a = &open_rig(.faults = "no-large-queues")->a;
	struct nic_qp_attr attr = rig_qp_attr(a);

	nic_qp_destroy(&a->nic, &a->qp);
	attr.rings[NIC_RQ].length = 2 << 20;
	assert_int_equal(nic_qp_create(&a->nic, &a->qp, &attr), EINVAL);
	attr.rings[NIC_RQ].length = 1 << 20;
	assert_int_equal(nic_qp_create(&a->nic, &a->qp, &attr), 0);
}

static uint64_t packets_under_loss(uint64_t seed)
{
	struct rig *rig = open_rig(.faults = "loss=5%", .seed = seed);

	post(&rig->a, WRITE, .length = 200 * MTU);
	expect_acked(&rig->a);
	return counter(&rig->a, NIC_STAT_PACKETS);
}

static void the_seed_decides_what_is_lost(void **state)
{
	assert_int_equal(packets_under_loss(1), packets_under_loss(1));
	assert_int_not_equal(packets_under_loss(1), packets_under_loss(2));
}

static void commands_are_refused_by_number_or_name(void **state)
{
	static const enum nic_command commands[] = { NIC_CMD_REG_MR, NIC_CMD_CREATE_QP,
						     NIC_CMD_REG_MR, NIC_CMD_REG_MR };
	static const char *const cases[][2] = { { "", "...." },
						{ "refuse=2", ".x.." },
						{ "refuse=reg-mr", "x.xx" },
						{ "refuse=reg_mr@2", "..x." } };
	struct side *a = &open_rig(0)->a;

	FOR_EACH(wanted, cases) {
		rig_faults(a, (*wanted)[0]);
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			assert_int_equal(nic_refuses(&a->nic, commands[i]), (*wanted)[1][i] == 'x');
	}
}

static void a_removed_adapter_does_nothing(void **state)
{
	static const char *const specs[] = { "remove=2", "remove=1ms" };

	FOR_EACH(spec, specs) {
		struct rig *rig = open_rig(0);
		struct side *a = &rig->a, *b = &rig->b;

		rig_faults(a, *spec);
		post(a, WRITE, .length = 8);
		rig_settle(rig);
		assert_false(nic_removed(&a->nic));
		rig_wait(rig, MILLISECOND);
		post(a, WRITE, .offset = 8, .length = 8);
		rig_settle(rig);
		assert_true(nic_removed(&a->nic));
		post(b, WRITE, .offset = 8, .length = 8);
		rig_wait(rig, 1000 * MILLISECOND);
		expect_data(a, 8, a, 8, 8);
		expect_data(b, 8, b, 8, 8);
		expect_quiet(a);
	}
}

static void ids_come_back_late_unless_asked(void **state)
{
	struct side *a = &open_rig(0)->a;
	uint64_t used = 0;
	struct nic_id_pool pool = { 10, 3, &used, 0 };
	uint32_t id;

	for (uint32_t i = 0; i < 6; i++) {
		if (i == 4)
			rig_faults(a, "reuse-ids");
		assert_int_equal(nic_id_get(&a->nic, &pool, &id), 0);
		assert_int_equal(id, i < 4 ? 10 + i % 3 : 10);
		nic_id_put(&pool, id);
	}
	used = 7;
	assert_int_equal(nic_id_get(&a->nic, &pool, &id), ENOMEM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_have_their_ordinary_spellings),
		cmocka_unit_test(a_bad_spec_names_its_mistake_and_changes_nothing),
		cmocka_unit_test(the_nth_send_fails_after_those_before_it),
		cmocka_unit_test(receives_and_the_mmq_can_be_failed_too),
		cmocka_unit_test(a_dead_peer_is_never_busy),
		cmocka_unit_test(a_qp_that_wakes_itself_is_spared),
		cmocka_unit_test(a_qp_may_be_unable_to_reach_itself),
		cmocka_unit_test(without_guest_rdma_no_qp_connects),
		cmocka_unit_test(firmware_may_refuse_a_read_depth_of_0),
		cmocka_unit_test(firmware_may_refuse_to_modify_a_qp_in_rts),
		cmocka_unit_test(a_repeated_psn_doorbell_may_be_ignored),
		cmocka_unit_test(firmware_may_hold_queues_to_the_size_that_it_reports),
		cmocka_unit_test(the_seed_decides_what_is_lost),
		cmocka_unit_test(commands_are_refused_by_number_or_name),
		cmocka_unit_test(a_removed_adapter_does_nothing),
		cmocka_unit_test(ids_come_back_late_unless_asked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
