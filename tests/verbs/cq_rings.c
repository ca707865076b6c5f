// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A CQ that gains hardware rings as QPs join it stays one CQ: for arming, polling and events. */
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>

#define DEEP_QPS 6

/* Each is deeper than the last, and the CQ grows to match, so that it needs a ring of its own. */
static struct end *add_receiver(struct ibv_cq *cq, struct ibv_srq *srq)
{
	struct end_attr attr = { .recv_wr = 2 * cq->cqe, .recv_cq = cq, .srq = srq };

	if (attr.recv_wr > 2000)
		attr.recv_wr = 2000;
	assert_ok(ibv_resize_cq(cq, 4 * cq->cqe));
	return make_unequal_pair(&attr, NULL);
}

static void receive_unread(struct end *b, uint64_t id)
{
	post_many_recvs(b, id, 1);
	post_many(b->peer, IBV_WR_SEND, id, 1);
	expect_success(b->peer->send_cq, id);
}

static void expect_received(struct end *b, uint64_t id)
{
	assert_int_equal(expect_success(b->recv_cq, id).qp_num, b->qp->qp_num);
	expect_copied(b->peer, b, slot_of(b, id), SLOT_BYTES);
}

TEST(an_arm_covers_the_qps_that_are_made_after_it, 0)
{
	for (int first_on_srq = 0; first_on_srq < 2; first_on_srq++) {
		struct ibv_cq *cq = make_cq(16, make_channel());

		for (int i = 0; i < DEEP_QPS; i++) {
			struct ibv_srq *srq = (i + first_on_srq) % 2 ? make_srq(4, 1) : NULL;
			struct end *b;

			take_cq_events(cq->channel);
			assert_ok(ibv_req_notify_cq(cq, 0));
			b = add_receiver(cq, srq);
			receive_unread(b, i);
			expect_cq_event(cq);
			expect_received(b, i);
		}
	}
}

TEST(one_arm_gives_one_event_for_a_completion_of_any_qp, NO_FAULTS)
{
	struct ibv_cq *cq = make_cq(16, make_channel());
	struct end *ends[DEEP_QPS];

	FOR_EACH(end, ends)
		*end = add_receiver(cq, NULL);
	for (uint64_t id = 0; id < 3 * DEEP_QPS; id++) {
		struct end *b = ends[id * 5 % DEEP_QPS];

		assert_ok(ibv_req_notify_cq(cq, 0));
		assert_int_equal(take_cq_events(cq->channel), 0);
		receive_unread(b, id);
		expect_cq_event(cq);
		expect_received(b, id);
		assert_int_equal(take_cq_events(cq->channel), 0);
	}
}

TEST(a_cq_can_be_destroyed_with_events_of_several_qps_read_or_unread, 0)
{
	struct ibv_cq *cq = make_cq(16, make_channel());
	struct ibv_comp_channel *channel = cq->channel;
	struct end *ends[DEEP_QPS];

	FOR_EACH(end, ends)
		*end = add_receiver(cq, NULL);
	for (int round = 0; round < 2; round++) {
		take_cq_events(channel);
		FOR_EACH(end, ends) {
			assert_ok(ibv_req_notify_cq(cq, 0));
			receive_unread(*end, round);
			WAIT_UNTIL(readable(channel->fd));
			expect_received(*end, round);
		}
	}
	FOR_EACH(end, ends)
		destroy((*end)->qp);
	destroy(cq);
	assert_false(readable(channel->fd));
}

TEST(a_busy_qp_does_not_keep_the_others_from_being_polled, NO_FAULTS)
{
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end *ends[DEEP_QPS];

	FOR_EACH(end, ends)
		*end = add_receiver(cq, end == &ends[3] ? make_srq(4, 1) : NULL);
	for (int i = 0; i < DEEP_QPS; i++) {
		struct end *busy = ends[i], *quiet = ends[(i + 1) % DEEP_QPS];
		uint64_t id = 0;

		receive_unread(quiet, 0);
		do {
			assert_in_range(id, 0, 100);
			receive_unread(busy, id++);
		} while (next_wc(cq).qp_num != quiet->qp->qp_num);
		expect_received(busy, id - 1);
		expect_empty(cq);
	}
}

struct sleeper {
	struct ibv_cq *cq;
	atomic_bool done;
	struct ibv_wc wc;
};

static void *sleep_for_one_completion(void *argument)
{
	struct sleeper *sleeper = argument;
	struct ibv_cq *cq = sleeper->cq, *woken;
	void *context;

	while (!ibv_req_notify_cq(cq, 0) && !poll_cq(cq, 1, &sleeper->wc) &&
	       !ibv_get_cq_event(cq->channel, &woken, &context))
		ibv_ack_cq_events(woken, 1);
	sleeper->done = true;
	return NULL;
}

TEST(a_thread_that_arms_while_the_first_qp_is_made_is_woken, 0)
{
	struct ibv_comp_channel *channel = make_channel();
	struct end *a = make_end(NULL);

	for (uint64_t id = 0; id < (have(MODEL | NO_FAULTS) ? 200 : 10); id++) {
		struct sleeper *sleeper = own(calloc(1, sizeof(*sleeper)));
		struct end_attr attr = { .srq = id % 4 ? make_srq(4, 1) : NULL };
		pthread_t thread;
		struct end *b;

		sleeper->cq = attr.send_cq = attr.recv_cq = make_cq(16, channel);
		assert_ok(pthread_create(&thread, NULL, sleep_for_one_completion, sleeper));
		b = make_end(&attr);
		connect_ends(a, b);
		receive_unread(b, id);
		WAIT_UNTIL(sleeper->done);
		pthread_join(thread, NULL);
		assert_int_equal(sleeper->wc.qp_num, b->qp->qp_num);
		expect_copied(a, b, slot_of(b, id), SLOT_BYTES);

		move(a, IBV_QPS_RESET);
		destroy(b->qp);
		destroy(sleeper->cq);
		clear_wire();
	}
}

TEST(waking_many_cqs_takes_one_hidden_pd, MODEL)
{
	unsigned int pds = mana_sim_live_objects(MANA_SIM_PD);
	struct ibv_comp_channel *channel = make_channel();

	for (int i = 0; i < 10; i++) {
		struct end *a = make_unequal_pair(&(struct end_attr){ .channel = channel }, NULL);

		post_many_recvs(a, 0, 1);
		assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
		move(a, IBV_QPS_ERR);
		expect_cq_event(a->recv_cq);
		expect_flushes(a->recv_cq, 0, 1);
	}
	assert_in_range(mana_sim_live_objects(MANA_SIM_PD), pds, pds + 1);
}

TEST(two_qps_deeper_than_their_cq_are_polled_in_order, 0)
{
	struct end_attr attr = { .send_wr = 100, .recv_wr = 100 };
	struct end *control, *data;

	attr.send_cq = attr.recv_cq = make_cq(200, NULL);
	control = make_unequal_pair(&attr, NULL);
	data = make_unequal_pair(&attr, NULL);
	for (uint64_t id = 0; id < 8; id++)
		receive_unread(data, id);
	receive_unread(control, 8);
	for (uint64_t id = 0; id < 8; id++)
		expect_received(data, id);
	expect_received(control, 8);
}
