// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The model's side of an Azure VM, as a program sees it. It runs under --profile=azure. */
#include "tests/support/support.h"

TEST(other_faults_leave_the_profile_in_force, MODEL)
{
	struct end *a;

	set_faults("reuse-ids");
	assert_refused(ibv_alloc_mw(dut.pd, IBV_MW_TYPE_2), EOPNOTSUPP);
	a = make_pair(NULL);
	expect_usable(a);
	assert_true(counted("legacy_wqes") > 0);
	assert_int_equal(counted("extended_wqes"), 0);
}

TEST(a_broken_network_spares_a_wake_up_between_two_qps, MODEL)
{
	struct end *a = make_pair(&(struct end_attr){ .channel = make_channel() });

	set_faults("no-self-connect,dead-peer,loss=100%%,send-error=0x162");
	post_recv(a, 1, 0, 8);
	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	move(a, IBV_QPS_ERR);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 1, 1);
	expect_carried(1, 0);
	assert_int_equal(counted("faults_injected"), 0);
}

TEST(it_does_not_spare_an_empty_write_that_has_a_key, MODEL | KERNEL_6_17)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });

	set_faults("dead-peer");
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 0);
	expect_wc(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
}

TEST(a_removed_device_returns_when_its_time_has_come, MODEL)
{
	struct ibv_context *context;

	stop_the_clock();
	set_faults("remove=1s,restore=2s");
	mana_sim_advance(1000 * NS_PER_MS);
	assert_refused(ibv_alloc_pd(dut.context), EIO);
	mana_sim_advance(1999 * NS_PER_MS);
	assert_null(open_context());

	mana_sim_advance(NS_PER_MS);
	context = open_context();
	require(context);
	assert_int_not_equal(ibv_get_device_index(context->device),
			     ibv_get_device_index(dut.context->device));
	assert_ok(ibv_close_device(context));
	assert_refused(ibv_alloc_pd(dut.context), EIO);
	reopen_device();
	expect_usable(make_pair(NULL));
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
