// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What became of a QP while the program did not poll: sends that succeeded, and errors. */
#include "tests/support/support.h"

#define SENDS 64

/* The peer has receives for only the first @delivered sends, of which every @nth is signalled. */
static struct end *send_unpolled(struct end_attr attr, uint32_t delivered, uint32_t nth)
{
	uint64_t carried = counted("messages");
	struct end *a;

	attr.send_wr = SENDS;
	a = make_unequal_pair(&attr, &(struct end_attr){ .recv_wr = SENDS });
	post_many_recvs(a->peer, 0, delivered);
	for (uint64_t id = 0; id < SENDS; id++)
		assert_ok(try_post(a, IBV_WR_SEND, id, slot_of(a, id), SLOT_BYTES,
				   id % nth ? 0 : IBV_SEND_SIGNALED));
	expect_successes(a->peer->recv_cq, 0, delivered);
	expect_copied(a, a->peer, 0, delivered * SLOT_BYTES);
	/* A message counts once its ACK has come back. */
	WAIT_UNTIL(counted("messages") == carried + delivered);
	return a;
}

TEST(sends_acknowledged_before_a_move_to_err_succeed_and_the_rest_flush, MODEL)
{
	static const uint32_t counts[] = { SENDS, SENDS - 1, 37, 2, 1, 0 };

	FOR_EACH(delivered, counts) {
		struct end *a = send_unpolled((struct end_attr){}, *delivered, 1);

		move(a, IBV_QPS_ERR);
		expect_successes(a->send_cq, 0, *delivered);
		expect_flushes(a->send_cq, *delivered, SENDS - *delivered);
		expect_empty(a->send_cq);
	}
}

TEST(unsignalled_sends_that_were_acknowledged_are_not_flushed, MODEL)
{
	struct end *a = send_unpolled((struct end_attr){}, SENDS, 10);

	move(a, IBV_QPS_ERR);
	for (uint64_t id = 0; id < SENDS; id += 10)
		expect_success(a->send_cq, id);
	expect_empty(a->send_cq);
}

TEST(acknowledged_sends_succeed_on_a_shared_cq_without_a_lock, MODEL)
{
	struct end_attr attr = { .pd = make_thread_domain() };
	struct end *ends[3];

	attr.send_cq = make_cq_in(attr.pd, 3 * SENDS, NULL, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	attr.recv_cq = attr.send_cq;
	FOR_EACH(end, ends)
		*end = send_unpolled(attr, SENDS, 1);
	FOR_EACH(end, ends)
		move(*end, IBV_QPS_ERR);
	for (int i = 0; i < 3 * SENDS; i++)
		assert_int_equal(next_wc(attr.send_cq).status, IBV_WC_SUCCESS);
	expect_empty(attr.send_cq);
}

TEST(reads_and_writes_done_before_a_move_to_err_succeed, MODEL)
{
	struct end *a = make_pair(NULL);

	for (uint64_t id = 0; id < 16; id++)
		post(a, id % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, id, id * 1000, 1000);
	expect_carried(16, 16 * 1000);
	expect_successes(a->send_cq, 0, 1);
	move(a, IBV_QPS_ERR);
	expect_successes(a->send_cq, 1, 15);
	expect_copied(a, a->peer, 14 * 1000, 1000);
	expect_copied(a->peer, a, 15 * 1000, 1000);
}

/* Returns the target, whose CQs nobody has polled. */
static struct end *access_with_bad_rkey(const struct end_attr *target, enum ibv_wr_opcode opcode)
{
	struct end *a = make_unequal_pair(NULL, target);
	struct send send;

	build_send(&send, a, opcode, 1, 0, 100)->wr.rdma.rkey ^= 0x5500;
	assert_ok(submit(a, &send.wr));
	expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	return a->peer;
}

TEST(the_target_of_a_bad_rkey_gets_one_event_without_polling, MODEL | KERNEL_6_17)
{
	stop_the_clock();
	for (int variant = 0; variant < 8; variant++) {
		bool one_cq = variant & 1, on_srq = variant & 2, reads = variant & 4;
		struct end_attr attr = { .srq = on_srq ? make_srq(4, 1) : NULL };
		struct end *b;

		if (one_cq)
			attr.send_cq = attr.recv_cq = make_cq(64, NULL);
		b = access_with_bad_rkey(&attr, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
		mana_sim_advance(300 * NS_PER_MS);
		require(readable(dut.context->async_fd));
		expect_async_event(IBV_EVENT_QP_ACCESS_ERR, b->qp);
		if (on_srq)
			expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
		expect_empty(b->recv_cq);
		expect_no_async_event();
		expect_untouched(b, 0, 100);
	}
}

TEST(a_query_shows_at_once_that_a_qp_on_an_srq_has_failed, MODEL | KERNEL_6_17 | NO_FAULTS)
{
	struct end *b;

	stop_the_clock();
	b = access_with_bad_rkey(&(struct end_attr){ .srq = make_srq(4, 1) }, IBV_WR_RDMA_WRITE);
	assert_int_equal(state_of(b), IBV_QPS_ERR);
	expect_async_event(IBV_EVENT_QP_ACCESS_ERR, b->qp);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
}

/* Makes the kernel report a QP_FATAL. Returns whether @target's event was among those read. */
static bool raise_another_event(struct end *noisy, const struct end *target)
{
	struct ibv_async_event event;
	bool found = false;

	set_faults("no-error-cqes,send-error=0x207");
	post(noisy, IBV_WR_RDMA_WRITE, 0, 0, 1);
	do {
		event = next_async_event();
		ibv_ack_async_event(&event);
		found |= event.element.qp == target->qp &&
			 event.event_type == IBV_EVENT_QP_ACCESS_ERR;
	} while (event.element.qp != noisy->qp);
	reconnect(noisy);
	return found;
}

TEST(a_stream_of_other_events_does_not_hold_that_event_back, MODEL | KERNEL_6_17 | NO_FAULTS)
{
	struct end *noisy = make_pair(NULL);
	struct end *b = access_with_bad_rkey(NULL, IBV_WR_RDMA_WRITE);

	WAIT_UNTIL(raise_another_event(noisy, b));
}

/* The poll in the middle arms the PSN of the signalled WR, which is stuck. */
TEST(acknowledged_sends_succeed_though_the_armed_wr_is_stuck, MODEL | NO_FAULTS)
{
	struct end *a = make_pair(NULL);

	post_many_recvs(a->peer, 0, 1);
	for (uint64_t id = 0; id <= 10; id++)
		assert_ok(try_post(a, IBV_WR_SEND, id, slot_of(a, id), SLOT_BYTES,
				   id == 10 ? IBV_SEND_SIGNALED : 0));
	expect_carried(1, SLOT_BYTES);
	expect_empty(a->send_cq);
	post_many_recvs(a->peer, 1, 8);
	expect_carried(9, 9 * SLOT_BYTES);
	expect_copied(a, a->peer, 0, 9 * SLOT_BYTES);
	move(a, IBV_QPS_ERR);
	expect_flushes(a->send_cq, 9, 2);
	expect_empty(a->send_cq);
}
