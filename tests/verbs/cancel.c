// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* pthread_cancel() of a thread that is in a verb. */
#include "tests/support/support.h"
#include "tests/verbs/forked.h"

#include <pthread.h>

static struct end *end;
static struct ibv_context *context;

struct call {
	int (*verb)(void);
	int result;
	int cancel_state; /* When the verb had returned. */
};

static void *call_with_cancel_pending(void *arg)
{
	struct call *call = arg;

	pthread_cancel(pthread_self());
	call->result = call->verb();
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
	return NULL;
}

/* The verb must not act on the cancellation, and must leave the thread free to do so later. */
static int call_while_cancelled(int (*verb)(void))
{
	struct call call = { .verb = verb };
	pthread_t thread;
	void *outcome;

	assert_ok(pthread_create(&thread, NULL, call_with_cancel_pending, &call));
	assert_ok(pthread_join(thread, &outcome));
	assert_ptr_not_equal(outcome, PTHREAD_CANCELED);
	assert_int_equal(call.cancel_state, PTHREAD_CANCEL_ENABLE);
	return call.result;
}

static int move_to_err(void)
{
	return try_move(end, IBV_QPS_ERR);
}

static int move_to_reset(void)
{
	return try_move(end, IBV_QPS_RESET);
}

static int destroy_qp(void)
{
	return ibv_destroy_qp(end->qp);
}

TEST(control_verbs_finish_in_a_cancelled_thread, 0)
{
	/* On an SRQ, the move to ERR raises an event, which the destroy has to take back. */
	end = make_unequal_pair(&(struct end_attr){ .srq = make_srq(4, 1) }, NULL);
	assert_ok(call_while_cancelled(move_to_err));
	assert_int_equal(state_of(end), IBV_QPS_ERR);
	assert_ok(call_while_cancelled(move_to_reset));
	assert_int_equal(state_of(end), IBV_QPS_RESET);
	disown(end->qp);
	assert_ok(call_while_cancelled(destroy_qp));
	expect_no_async_event();
}

static int make_and_destroy_ud_qp(void)
{
	struct ibv_qp_init_attr init = { .send_cq = end->send_cq,
					 .recv_cq = end->recv_cq,
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = dut.port };
	struct ibv_qp *qp = ibv_create_qp(dut.pd, &init);
	int err;

	if (!qp)
		return errno;
	err = ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	return err ? err : ibv_destroy_qp(qp);
}

TEST(a_ud_qp_comes_and_goes_in_a_cancelled_thread, 0)
{
	end = make_end(NULL);
	assert_ok(call_while_cancelled(make_and_destroy_ud_qp));
}

static int poll_once(void)
{
	struct ibv_wc wc;

	return poll_cq(end->recv_cq, 1, &wc);
}

TEST(a_poll_that_raises_an_event_finishes_in_a_cancelled_thread, MODEL | KERNEL_7_3)
{
	struct send send;

	end = make_pair(NULL);
	set_pace(MANA_SIM_MANUAL_CLOCK);
	build_send(&send, end->peer, IBV_WR_RDMA_WRITE, 1, 0, 8)->wr.rdma.rkey ^= 0x100;
	assert_ok(submit(end->peer, &send.wr));
	expect_wc(end->peer->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	assert_int_equal(call_while_cancelled(poll_once), 0);
	expect_async_event(IBV_EVENT_QP_ACCESS_ERR, end->qp);
}

static int close_context(void)
{
	return ibv_close_device(context);
}

TEST(closing_a_device_finishes_in_a_cancelled_thread, 0)
{
	context = open_context();
	require(context);
	assert_ok(call_while_cancelled(close_context));
}

static void *destroy_cq_with_cancel_pending(void *cq)
{
	pthread_cancel(pthread_self());
	ibv_destroy_cq(cq);
	return NULL;
}

static void cancel_a_destroy_that_waits(void)
{
	struct ibv_cq *cq;
	pthread_t thread;
	void *outcome, *cq_context;

	dut.context = open_context();
	require(dut.context);
	dut.pd = make_pd();
	end = make_pair(&(struct end_attr){ .channel = make_channel() });
	assert_ok(ibv_req_notify_cq(end->send_cq, 0));
	post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
	assert_ok(ibv_get_cq_event(end->send_cq->channel, &cq, &cq_context));
	destroy(end->qp);

	assert_ok(pthread_create(&thread, NULL, destroy_cq_with_cancel_pending, cq));
	assert_ok(pthread_join(thread, &outcome));
	assert_ptr_equal(outcome, PTHREAD_CANCELED);
	assert_ok(pthread_mutex_trylock(&cq->mutex));
}

/* In a child, because what is left of the CQ can never be freed. */
TEST(a_destroy_that_waits_for_an_acknowledgement_can_be_cancelled, 0)
{
	run_forked(cancel_a_destroy_that_waits);
}
