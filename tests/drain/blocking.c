// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The blocking calls on the verbs double: states, full queues, failures and both orders. */
#include "double.h"

static void hands_on_every_completion_but_the_markers(void **state)
{
	fake_load(35, 20);
	fake_complete(&fake.sq);
	fake_complete_other(fake.qp.recv_cq, 50);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(35, 20);
	assert_int_equal(delivered.others, 50);
	assert_int_equal(fake.state, IBV_QPS_ERR);
	assert_int_equal(fake.last_send.opcode, IBV_WR_RDMA_WRITE);
	assert_int_equal(fake.last_send.send_flags, IBV_SEND_SIGNALED);
	assert_int_equal(fake.last_send.num_sge, 0);
}

static void one_queue_leaves_the_other_cq_alone(void **state)
{
	fake_load(3, 4);
	assert_int_equal(ibv_drain_sq(&fake.qp, &attr), 0);
	expect_delivered(3, 0);
	assert_int_equal(fake.rq.markers, 0);
	assert_int_equal(ibv_drain_rq(&fake.qp, &attr), 0);
	expect_delivered(3, 4);
	assert_int_equal(fake.sq.markers, 1);
}

static void a_full_queue_is_retried_however_the_provider_says_it(void **state)
{
	static const int results[] = { ENOMEM, -ENOMEM, ENOSPC, -1 };

	for (size_t i = 0; i < sizeof(results) / sizeof(results[0]); i++) {
		fake_teardown(state);
		fake_setup(state);
		fake.full_result = results[i];
		fake_load(DEPTH, DEPTH);
		fake.stalled = true;
		attr.timeout_ms = 1;
		assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ETIMEDOUT);
		fake.stalled = false;
		attr.timeout_ms = -1;
		assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
		expect_delivered(DEPTH, DEPTH);
	}
}

static void a_queue_without_slots_is_drained(void **state)
{
	fake.rq.depth = 0;
	fake_load(2, 0);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, 0);
}

static void reset_stays_and_its_old_completions_are_handed_on(void **state)
{
	fake_load(1, 1);
	fake_complete(&fake.sq);
	fake_complete(&fake.rq);
	fake_set_state(IBV_QPS_RESET);
	fake.cannot_query = true;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(1, 1);
	assert_int_equal(fake.state, IBV_QPS_RESET);
}

static void an_old_marker_does_not_end_a_new_drain(void **state)
{
	fake.stalled = true;
	attr.timeout_ms = 1;
	assert_int_equal(ibv_drain_sq(&fake.qp, &attr), ETIMEDOUT);

	/* The old marker arrives, and the new one never does. */
	fake.stalled = false;
	fake.late_post = LATE_IGNORED;
	attr.timeout_ms = 20;
	assert_int_equal(ibv_drain_sq(&fake.qp, &attr), ETIMEDOUT);
	assert_int_equal(fake.send_cq.taken, 1);
	expect_delivered(0, 0);
}

static void a_cq_that_never_empties_holds_up_nothing(void **state)
{
	fake.qp.send_cq = fake.qp.recv_cq;
	fake.other_qp_floods = true;
	fake_load(DEPTH, DEPTH);
	fake.stalled = true;
	attr.timeout_ms = 5;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ETIMEDOUT);
	fake.stalled = false;
	attr.timeout_ms = 0;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(DEPTH, DEPTH);
	assert_int_equal(delivered.others + 2 * DEPTH + 2, fake.recv_cq.taken);
}

/* A slow machine only lowers the count. */
static void waiting_sleeps_between_polls(void **state)
{
	fake.stalled = true;
	attr.timeout_ms = 200;
	assert_int_equal(ibv_drain_sq(&fake.qp, &attr), ETIMEDOUT);
	assert_in_range(fake.polls, 2, 70);
}

static void a_receive_marker_that_needs_a_second_modify_gets_it(void **state)
{
	fake.late_post = LATE_FLUSHED_BY_MODIFY;
	fake_load(2, DEPTH);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(2, DEPTH);
}

static void a_ud_marker_has_an_address_that_nobody_accepts(void **state)
{
	fake.qp.qp_type = IBV_QPT_UD;
	fake.usable_gid = 9;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EADDRNOTAVAIL);
	assert_int_equal(fake.state, IBV_QPS_RTS);
	fake.usable_gid = 2;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	assert_int_equal(fake.last_send.opcode, IBV_WR_SEND);
	assert_non_null(fake.last_send.wr.ud.ah);
	assert_int_equal(fake.last_send.wr.ud.remote_qpn, OUR_QP_NUM);
	assert_int_equal(fake.last_send.wr.ud.remote_qkey, 0x7fffedcb);
}

static void failures_of_the_provider_are_returned(void **state)
{
	fake_load(1, 1);
	fake.modify_result = ENODEV;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ENODEV);
	fake.modify_result = 0;
	fake.poll_fails = true;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EIO);
	fake.poll_fails = false;
	fake.late_post = LATE_REFUSED;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EINVAL);

	/* Nothing was lost on the way, and a QP that is in ERR need not take another modify. */
	fake.late_post = LATE_FLUSHED;
	fake.modify_result = ENODEV;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(1, 1);
}

static void bad_arguments_leave_the_qp_alone(void **state)
{
	assert_int_equal(ibv_drain_qp(NULL, &attr), EINVAL);
	assert_int_equal(ibv_drain_qp(&fake.qp, NULL), EINVAL);
	assert_int_equal(ibv_drain_qp(&fake.qp, &(struct ibv_drain_attr){}), EINVAL);
	attr.flags = 1 << 2;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EINVAL);
	attr.flags = 0;
	attr.comp_mask = 1;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EOPNOTSUPP);
	attr.comp_mask = 0;
	fake.qp.qp_type = IBV_QPT_XRC_RECV;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EOPNOTSUPP);
	assert_int_equal(fake.state, IBV_QPS_RTS);
}

static void markers_first_posts_once_and_never_in_err(void **state)
{
	fake.late_post = LATE_IGNORED;
	attr.flags = IBV_DRAIN_MARKERS_FIRST;
	fake_load(5, 6);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(5, 6);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EALREADY);
	assert_int_equal(fake.sq.markers, 1);
	assert_int_equal(fake.rq.markers, 1);
	assert_int_equal(fake.sq.late_posts + fake.rq.late_posts, 0);
}

static void markers_first_sends_nothing_before_rts(void **state)
{
	fake.late_post = LATE_REFUSED;
	attr.flags = IBV_DRAIN_MARKERS_FIRST;
	fake_set_state(IBV_QPS_INIT);
	fake_load(0, 6);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(0, 6);
}

static void markers_first_keeps_out_of_err_while_a_queue_is_full(void **state)
{
	fake.late_post = LATE_IGNORED;
	attr.flags = IBV_DRAIN_MARKERS_FIRST;
	attr.timeout_ms = 5;
	fake_load(1, DEPTH);
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), ETIMEDOUT);
	assert_int_equal(fake.state, IBV_QPS_RTS);
	assert_int_equal(fake.sq.markers, 0);

	fake_complete(&fake.rq);
	attr.timeout_ms = 0;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(1, DEPTH);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(hands_on_every_completion_but_the_markers),
		FAKE_TEST(one_queue_leaves_the_other_cq_alone),
		FAKE_TEST(a_full_queue_is_retried_however_the_provider_says_it),
		FAKE_TEST(a_queue_without_slots_is_drained),
		FAKE_TEST(reset_stays_and_its_old_completions_are_handed_on),
		FAKE_TEST(an_old_marker_does_not_end_a_new_drain),
		FAKE_TEST(a_cq_that_never_empties_holds_up_nothing),
		FAKE_TEST(waiting_sleeps_between_polls),
		FAKE_TEST(a_receive_marker_that_needs_a_second_modify_gets_it),
		FAKE_TEST(a_ud_marker_has_an_address_that_nobody_accepts),
		FAKE_TEST(failures_of_the_provider_are_returned),
		FAKE_TEST(bad_arguments_leave_the_qp_alone),
		FAKE_TEST(markers_first_posts_once_and_never_in_err),
		FAKE_TEST(markers_first_sends_nothing_before_rts),
		FAKE_TEST(markers_first_keeps_out_of_err_while_a_queue_is_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
