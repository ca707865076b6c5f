// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A drain on the verbs double, when the kernel fails commands but the provider knows no more. */
#include "double.h"

static void a_drain_waits_until_the_provider_notices(void **state)
{
	fake_load(3, 4);
	fake.modify_result = EIO;
	fake.queries_until_err = 10;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), 0);
	expect_delivered(3, 4);
}

static void a_handle_looks_again_without_being_fed(void **state)
{
	struct ibv_drain *drain;

	fake.sq.depth = 0;
	fake.modify_result = EIO;
	fake.queries_until_err = 10;
	drain = ibv_drain_begin(&fake.qp, IBV_DRAIN_SQ, NULL);
	assert_non_null(drain);
	assert_int_equal(ibv_drain_status(drain), EINPROGRESS);
	assert_int_equal(ibv_drain_wait(drain, -1), 0);
	assert_int_equal(fake.state, IBV_QPS_ERR);
	ibv_drain_end(drain);
}

static void a_provider_that_cannot_be_asked_is_not_waited_for(void **state)
{
	fake.modify_result = EIO;
	fake.cannot_query = true;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EIO);
	assert_int_equal(fake.polls, 0);
}

static void a_qp_that_never_fails_gives_eio_and_gets_no_marker(void **state)
{
	fake.modify_result = EIO;
	attr.timeout_ms = 20;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EIO);
	attr.timeout_ms = -1;
	assert_int_equal(ibv_drain_qp(&fake.qp, &attr), EIO);
	assert_int_equal(fake.sq.markers + fake.rq.markers, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FAKE_TEST(a_drain_waits_until_the_provider_notices),
		FAKE_TEST(a_handle_looks_again_without_being_fed),
		FAKE_TEST(a_provider_that_cannot_be_asked_is_not_waited_for),
		FAKE_TEST(a_qp_that_never_fails_gives_eio_and_gets_no_marker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
