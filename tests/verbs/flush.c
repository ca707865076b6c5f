// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP in ERR gives back every WR once and in order, but only when DMA has stopped. */
#include "tests/support/support.h"

/* Its sends find no receive, so they stay outstanding. */
static struct end *make_stuck(const struct end_attr *attr)
{
	struct end *a = make_pair(attr);

	post_many_recvs(a, 10, 3);
	post(a, IBV_WR_SEND, 0, 0, 100);
	post_unsignalled(a, IBV_WR_RDMA_READ, 1, 0, 100);
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 2, 0, 100);
	return a;
}

static void expect_stuck_flushed(struct end *a)
{
	assert_int_equal(expect_flushes(a->recv_cq, 10, 3).qp_num, a->qp->qp_num);
	assert_int_equal(expect_flushes(a->send_cq, 0, 3).qp_num, a->qp->qp_num);
	expect_empty(a->recv_cq);
	expect_empty(a->send_cq);
}

TEST(a_move_to_err_flushes_both_queues, 0)
{
	struct end *a = make_stuck(NULL);

	move(a, IBV_QPS_ERR);
	move(a, IBV_QPS_ERR);
	expect_stuck_flushed(a);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	move(a, IBV_QPS_ERR);
	expect_empty(a->send_cq);
}

TEST(an_adapter_that_answers_err_with_a_cqe_changes_nothing, MODEL)
{
	struct end *a = make_stuck(NULL);

	set_faults("cqe-on-err");
	move(a, IBV_QPS_ERR);
	expect_stuck_flushed(a);
}

TEST(receives_flush_from_init_and_rtr, 0)
{
	for (enum ibv_qp_state from = IBV_QPS_INIT; from <= IBV_QPS_RTR; from++) {
		struct end *a = make_end(NULL);

		bring_up(a, from);
		post_many_recvs(a, 0, 2);
		move(a, IBV_QPS_ERR);
		post(a, IBV_WR_SEND, 5, 0, 3000);
		expect_flushes(a->recv_cq, 0, 2);
		expect_flushes(a->send_cq, 5, 1);
	}
}

TEST(markers_posted_in_err_flush_after_all_earlier_wrs, 0)
{
	struct end *a = make_stuck(NULL);

	move(a, IBV_QPS_ERR);
	post(a, IBV_WR_RDMA_WRITE, 3, 0, 0);
	post_recv(a, 13, 0, 0);
	expect_flushes(a->send_cq, 0, 4);
	expect_flushes(a->recv_cq, 10, 4);
}

TEST(late_posts_to_a_failed_qp_are_each_flushed_once, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });

	post(a, IBV_WR_SEND, 0, 0, 100);
	assert_int_not_equal(next_wc(a->send_cq).status, IBV_WC_SUCCESS);
	for (uint64_t id = 1; id < 200; id++) {
		post_unsignalled(a, id % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, id, 0, 100);
		post_recv(a, id, 0, 100);
		expect_flushes(a->send_cq, id, 1);
		expect_flushes(a->recv_cq, id, 1);
	}
	expect_empty(a->send_cq);
	expect_empty(a->recv_cq);
	expect_untouched(a->peer, 0, 100);
}

TEST(a_queue_in_err_is_full_until_it_is_polled, 0)
{
	struct end *a = make_pair(NULL);

	move(a, IBV_QPS_ERR);
	post_many(a, IBV_WR_SEND, 0, a->cap.max_send_wr);
	post_many_recvs(a, 0, a->cap.max_recv_wr);
	assert_int_equal(try_post(a, IBV_WR_SEND, 99, 0, 1, 0), ENOMEM);
	assert_int_equal(try_post_recv(a, 99, 0, 1), ENOMEM);
	expect_flushes(a->send_cq, 0, 1);
	post_many(a, IBV_WR_SEND, a->cap.max_send_wr, 1);
	expect_flushes(a->send_cq, 1, a->cap.max_send_wr);
	expect_flushes(a->recv_cq, 0, a->cap.max_recv_wr);
}

TEST(flushes_need_no_room_in_the_cq, 0)
{
	struct ibv_cq *cq = make_cq(1, NULL);
	struct end *a = make_end(&(struct end_attr){ .recv_wr = 500, .recv_cq = cq });

	move(a, IBV_QPS_INIT);
	post_many_recvs(a, 0, 500);
	move(a, IBV_QPS_ERR);
	expect_flushes(cq, 0, 500);
}

TEST(completions_that_were_waiting_come_before_the_flush, 0)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	post_many_recvs(b, 0, 5);
	post_many(a, IBV_WR_SEND, 0, 3);
	expect_successes(a->send_cq, 0, 3);
	/* The ACK may be ahead of the receive's CQE, but the next ACK is not. */
	post(a, IBV_WR_RDMA_READ, 3, 1000, 1);
	expect_success(a->send_cq, 3);
	move(b, IBV_QPS_ERR);
	expect_successes(b->recv_cq, 0, 3);
	expect_flushes(b->recv_cq, 3, 2);
	expect_copied(a, b, 0, 3 * SLOT_BYTES);
}

TEST(cqes_written_as_the_qp_stops_come_before_the_flush, MODEL)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	set_faults("hold-cqes");
	post_many_recvs(b, 0, 3);
	post_many(a, IBV_WR_SEND, 0, 2);
	expect_carried(2, 2 * SLOT_BYTES);
	expect_empty(b->recv_cq);
	move(b, IBV_QPS_ERR);
	expect_successes(b->recv_cq, 0, 2);
	expect_flushes(b->recv_cq, 2, 1);
}

TEST(nothing_is_flushed_while_the_adapter_may_still_write, MODEL)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	post_recv(b, 1, 0, 100);
	set_faults("refuse=modify-qp");
	assert_int_not_equal(try_move(b, IBV_QPS_ERR), 0);
	expect_empty(b->recv_cq);
	post(a, IBV_WR_SEND, 1, 0, 100);
	expect_success(b->recv_cq, 1);
	expect_copied(a, b, 0, 100);
}

TEST(an_error_cqe_flushes_even_if_the_kernel_then_refuses_err, MODEL | KERNEL_6_17)
{
	struct end *a = make_pair(NULL);

	set_faults("refuse=modify-qp,send-error=0x207");
	post_many_recvs(a, 0, 2);
	post_many(a, IBV_WR_RDMA_WRITE, 0, 2);
	expect_wc(a->send_cq, 0, IBV_WC_LOC_PROT_ERR);
	expect_flushes(a->send_cq, 1, 1);
	expect_flushes(a->recv_cq, 0, 2);
}

TEST(a_flushed_buffer_is_never_written, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true }), *b = a->peer;

	if (have(MODEL))
		set_pace(MANA_SIM_MANUAL_CLOCK);
	post_recv(b, 1, 0, 100);
	move(b, IBV_QPS_ERR);
	expect_flushes(b->recv_cq, 1, 1);
	post(a, IBV_WR_SEND, 1, 0, 100);
	assert_int_not_equal(next_wc(a->send_cq).status, IBV_WC_SUCCESS);
	expect_untouched(b, 0, 100);
}

TEST(a_flush_leaves_the_other_qps_of_a_cq_alone, 0)
{
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end_attr attr = { .recv_cq = cq };
	struct end *failed = make_unequal_pair(&attr, NULL), *live = make_unequal_pair(NULL, &attr);

	post_many_recvs(failed, 0, 4);
	move(failed, IBV_QPS_ERR);
	expect_flushes(cq, 0, 4);
	expect_usable(live);
}

TEST(uc_flushes_too, KERNEL_7_3)
{
	struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });

	post_many_recvs(a, 0, 3);
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 0, 0, 100);
	move(a, IBV_QPS_ERR);
	post(a, IBV_WR_SEND, 1, 0, 100);
	expect_flushes(a->send_cq, 0, 2);
	expect_flushes(a->recv_cq, 0, 3);
}

TEST(after_a_removal_reading_async_events_gives_eio, MODEL)
{
	struct end *a = make_end(&(struct end_attr){ .srq = make_srq(1, 1) });
	struct ibv_async_event event;

	mana_sim_remove_device();
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, a->qp);
	expect_async_event(IBV_EVENT_DEVICE_FATAL, NULL);
	for (int i = 0; i < 2; i++) {
		errno = 0;
		assert_int_equal(ibv_get_async_event(dut.context, &event), -1);
		assert_int_equal(errno, EIO);
	}
}

TEST(removal_flushes_wakes_and_lets_everything_be_destroyed, MODEL)
{
	struct end *a = make_stuck(&(struct end_attr){ .channel = make_channel() });
	struct end *idle = make_pair(&(struct end_attr){ .inline_bytes = 64 });

	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	mana_sim_remove_device();
	WAIT_UNTIL(readable(a->recv_cq->channel->fd));
	expect_stuck_flushed(a);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	post(idle, IBV_WR_SEND, 1, 0, 100);
	expect_flushes(idle->send_cq, 1, 1);
	expect_async_event(IBV_EVENT_DEVICE_FATAL, NULL);
	assert_refused(ibv_alloc_pd(dut.context), EIO);
}
