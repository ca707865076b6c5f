// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion events: an armed CQ wakes its sleeper for whatever completes next. */
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <unistd.h>

#define arm(cq) assert_ok(ibv_req_notify_cq(cq, 0))

static struct end *make_watched(void)
{
	return make_unequal_pair(&(struct end_attr){ .channel = make_channel() }, NULL);
}

/* As a program does it: arm, poll, and only then sleep. */
static struct ibv_wc sleep_for_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	for (;;) {
		arm(cq);
		if (poll_cq(cq, 1, &wc))
			return wc;
		expect_cq_event(cq);
	}
}

static void receive_one(struct end *a, uint64_t id)
{
	post_many_recvs(a, id, 1);
	post_many(a->peer, IBV_WR_SEND, id, 1);
	expect_success(a->peer->send_cq, id);
}

TEST(an_event_names_its_cq_and_context, 0)
{
	struct ibv_comp_channel *channel = make_channel();
	struct ibv_cq *cq = own(ibv_create_cq(dut.context, 4, channel, channel, 0));
	struct end *a = make_pair(&(struct end_attr){ .send_cq = cq });

	assert_ptr_equal(cq->cq_context, channel);
	arm(cq);
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	expect_cq_event(cq);
}

TEST(one_arming_gives_one_event_and_none_gives_none, NO_FAULTS)
{
	struct end *a = make_watched();

	receive_one(a, 0);
	expect_success(a->recv_cq, 0);
	assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
	for (int i = 0; i < 100; i++)
		arm(a->recv_cq);
	assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
	receive_one(a, 1);
	receive_one(a, 2);
	expect_cq_event(a->recv_cq);
	assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
}

TEST(arming_again_without_polling_wakes_for_each_new_cqe, NO_FAULTS)
{
	struct end *a = make_watched();

	for (uint64_t id = 0; id < 10; id++) {
		arm(a->recv_cq);
		arm(a->recv_cq);
		assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
		receive_one(a, id);
		expect_cq_event(a->recv_cq);
	}
	expect_successes(a->recv_cq, 0, 10);
}

TEST(an_unread_cqe_raises_at_most_one_event, NO_FAULTS)
{
	struct end *a = make_watched();
	unsigned int events = 0;

	receive_one(a, 0);
	for (int i = 0; i < 5; i++) {
		arm(a->recv_cq);
		events += take_cq_events(a->recv_cq->channel);
	}
	assert_in_range(events, 0, 1);
	expect_success(a->recv_cq, 0);
}

TEST(a_completion_between_poll_and_arm_is_found, 0)
{
	struct end *a = make_watched();

	expect_empty(a->recv_cq);
	receive_one(a, 0);
	assert_int_equal(sleep_for_wc(a->recv_cq).wr_id, 0);
}

/* Passes @count CQEs through the receive CQ, unarmed. */
static void spin_through(struct end *a, uint32_t count)
{
	while (count) {
		uint32_t batch = count < 16 ? count : 16;

		post_many_recvs(a, 0, batch);
		post_many(a->peer, IBV_WR_SEND, 0, batch);
		expect_successes(a->recv_cq, 0, batch);
		expect_successes(a->peer->send_cq, 0, batch);
		count -= batch;
	}
}

/* A CQ's doorbell holds an index modulo eight laps, so a gap of just that many looks like none. */
TEST(arming_survives_any_number_of_laps, MODEL | NO_FAULTS)
{
	static const uint32_t gaps[] = { 0, 1, 255, 256, 510, 511, 512, 1023, 1024, 2047 };
	struct end *a;

	/* This leaves the ring with 64 entries. */
	set_variable("MANA_CQ_SPARE", "8");
	reopen_device();
	a = make_watched();
	set_pace(MANA_SIM_MANUAL_CLOCK);
	FOR_EACH(gap, gaps) {
		spin_through(a, *gap);
		arm(a->recv_cq);
		assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
		spin_through(a, 1);
		assert_int_equal(take_cq_events(a->recv_cq->channel), 1);
	}
}

TEST(sleeping_for_every_completion_never_hangs, 0)
{
	struct end *a = make_watched();

	for (uint64_t id = 0; id < (have(MODEL) ? 1200 : 100); id++) {
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
		assert_int_equal(sleep_for_wc(a->send_cq).wr_id, id);
	}
}

TEST(a_half_consumed_cqe_does_not_stall_the_next, 0)
{
	struct end *a = make_watched();

	/* With three, the second CQE covers two WRs even if the first covered only one. */
	for (uint32_t sends = 2; sends <= 3; sends++) {
		post_many(a, IBV_WR_RDMA_WRITE, 0, sends);
		settle();
		expect_successes(a->send_cq, 0, sends - 1);
		arm(a->send_cq);
		post_many(a, IBV_WR_RDMA_WRITE, sends, 1);
		expect_cq_event(a->send_cq);
		expect_successes(a->send_cq, sends - 1, 2);
		take_cq_events(a->send_cq->channel);
	}
}

TEST(a_signalled_send_wakes_after_an_unsignalled_one_took_the_cqe, 0)
{
	struct end *a = make_watched();

	post_unsignalled(a, IBV_WR_RDMA_WRITE, 0, 0, 100);
	settle();
	arm(a->send_cq);
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	expect_cq_event(a->send_cq);
	assert_int_equal(sleep_for_wc(a->send_cq).wr_id, 1);
}

TEST(arming_again_without_polling_wakes_for_each_new_send, NO_FAULTS)
{
	struct end *a = make_watched();

	for (uint64_t id = 0; id < 5; id++) {
		arm(a->send_cq);
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
		expect_cq_event(a->send_cq);
	}
	expect_successes(a->send_cq, 0, 5);
}

TEST(arming_for_solicited_only_wakes_for_those_and_for_errors, 0)
{
	struct end *a = make_watched();

	post_many_recvs(a, 0, 2);
	assert_ok(ibv_req_notify_cq(a->recv_cq, 1));
	assert_ok(try_post(a->peer, IBV_WR_SEND, 0, 0, SLOT_BYTES, IBV_SEND_SOLICITED));
	expect_cq_event(a->recv_cq);
	expect_success(a->recv_cq, 0);
	assert_ok(ibv_req_notify_cq(a->recv_cq, 1));
	move(a, IBV_QPS_ERR);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 1, 1);
}

struct sleeper {
	struct ibv_cq *cq;
	int epoll_fd; /* -1 to sleep in read(). */
	struct ibv_cq *_Atomic woken_by;
};

static void *run_sleeper(void *argument)
{
	struct sleeper *sleeper = argument;
	struct epoll_event event;
	struct ibv_cq *cq;
	void *context;

	if (sleeper->epoll_fd >= 0 && epoll_wait(sleeper->epoll_fd, &event, 1, -1) != 1)
		return NULL;
	if (ibv_get_cq_event(sleeper->cq->channel, &cq, &context))
		return NULL;
	ibv_ack_cq_events(cq, 1);
	sleeper->woken_by = cq;
	return NULL;
}

static void expect_flush_to_wake(struct ibv_comp_channel *channel, int epoll_fd)
{
	struct end *a = make_unequal_pair(&(struct end_attr){ .channel = channel }, NULL);
	struct sleeper *sleeper = own(calloc(1, sizeof(*sleeper)));
	pthread_t thread;

	*sleeper = (struct sleeper){ .cq = a->recv_cq, .epoll_fd = epoll_fd };
	post_many_recvs(a, 0, 8);
	arm(a->recv_cq);
	assert_ok(pthread_create(&thread, NULL, run_sleeper, sleeper));
	settle();
	assert_null(sleeper->woken_by);
	move(a, IBV_QPS_ERR);
	WAIT_UNTIL(sleeper->woken_by);
	pthread_join(thread, NULL);
	assert_ptr_equal(sleeper->woken_by, a->recv_cq);
	expect_flushes(a->recv_cq, 0, 8);
	expect_empty(a->recv_cq);
	expect_empty(a->send_cq);
}

TEST(a_flush_wakes_a_thread_asleep_in_read, 0)
{
	expect_flush_to_wake(make_channel(), -1);
}

TEST(a_flush_wakes_an_epoll_set_older_than_the_cq, 0)
{
	struct ibv_comp_channel *channel = make_channel();
	struct epoll_event event = { .events = EPOLLIN };
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	assert_ok(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, channel->fd, &event));
	expect_flush_to_wake(channel, epoll_fd);
	close(epoll_fd);
}

TEST(each_post_in_err_wakes_an_armed_cq, 0)
{
	struct end *a = make_watched();

	move(a, IBV_QPS_ERR);
	/* More than any hidden queue holds. */
	for (uint64_t id = 0; id < (have(MODEL) ? 600 : 40); id++) {
		struct ibv_cq *cq = id % 2 ? a->send_cq : a->recv_cq;

		arm(cq);
		if (id % 2)
			post(a, IBV_WR_SEND, id, 0, 1);
		else
			post_recv(a, id, 0, 1);
		expect_cq_event(cq);
		expect_flushes(cq, id, 1);
	}
	assert_int_equal(take_cq_events(a->send_cq->channel), 0);
}

TEST(a_flush_raises_no_event_on_a_cq_that_is_not_armed, 0)
{
	struct end *a = make_watched();

	post_many_recvs(a, 0, 2);
	move(a, IBV_QPS_ERR);
	expect_flushes(a->recv_cq, 0, 2);
	assert_int_equal(take_cq_events(a->recv_cq->channel), 0);
}

TEST(a_send_error_wakes_the_receive_cq_too, 0)
{
	struct end_attr attr = { .recv_cq = make_cq(8, make_channel()), .impatient = true };
	struct end *a = make_unequal_pair(&attr, NULL);

	post_many_recvs(a, 0, 2);
	arm(a->recv_cq);
	post(a, IBV_WR_SEND, 0, 0, 1);
	assert_int_not_equal(next_wc(a->send_cq).status, IBV_WC_SUCCESS);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 0, 2);
}

TEST(a_send_error_that_nobody_polls_wakes_the_receive_cq, KERNEL_6_17)
{
	struct end_attr attr = { .recv_cq = make_cq(8, make_channel()), .impatient = true };
	struct end *a = make_unequal_pair(&attr, NULL);

	post_many_recvs(a, 0, 2);
	arm(a->recv_cq);
	post(a, IBV_WR_RDMA_WRITE, 0, 0, 1);
	post_many(a, IBV_WR_SEND, 1, 2);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 0, 2);
	expect_success(a->send_cq, 0);
	expect_wc(a->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
	expect_flushes(a->send_cq, 2, 1);
}

TEST(qp_fatal_wakes_a_program_that_only_sleeps, MODEL)
{
	struct end *a = make_watched();

	set_faults("no-error-cqes,send-error=0x207");
	arm(a->send_cq);
	post(a, IBV_WR_RDMA_WRITE, 0, 0, 1);
	expect_cq_event(a->send_cq);
	expect_flushes(a->send_cq, 0, 1);
}

TEST(two_cqs_on_one_channel_each_get_their_own_event, 0)
{
	struct end *a = make_watched();
	struct ibv_cq *woken[2];
	void *context;

	post(a, IBV_WR_SEND, 0, 0, 1);
	post_recv(a, 0, 0, 1);
	arm(a->send_cq);
	arm(a->recv_cq);
	move(a, IBV_QPS_ERR);
	FOR_EACH(cq, woken) {
		WAIT_UNTIL(readable(a->send_cq->channel->fd));
		assert_ok(ibv_get_cq_event(a->send_cq->channel, cq, &context));
		ibv_ack_cq_events(*cq, 1);
		expect_flushes(*cq, 0, 1);
	}
	assert_ptr_not_equal(woken[0], woken[1]);
}

TEST(a_wake_up_that_fails_is_reported_once_and_tried_until_it_works, MODEL | NO_FAULTS)
{
	static const char *const faults[] = { "refuse=create-cq", "refuse=create-qp",
					      "refuse=modify-qp" };

	catch_notices();
	FOR_EACH(fault, faults) {
		struct end *a = make_watched();
		uint64_t refusals;

		move(a, IBV_QPS_ERR);
		set_faults("%s", *fault);
		refusals = counted("faults_injected");
		arm(a->recv_cq);
		post_many_recvs(a, 0, 2);
		WAIT_UNTIL(notices_with("cannot wake") && counted("faults_injected") > refusals);
		expect_flushes(a->recv_cq, 0, 1);
		assert_false(readable(a->recv_cq->channel->fd));
		set_faults("%s", "");
		expect_cq_event(a->recv_cq);
		expect_flushes(a->recv_cq, 1, 1);
	}
	assert_int_equal(notices_with("cannot wake"), 1);
}

TEST(a_sleeper_is_woken_once_there_is_lockable_memory_again, MODEL | NO_FAULTS)
{
	struct end *a = make_watched();

	catch_notices();
	post_many_recvs(a, 0, 1);
	arm(a->recv_cq);
	mana_sim_set_memlock(0);
	move(a, IBV_QPS_ERR);
	WAIT_UNTIL(notices_with("cannot wake"));
	mana_sim_restore_memlock();
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 0, 1);
}

TEST(a_cq_that_is_still_owed_its_event_can_be_destroyed, MODEL | NO_FAULTS)
{
	struct end *a = make_watched(), *other = make_watched();
	struct end *const ends[] = { a, other };

	catch_notices();
	set_faults("refuse=create-qp");
	FOR_EACH(end, ends) {
		post_many_recvs(*end, 0, 1);
		arm((*end)->recv_cq);
		move(*end, IBV_QPS_ERR);
	}
	destroy(a->qp);
	destroy(a->recv_cq);
	set_faults("%s", "");
	expect_cq_event(other->recv_cq);
	expect_flushes(other->recv_cq, 0, 1);
}

TEST(a_flush_wakes_whatever_the_firmware_asks_of_a_connection, MODEL | NO_FAULTS)
{
	static const char *const faults[] = { "no-zero-read-depth",
					      "no-zero-read-depth,no-self-connect" };

	FOR_EACH(fault, faults) {
		set_faults("%s", *fault);
		expect_flush_to_wake(make_channel(), -1);
	}
}
