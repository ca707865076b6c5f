// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* UD completions wake a program that sleeps on their CQ. */
#include "tests/ud/fixture.h"

#include <pthread.h>
#include <stdatomic.h>

/* Returns the end whose CQs have a channel. */
static struct end *make_sleeper(void)
{
	return make_ud_pair(&(struct end_attr){ .channel = make_channel() }, NULL);
}

static void send_solicited(struct end *from, struct ibv_ah *ah, uint32_t bytes)
{
	struct send send;

	build_datagram(&send, from, ah, 0, 0, bytes)->send_flags = IBV_SEND_SOLICITED;
	assert_ok(submit(from, &send.wr));
}

/* From the second round on, the poller has the socket when the CQ is armed. */
TEST(each_arm_gives_one_event_for_a_datagram, 0)
{
	struct end *b = make_sleeper();
	struct ibv_ah *ah = make_ah();

	for (uint32_t round = 0; round < 20; round++) {
		post_recv(b, 1, 0, 200);
		post_recv(b, 2, 0, 200);
		assert_ok(ibv_req_notify_cq(b->recv_cq, 0));
		send_datagram(b->peer, ah, round);
		expect_cq_event(b->recv_cq);
		expect_datagram(b, 1, round);
		send_datagram(b->peer, ah, 100);
		expect_datagram(b, 2, 100);
	}
	assert_int_equal(take_cq_events(b->recv_cq->channel), 0);
}

TEST(a_datagram_that_was_unread_at_the_arm_wakes, 0)
{
	struct end *b = make_sleeper();

	post_recv(b, 1, 0, 200);
	send_datagram(b->peer, make_ah(), 100);
	settle();
	assert_ok(ibv_req_notify_cq(b->recv_cq, 0));
	expect_cq_event(b->recv_cq);
	expect_datagram(b, 1, 100);
}

TEST(a_send_wakes, 0)
{
	struct end *a = make_sleeper();
	struct send send;

	assert_ok(ibv_req_notify_cq(a->send_cq, 0));
	assert_ok(submit(a, build_datagram(&send, a, make_ah(), 1, 0, 100)));
	expect_cq_event(a->send_cq);
	expect_success(a->send_cq, 1);
}

TEST(a_solicited_only_arm_waits_for_a_solicited_datagram, 0)
{
	struct end *b = make_sleeper();
	struct ibv_ah *ah = make_ah();

	for (uint64_t id = 1; id <= 3; id++)
		post_recv(b, id, 0, 200);
	assert_ok(ibv_req_notify_cq(b->recv_cq, 1));
	assert_ok(ibv_req_notify_cq(b->send_cq, 1));
	send_datagram(b->peer, ah, 100);
	expect_datagram(b, 1, 100);
	send_datagram(b, ah, 100);
	assert_int_equal(take_cq_events(b->recv_cq->channel), 0);
	expect_carried(0, 0);

	send_datagram(b->peer, ah, 100);
	send_solicited(b->peer, ah, 100);
	expect_cq_event(b->recv_cq);
	expect_datagram(b, 2, 100);
	expect_datagram(b, 3, 100);
}

TEST(an_arm_for_any_completion_outranks_a_solicited_only_one, 0)
{
	struct end *b = make_sleeper();
	struct ibv_ah *ah = make_ah();

	for (int first = 0; first <= 1; first++) {
		post_recv(b, 1, 0, 200);
		assert_ok(ibv_req_notify_cq(b->recv_cq, first));
		assert_ok(ibv_req_notify_cq(b->recv_cq, !first));
		send_datagram(b->peer, ah, 100);
		expect_cq_event(b->recv_cq);
		expect_datagram(b, 1, 100);
	}
}

TEST(a_flush_wakes_even_a_solicited_only_sleeper, 0)
{
	struct end *b = make_sleeper();

	post_recv(b, 1, 0, 200);
	assert_ok(ibv_req_notify_cq(b->recv_cq, 1));
	move_ud(b, IBV_QPS_ERR);
	expect_cq_event(b->recv_cq);
	expect_flushes(b->recv_cq, 1, 1);
}

TEST(a_dropped_datagram_wakes_nobody, 0)
{
	struct end *b = make_sleeper();
	struct forged_datagram datagram;

	post_recv(b, 0, 0, 200);
	assert_ok(ibv_req_notify_cq(b->recv_cq, 1));
	forge_datagram(&datagram, b, 100);
	datagram.bytes[5] = 2; /* Solicited, but with the wrong Q_Key. */
	datagram.bytes[19]++;
	require(send_forged(&datagram, b, dut.gid));
	expect_all_dropped(b);
	assert_int_equal(take_cq_events(b->recv_cq->channel), 0);
}

#define RALLY 200

struct player {
	struct end *end;
	struct ibv_ah *ah;
	uint32_t returned;
};

/* Waits as a careful program does: arm, poll once more, and only then sleep. */
static bool sleep_for_datagram(struct ibv_cq *cq)
{
	struct ibv_cq *woken;
	struct ibv_wc wc;
	void *context;

	for (;;) {
		uint64_t since = 0;

		if (poll_cq(cq, 1, &wc) || ibv_req_notify_cq(cq, 0) || poll_cq(cq, 1, &wc))
			return true;
		while (!readable(cq->channel->fd))
			if (!keep_waiting(&since))
				return false;
		if (ibv_get_cq_event(cq->channel, &woken, &context))
			return false;
		ibv_ack_cq_events(woken, 1);
	}
}

static bool serve(struct player *player)
{
	struct send send;

	build_datagram(&send, player->end, player->ah, 0, 1000, 64)->send_flags = 0;
	return !submit(player->end, &send.wr);
}

static void *play(void *argument)
{
	struct player *player = argument;

	while (player->returned < RALLY && sleep_for_datagram(player->end->recv_cq) &&
	       !try_post_recv(player->end, 0, 0, 200) && serve(player))
		player->returned++;
	return NULL;
}

TEST(two_sleepers_keep_a_rally_going, 0)
{
	struct end *a = make_ud_pair(&(struct end_attr){ .channel = make_channel() },
				     &(struct end_attr){ .channel = make_channel() });
	struct player players[] = { { a, make_ah(), 0 }, { a->peer, make_ah(), 0 } };
	pthread_t thread;

	FOR_EACH(player, players)
		post_recv(player->end, 0, 0, 200);
	require(serve(&players[0]));
	assert_ok(pthread_create(&thread, NULL, play, &players[1]));
	play(&players[0]);
	assert_ok(pthread_join(thread, NULL));
	/* The last return is still on its way to a buffer. */
	expect_success(a->peer->recv_cq, 0);
	FOR_EACH(player, players) {
		assert_int_equal(player->returned, RALLY);
		expect_pattern(player->end->peer->data + GRH_BYTES, 64, player->end->seed, 1000);
	}
}

struct poller {
	struct ibv_cq *cq;
	atomic_uint received;
	atomic_bool stop;
};

static void *poll_until_stopped(void *argument)
{
	struct poller *poller = argument;
	struct ibv_wc wc;

	while (!poller->stop) {
		if (poll_cq(poller->cq, 1, &wc) == 1)
			poller->received++;
		else
			sched_yield();
	}
	return NULL;
}

TEST(a_qp_with_datagrams_on_the_way_is_destroyed_under_a_poller, 0)
{
	enum {
		QPS = 30
	};
	struct poller poller = { .cq = make_cq(64, NULL) };
	struct end *sender = make_ud(NULL);
	struct ibv_ah *ah = make_ah();
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, poll_until_stopped, &poller));
	for (int i = 0; i < QPS; i++) {
		unsigned int before = poller.received;

		sender->peer = make_ud(&(struct end_attr){ .recv_cq = poller.cq });
		for (int j = 0; j < 8; j++) {
			post_recv(sender->peer, 0, 0, 200);
			send_datagram(sender, ah, 100);
			WAIT_UNTIL(poller.received != before);
		}
		destroy(sender->peer->qp);
	}
	poller.stop = true;
	assert_ok(pthread_join(thread, NULL));
	assert_in_range(poller.received, QPS, QPS * 8);
}
