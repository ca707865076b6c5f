// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a forked child can and cannot do with its parent's context. */
#include "tests/support/support.h"
#include "tests/verbs/forked.h"
#include "tests/verbs/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

static struct end *end;
static struct ibv_srq *srq;

static void expect_changes_refused(void)
{
	struct ibv_srq_attr srq_attr = { .srq_limit = 1 };
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(try_move(end, IBV_QPS_ERR), EIO);
	assert_int_equal(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init), EIO);
	assert_int_equal(ibv_modify_srq(srq, &srq_attr, IBV_SRQ_LIMIT), EIO);
	assert_int_equal(ibv_query_srq(srq, &srq_attr), EIO);
	assert_int_equal(ibv_resize_cq(end->send_cq, 100), EIO);
	assert_int_equal(ibv_rereg_mr(end->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
			 IBV_REREG_MR_ERR_CMD);
}

static void expect_creation_refused(void)
{
	struct ibv_qp_init_attr qp_attr = { .send_cq = end->send_cq,
					    .recv_cq = end->recv_cq,
					    .qp_type = IBV_QPT_RC };
	struct ibv_srq_init_attr srq_attr = { .attr = { 1, 1, 0 } };

	assert_refused(ibv_alloc_pd(dut.context), EIO);
	assert_refused(ibv_reg_mr(dut.pd, &qp_attr, sizeof(qp_attr), 0), EIO);
	assert_refused(ibv_create_cq(dut.context, 1, NULL, NULL, 0), EIO);
	assert_refused(ibv_create_qp(dut.pd, &qp_attr), EIO);
	assert_refused(ibv_create_srq(dut.pd, &srq_attr), EIO);
}

static void expect_datapath_refused(void)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND }, *bad_send = NULL;
	struct ibv_recv_wr recv = { 0 }, *bad_recv = NULL;
	struct ibv_wc wc;

	assert_int_equal(ibv_post_send(end->qp, &send, &bad_send), EIO);
	assert_ptr_equal(bad_send, &send);
	assert_int_equal(ibv_post_recv(end->qp, &recv, &bad_recv), EIO);
	assert_ptr_equal(bad_recv, &recv);
	assert_int_equal(ibv_post_srq_recv(srq, &recv, &bad_recv), EIO);
	assert_int_equal(ibv_req_notify_cq(end->send_cq, 0), EIO);
	assert_int_equal(ibv_poll_cq(end->send_cq, 1, &wc), -EIO);
}

static void expect_destruction_refused(void)
{
	assert_int_equal(ibv_destroy_qp(end->qp), EIO);
	assert_int_equal(ibv_destroy_srq(srq), EIO);
	assert_int_equal(ibv_destroy_cq(end->send_cq), EIO);
	assert_int_equal(ibv_dereg_mr(end->mr), EIO);
	assert_int_equal(ibv_dealloc_pd(dut.pd), EIO);
}

static void fail_the_test(void)
{
	stop("the child sent a command on its parent's descriptor");
}

static void try_everything(void)
{
	struct ibv_device_attr attr;

	ledger_before_commands(fail_the_test);
	expect_changes_refused();
	expect_creation_refused();
	expect_datapath_refused();
	expect_destruction_refused();
	assert_ok(ibv_query_device(dut.context, &attr));
	assert_ok(ibv_close_device(dut.context));
}

TEST(a_child_gets_errors_and_its_parent_is_unharmed, 0)
{
	end = make_pair(NULL);
	srq = make_srq(4, 1);
	run_forked(try_everything);
	expect_usable(end);
	expect_no_async_event();
}

static atomic_bool in_command, child_has_ended;

static void stay_in_command(void)
{
	ledger_before_commands(NULL);
	in_command = true;
	while (!child_has_ended)
		settle();
}

static void *move_to_init(void *other)
{
	try_move(other, IBV_QPS_INIT);
	return NULL;
}

TEST(a_child_does_not_wait_for_a_lock_that_was_held_at_the_fork, 0)
{
	struct end *other = make_end(NULL);
	pthread_t thread;

	end = make_pair(NULL);
	srq = make_srq(4, 1);
	ledger_before_commands(stay_in_command);
	assert_ok(pthread_create(&thread, NULL, move_to_init, other));
	WAIT_UNTIL(in_command);
	run_forked(try_everything);
	child_has_ended = true;
	pthread_join(thread, NULL);
	assert_int_equal(state_of(other), IBV_QPS_INIT);
}

static void use_a_new_context(void)
{
	dut.context = open_context();
	require(dut.context);
	dut.pd = make_pd();
	expect_usable(make_pair(NULL));
}

TEST(a_child_can_open_the_device_itself, 0)
{
	end = make_pair(NULL);
	run_forked(use_a_new_context);
	expect_usable(end);
}
