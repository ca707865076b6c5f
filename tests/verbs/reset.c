// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RESET and destroy leave nothing behind that could complete a later WR. */
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>

/* Leaves a send's CQE at @a and a receive's at its peer, unpolled. */
static void leave_cqes(struct end *a)
{
	uint64_t before = have(MODEL) ? counted("cqes") : 0;

	post_recv(a->peer, 77, 0, 100);
	post(a, IBV_WR_SEND, 77, 0, 100);
	if (have(MODEL))
		WAIT_UNTIL(counted("cqes") >= before + 2);
	else
		settle();
}

/* The new WRs have the old ones' PSN and places in the rings, but cannot finish. */
static void expect_no_stale_completion(struct end *a)
{
	bool reliable = a->attr.type == IBV_QPT_RC;

	if (reliable)
		post(a, IBV_WR_SEND, 1, 200, 100);
	else
		post_unsignalled(a, IBV_WR_RDMA_WRITE, 99, 1000, 100);
	expect_empty(a->send_cq);
	post_recv(a->peer, 1, 200, 100);
	if (!reliable) {
		expect_empty(a->peer->recv_cq);
		post(a, IBV_WR_SEND, 1, 200, 100);
	}
	expect_success(a->peer->recv_cq, 1);
	expect_copied(a, a->peer, 200, 100);
	expect_success(a->send_cq, 1);
	expect_empty(a->send_cq);
	expect_empty(a->peer->recv_cq);
}

static void reset_over_cqes(enum ibv_qp_type type)
{
	struct end *a = make_pair(&(struct end_attr){ .type = type });

	leave_cqes(a);
	reconnect(a);
	expect_no_stale_completion(a);
}

TEST(old_cqes_complete_nothing_after_reset, 0)
{
	reset_over_cqes(IBV_QPT_RC);
}

TEST(old_uc_cqes_complete_nothing_after_reset, KERNEL_7_3)
{
	reset_over_cqes(IBV_QPT_UC);
}

TEST(cqes_written_during_reset_complete_nothing, MODEL)
{
	struct end *a = make_pair(NULL);

	set_faults("hold-cqes");
	post_recv(a->peer, 77, 0, 100);
	post(a, IBV_WR_SEND, 77, 0, 100);
	expect_carried(1, 100);
	reconnect(a);
	set_faults("none");
	expect_no_stale_completion(a);
}

TEST(old_cqes_complete_nothing_on_a_qp_with_the_same_number, MODEL)
{
	struct end_attr attr = { .send_cq = make_cq(8, NULL), .recv_cq = make_cq(8, NULL) };
	struct end *old, *new;
	uint32_t number;

	set_faults("reuse-ids");
	old = make_pair(&attr);
	number = old->qp->qp_num;
	leave_cqes(old);
	destroy(old->qp);
	destroy(old->peer->qp);
	new = make_pair(&attr);
	assert_int_equal(new->qp->qp_num, number);
	expect_no_stale_completion(new);
}

TEST(the_cqes_of_other_qps_are_kept, 0)
{
	struct end_attr attr = { .send_cq = make_cq(16, NULL), .recv_cq = make_cq(16, NULL) };
	struct end *reset = make_pair(&attr), *kept = make_pair(&attr), *gone = make_pair(&attr);

	leave_cqes(reset);
	leave_cqes(kept);
	leave_cqes(gone);
	reconnect(reset);
	destroy(gone->qp);
	destroy(gone->peer->qp);
	assert_int_equal(expect_success(attr.send_cq, 77).qp_num, kept->qp->qp_num);
	assert_int_equal(expect_success(attr.recv_cq, 77).qp_num, kept->peer->qp->qp_num);
	expect_empty(attr.send_cq);
	expect_empty(attr.recv_cq);
}

/* Leaves completions that only software knows of: the rest of a CQE, or of a flush. */
static struct end *make_half_polled(bool flushing)
{
	struct end *a = make_pair(NULL);

	if (flushing)
		move(a, IBV_QPS_ERR);
	post_many_recvs(a, 0, 4);
	post_many(a, IBV_WR_RDMA_WRITE, 0, 4);
	settle();
	expect_at(HERE, a->send_cq, 0, 2, flushing ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
	return a;
}

TEST(reset_ends_a_flush_or_a_half_consumed_cqe, 0)
{
	for (int flushing = 0; flushing < 2; flushing++) {
		struct end *a = make_half_polled(flushing);

		reconnect(a);
		expect_empty(a->recv_cq);
		expect_no_stale_completion(a);
		expect_usable(a->peer);
	}
}

TEST(destroy_ends_a_flush_or_a_half_consumed_cqe, 0)
{
	for (int flushing = 0; flushing < 2; flushing++) {
		struct end *a = make_half_polled(flushing);

		destroy(a->qp);
		expect_empty(a->send_cq);
		expect_empty(a->recv_cq);
	}
}

TEST(an_unseen_error_does_not_fail_the_next_connection, MODEL)
{
	static const char *const ways[] = { "none", "fatal-after-cqe", "no-error-cqes" };

	set_pace(MANA_SIM_MANUAL_CLOCK);
	FOR_EACH(way, ways) {
		struct end *a = make_pair(NULL);

		for (int round = 0; round < 10; round++) {
			set_faults("send-error=0x207,%s", *way);
			post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
			settle();
			reconnect(a);
			expect_no_async_event();
			expect_usable(a);
		}
	}
}

TEST(reset_gives_back_the_whole_of_each_queue, 0)
{
	struct end *a = make_pair(NULL);

	for (int round = 0; round < 5; round++) {
		post_many(a, IBV_WR_SEND, 0, a->cap.max_send_wr);
		post_many_recvs(a, 0, a->cap.max_recv_wr);
		a->attr.psn += 0x654321;
		reconnect(a);
	}
	expect_usable(a);
	expect_usable(a->peer);
}

struct destroyer {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	pthread_t thread;
	atomic_bool done;
	int error;
};

static void *run_destroyer(void *argument)
{
	struct destroyer *d = argument;

	d->error = d->cq ? ibv_destroy_cq(d->cq) : ibv_destroy_qp(d->qp);
	d->done = true;
	return NULL;
}

static void expect_destroy_to_wait(struct destroyer *d)
{
	disown(d->cq ?: (void *)d->qp);
	assert_ok(pthread_create(&d->thread, NULL, run_destroyer, d));
	for (int i = 0; i < 10; i++)
		settle();
	assert_false(d->done);
}

static void expect_destroy_to_end(struct destroyer *d)
{
	WAIT_UNTIL(d->done);
	pthread_join(d->thread, NULL);
	assert_ok(d->error);
}

TEST(destroying_a_cq_waits_for_its_events_to_be_acknowledged, 0)
{
	/* One event comes from the adapter and one from a flush. */
	for (int flush = 0; flush < 2; flush++) {
		struct end *a = make_pair(&(struct end_attr){ .channel = make_channel() });
		struct destroyer d = {};
		void *context;

		assert_ok(ibv_req_notify_cq(a->send_cq, 0));
		if (flush)
			move(a, IBV_QPS_ERR);
		post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
		assert_ok(ibv_get_cq_event(a->send_cq->channel, &d.cq, &context));
		assert_ptr_equal(d.cq, a->send_cq);
		destroy(a->qp);
		expect_destroy_to_wait(&d);
		ibv_ack_cq_events(d.cq, 1);
		expect_destroy_to_end(&d);
	}
}

TEST(destroying_a_qp_waits_for_its_events_to_be_acknowledged, MODEL)
{
	struct end *a = make_pair(NULL);
	struct destroyer d = { .qp = a->qp };
	struct ibv_async_event event;

	set_faults("no-error-cqes,send-error=0x207");
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	event = next_async_event();
	assert_ptr_equal(event.element.qp, a->qp);
	expect_destroy_to_wait(&d);
	ibv_ack_async_event(&event);
	expect_destroy_to_end(&d);
}

TEST(events_that_were_never_read_go_with_their_object, MODEL)
{
	struct ibv_comp_channel *channel = make_channel();
	struct end *gone = make_pair(&(struct end_attr){ .channel = channel });
	struct end *kept = make_pair(NULL);

	assert_ok(ibv_req_notify_cq(gone->send_cq, 0));
	for (int i = 0; i < 2; i++) {
		struct end *a = i ? kept : gone;

		set_faults("no-error-cqes,send-error=0x207");
		post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
		expect_flushes(a->send_cq, 1, 1);
	}
	destroy(gone->qp);
	destroy(gone->send_cq);
	assert_int_equal(take_cq_events(channel), 0);

	struct ibv_async_event event = next_async_event();

	assert_ptr_equal(event.element.qp, kept->qp);
	ibv_ack_async_event(&event);
}
