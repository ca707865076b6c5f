// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* How a QP fails: which CQE, on which queue, after what, and what then stops. */
#include "tests/nic/expect.h"

enum {
	READ_ONLY_KEY = 0x7700,
	FOREIGN_KEY = 0x8800
};

static void add_awkward_keys(struct side *side, struct nic_mr *mrs)
{
	struct nic_mr_attr attr = { NIC_MR_ZERO_BASED, READ_ONLY_KEY, PD,
				    .region = rig_region(side, side->memory.data, 4096) };

	assert_int_equal(nic_mr_create(&side->nic, &mrs[0], &attr), 0);
	attr.key = FOREIGN_KEY;
	attr.pd = PD + 1;
	attr.rights = NIC_LOCAL_WRITE | NIC_REMOTE_READ | NIC_REMOTE_WRITE;
	assert_int_equal(nic_mr_create(&side->nic, &mrs[1], &attr), 0);
}

/* The failing request follows a good one, which the error's PSN must vouch for. */
static struct rig *fail_second(struct request request, const struct sge *receive)
{
	static struct nic_mr mrs[2][2];
	struct rig *rig = open_rig(.wqe_bytes = 64);

	add_awkward_keys(&rig->a, mrs[0]);
	add_awkward_keys(&rig->b, mrs[1]);
	if (receive)
		post_recv(&rig->b, .sges = receive, .count = 1);
	post(&rig->a, WRITE, .offset = 5000, .length = 2 * MTU);
	post_request(&rig->a, request);
	post(&rig->a, WRITE, .offset = 9000, .length = 8, .fence = true);
	rig_settle(rig);
	expect_data(&rig->b, 0, &rig->b, 0, 5000);
	expect_data(&rig->b, 5000, &rig->a, 5000, 2 * MTU);
	expect_data(&rig->b, 9000, &rig->b, 9000, 8);
	return rig;
}

static void expect_only_error(struct side *side, uint32_t queue, uint32_t code)
{
	const uint32_t *cqe = expect_error(side, queue, code);

	if (side == &side->rig->a)
		assert_int_equal(cqe[2], 0x102);
	assert_int_equal(side->fatals, 0);
	expect_quiet(side);
}

static void local_keys_are_checked(void **state)
{
	static const struct {
		struct sge sge;
		uint32_t gather, scatter;
	} cases[] = {
		{ { LOCAL_ADDRESS, 0x4200, 8 }, 0x208, 0x143 },
		{ { LOCAL_ADDRESS, LKEY + 1, 8 }, 0x208, 0x143 },
		{ { 0, FOREIGN_KEY, 8 }, 0x208, 0x143 },
		{ { LOCAL_ADDRESS - 1, LKEY, 8 }, 0x207, 0x1c3 },
		{ { LOCAL_ADDRESS + DATA_BYTES - 7, LKEY, 8 }, 0x207, 0x1c3 },
		{ { UINT64_MAX - 3, LKEY, 8 }, 0x207, 0x1c3 },
		{ { 0, READ_ONLY_KEY, 8 }, 0, 0x183 },
	};
	struct rig *rig;

	FOR_EACH(bad, cases) {
		if (bad->gather) {
			rig = fail_second((struct request){ WRITE, .sges = &bad->sge, 1 }, NULL);
			expect_only_error(&rig->a, ON_SQ, bad->gather);
		}
		rig = fail_second((struct request){ READ, .sges = &bad->sge, 1 }, NULL);
		expect_only_error(&rig->a, ON_REQUESTER_RQ, bad->scatter);

		rig = fail_second((struct request){ SEND, .length = 8 }, &bad->sge);
		expect_only_error(&rig->a, ON_SQ, 0x163);
		expect_only_error(&rig->b, ON_RQ, bad->scatter);
	}
}

static void remote_keys_are_checked(void **state)
{
	static const struct {
		uint64_t address;
		uint32_t key, code;
	} cases[] = {
		{ REMOTE_ADDRESS, RKEY + 1, 0x043 },
		{ 0, FOREIGN_KEY, 0x043 },
		{ 0, READ_ONLY_KEY, 0x083 },
		{ BUS_ADDRESS, BUS_KEY, 0x083 },
		{ REMOTE_ADDRESS - 1, RKEY, 0x0c3 },
		{ REMOTE_ADDRESS + DATA_BYTES - 2999, RKEY, 0x0c3 },
	};

	FOR_EACH(bad, cases) {
		for (uint32_t type = WRITE; type <= READ; type += READ - WRITE) {
			struct rig *rig =
				fail_second((struct request){ type, .length = 3000,
							      .remote_address = bad->address,
							      .rkey = bad->key },
					    NULL);

			expect_only_error(&rig->a, ON_SQ, 0x162);
			expect_only_error(&rig->b, type == READ ? ON_RESPONDER_SQ : ON_RQ,
					  bad->code);
		}
	}
}

static void the_qps_own_rights_are_checked(void **state)
{
	struct rig *rig = open_rig(0);
	struct nic_qp_change change = { .mask = NIC_QP_ACCESS, .access = 4 };

	assert_int_equal(nic_qp_modify(&rig->b.nic, &rig->b.qp, &change), 0);
	post(&rig->a, READ, .length = 2 * MTU);
	post(&rig->a, WRITE, .length = 8);
	rig_settle(rig);
	expect_only_error(&rig->a, ON_SQ, 0x162);
	expect_data(&rig->a, 0, &rig->b, 0, 2 * MTU);
}

static void a_send_must_fit_its_receive(void **state)
{
	struct rig *rig = fail_second((struct request){ SEND, .length = 9 },
				      &(struct sge){ LOCAL_ADDRESS, LKEY, 8 });

	expect_only_error(&rig->a, ON_SQ, 0x161);
	expect_only_error(&rig->b, ON_RQ, 0x102);
}

static void rnr_retries_run_out(void **state)
{
	struct rig *rig = open_rig(.no_retries = true);

	post(&rig->a, WRITE, .length = 2 * MTU);
	post(&rig->a, SEND, .length = 8);
	rig_settle(rig);
	expect_only_error(&rig->a, ON_SQ, 0x164);
	assert_int_equal(nic_qp_state(&rig->b.qp), NIC_QP_RTS);
}

static void a_silent_peer_exhausts_the_retries(void **state)
{
	const uint64_t timeout_ns = 4096 << 10;
	struct rig *rig = open_rig(0);

	nic_qp_destroy(&rig->b.nic, &rig->b.qp);
	post(&rig->a, WRITE, .length = 8);
	rig_wait(rig, 8 * timeout_ns - 1);
	expect_quiet(&rig->a);
	rig_wait(rig, 1);
	assert_int_equal(expect_error(&rig->a, ON_SQ, 0x1c6)[2], 0x100);
	assert_int_equal(counter(&rig->a, NIC_STAT_RETRANSMITS), 7);
}

static void err_stops_everything_and_flushes_nothing(void **state)
{
	struct rig *rig = open_rig(0);
	struct side *a = &rig->a, *b = &rig->b;

	post_recv(a, .length = 8);
	post(a, READ, .offset = 8, .length = 8);
	rig_step(a);
	post(a, WRITE, .length = 8);
	assert_int_equal(move_qp(a, NIC_QP_ERR), 0);
	post(a, WRITE, .length = 8);
	arm_psn(a, 0xff);
	post(b, SEND, .length = 8);
	rig_wait(rig, 1000 * MILLISECOND);
	expect_data(a, 0, a, 0, 16);
	expect_data(b, 0, b, 0, 16);
	expect_quiet(a);
	assert_int_equal(a->fatals, 0);
}

static void an_error_is_announced_as_configured(void **state)
{
	static const struct {
		const char *faults;
		bool asked;
		unsigned int cqes, fatals, cqes_at_fatal;
	} cases[] = {
		{ "", true, 1, 0, 0 },
		{ "", false, 0, 1, 0 },
		{ "no-error-cqes", true, 0, 1, 0 },
		{ "fatal-before-cqe", true, 1, 1, 0 },
		{ "fatal-after-cqe", true, 1, 1, 1 },
		{ "extra-error-cqes", true, 4, 0, 0 },
	};

	FOR_EACH(wanted, cases) {
		struct rig *rig = open_rig(.faults = wanted->faults);
		struct side *a = &rig->a;

		nic_enable_error_cqes(&a->nic, wanted->asked);
		post(a, WRITE, .length = 8, .rkey = 1);
		rig_settle(rig);
		assert_int_equal(counter(a, NIC_STAT_CQES), wanted->cqes);
		assert_int_equal(a->fatals, wanted->fatals);
		assert_int_equal(a->cqes_at_fatal, wanted->cqes_at_fatal);
	}
}

static void transitions_follow_the_table(void **state)
{
	static const char *const allowed[] = {
		[NIC_QP_RESET] = "yy....y", [NIC_QP_INIT] = "yyy...y", [NIC_QP_RTR] = "y..y..y",
		[NIC_QP_RTS] = "y..y..y",   [NIC_QP_ERR] = "y.....y",
	};

	for (int from = 0; from <= NIC_QP_ERR; from++) {
		for (int to = 0; to <= NIC_QP_ERR && allowed[from]; to++) {
			struct side *a = &open_rig(.unconnected = true)->a;
			struct nic_qp_change change = rig_change(a, to);
			bool legal = allowed[from][to] == 'y';

			for (int step = from == NIC_QP_ERR ? from : 0; step <= from; step++)
				assert_int_equal(move_qp(a, step), 0);
			if (from == NIC_QP_RTS)
				change.mask &= ~NIC_QP_SQ_PSN;
			assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change),
					 legal ? 0 : EINVAL);
			assert_int_equal(nic_qp_state(&a->qp), legal ? to : from);
			rig_faults(a, "any-transition");
			assert_int_equal(nic_qp_modify(&a->nic, &a->qp, &change), 0);
		}
	}
}

static void expect_refusal(struct side *side, struct nic_qp_attr *attr, int error)
{
	struct nic_qp qp;

	assert_int_equal(nic_qp_create(&side->nic, &qp, attr), error);
	*attr = rig_qp_attr(side);
}

static void a_malformed_qp_is_refused(void **state)
{
	struct side *a = &open_rig(0)->a;
	struct nic_qp_attr attr = rig_qp_attr(a);

	expect_refusal(a, &attr, EEXIST);
	assert_int_equal(nic_cq_destroy(&a->nic, &a->cqs[SEND_CQ]), EBUSY);
	nic_qp_destroy(&a->nic, &a->qp);
	attr.rings[NIC_SQ].length = RING_BYTES;
	expect_refusal(a, &attr, EINVAL);
	attr.rings[NIC_RQ].length = 3 * RING_BYTES;
	expect_refusal(a, &attr, EINVAL);
	attr.rings[NIC_RQ].start += 64;
	expect_refusal(a, &attr, EINVAL);
	attr.rings[NIC_RESPONDER_SQ].length = 0;
	expect_refusal(a, &attr, EINVAL);
	attr.fixed_wqe_bytes = 1024;
	expect_refusal(a, &attr, EINVAL);
	attr.rings[NIC_MMQ].length = RING_BYTES;
	expect_refusal(a, &attr, EINVAL);
	rig_faults(a, "no-extended-wqes,legacy-mmq");
	attr.fixed_wqe_bytes = 64;
	expect_refusal(a, &attr, EINVAL);
	attr.rings[NIC_MMQ].length = RING_BYTES;
	assert_int_equal(nic_qp_create(&a->nic, &a->qp, &attr), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(local_keys_are_checked),
		cmocka_unit_test(remote_keys_are_checked),
		cmocka_unit_test(the_qps_own_rights_are_checked),
		cmocka_unit_test(a_send_must_fit_its_receive),
		cmocka_unit_test(rnr_retries_run_out),
		cmocka_unit_test(a_silent_peer_exhausts_the_retries),
		cmocka_unit_test(err_stops_everything_and_flushes_nothing),
		cmocka_unit_test(an_error_is_announced_as_configured),
		cmocka_unit_test(transitions_follow_the_table),
		cmocka_unit_test(a_malformed_qp_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
