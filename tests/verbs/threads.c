// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posters, pollers, modify and destroy, all at once. The sanitize tier runs these under TSan. */
#include "tests/support/support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define BATCH 16

/* One queue of one QP. A WR's id holds the stream's number and its own. */
struct stream {
	struct end *end;
	bool receives;
	uint32_t goal;
	atomic_uint posted, completed, flushed;
	atomic_bool dead; /* Its QP has been destroyed. */
	uint8_t *seen;	  /* How often each WR completed. */
};

static struct stream streams[512];
static size_t stream_count;
static pthread_t threads[8];
static size_t thread_count;
static atomic_bool stopping;
/* Only the test's own thread may fail it. */
static const char *_Atomic complaint;
/* With two pollers on a CQ, no order can be seen. */
static bool ordered;

static void begin(bool in_order)
{
	stream_count = thread_count = 0;
	stopping = false;
	complaint = NULL;
	ordered = in_order;
}

static struct stream *add_stream(struct end *end, bool receives, uint32_t goal)
{
	struct stream *stream = &streams[stream_count++];

	require(stream_count <= COUNT_OF(streams));
	*stream = (struct stream){ .end = end, .receives = receives, .goal = goal };
	stream->seen = own(calloc(goal, 1));
	return stream;
}

static int post_next(struct stream *stream, uint32_t number)
{
	uint64_t id = (uint64_t)(stream - streams) << 32 | number;
	size_t offset = slot_of(stream->end, number);

	if (stream->receives)
		return try_post_recv(stream->end, id, offset, SLOT_BYTES);
	return try_post(stream->end, IBV_WR_SEND, id, offset, SLOT_BYTES, IBV_SEND_SIGNALED);
}

static void *poster(void *argument)
{
	struct stream *stream = argument;
	uint32_t number;

	while ((number = stream->posted++) < stream->goal) {
		int error;

		while ((error = post_next(stream, number)) == ENOMEM && !stopping)
			sched_yield();
		if (error && !stopping)
			complaint = "a post was refused";
	}
	return NULL;
}

static void account(const struct ibv_wc *wc)
{
	struct stream *stream = &streams[wc->wr_id >> 32];
	uint32_t number = wc->wr_id;

	if (number >= stream->goal || stream->seen[number]++)
		complaint = "a WR completed twice";
	if (ordered && number != stream->completed)
		complaint = "a WR completed out of order";
	if (wc->status != IBV_WC_SUCCESS)
		stream->flushed++;
	else if (ordered && stream->flushed)
		complaint = "a WR succeeded after a flush";
	stream->completed++;
}

static void *poller(void *cq)
{
	while (!stopping) {
		struct ibv_wc wc[BATCH];
		int count = poll_cq(cq, BATCH, wc);

		if (count < 0)
			complaint = "polling failed";
		for (int i = 0; i < count; i++)
			account(&wc[i]);
		if (count < 1)
			sched_yield();
	}
	return NULL;
}

static void spawn(void *(*body)(void *), void *argument)
{
	require(thread_count < COUNT_OF(threads));
	assert_ok(pthread_create(&threads[thread_count++], NULL, body, argument));
}

/* Waits as long as the stream keeps moving. */
static void await(const struct stream *stream, uint32_t completions)
{
	for (uint64_t since = 0; stream->completed < completions && !complaint;) {
		uint32_t before = stream->completed;

		if (!keep_waiting(&since))
			complaint = "a WR never completed";
		if (stream->completed != before)
			since = 0;
	}
}

static void finish(void)
{
	for (struct stream *stream = streams; stream < streams + stream_count; stream++)
		if (!stream->dead)
			await(stream, stream->goal);
	stopping = true;
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
	if (complaint)
		stop("%s", complaint);
}

static uint32_t wrs_to_race(void)
{
	const char *text = getenv("MANA_TEST_RACE_WRS");

	return text ? strtoul(text, NULL, 0) : 5000;
}

static const struct end_attr deep = { .send_wr = 256, .recv_wr = 512 };

/* Runs one connection with @each posters and pollers on both of its queues. */
static void stream_messages(const struct end_attr *receiver, int each)
{
	uint32_t count = wrs_to_race();
	struct end *a = make_unequal_pair(&deep, receiver);
	struct stream *sends, *receives;

	begin(each == 1);
	sends = add_stream(a, false, count);
	receives = add_stream(a->peer, true, count);
	while (each--) {
		spawn(poster, receives);
		spawn(poster, sends);
		spawn(poller, a->send_cq);
		spawn(poller, a->peer->recv_cq);
	}
	finish();
	assert_int_equal(sends->flushed + receives->flushed, 0);
	if (ordered)
		expect_copied(a, a->peer, 0, (count < 1000 ? count : 1000) * SLOT_BYTES);
	expect_carried(count, (uint64_t)count * SLOT_BYTES);
}

TEST(one_thread_posts_and_another_polls, 0)
{
	stream_messages(&deep, 1);
}

TEST(two_threads_post_and_two_poll, 0)
{
	stream_messages(&deep, 2);
}

TEST(one_thread_fills_an_srq_and_another_polls, 0)
{
	stream_messages(&(struct end_attr){ .srq = make_srq(64, 1), .recv_wr = 64 }, 1);
}

static void race_with_failure(struct end *a, bool by_verb)
{
	for (uint32_t round = 0; round < 12; round++) {
		struct stream *sends;

		begin(true);
		if (!by_verb)
			set_faults("%s,send-error=0x207@%u", round % 2 ? "none" : "no-error-cqes",
				   1 + round);
		post_many_recvs(a->peer, 0, 16);
		sends = add_stream(a, false, 200);
		spawn(poster, sends);
		spawn(poster, add_stream(a, true, 200));
		spawn(poller, a->send_cq);
		spawn(poller, a->recv_cq);
		if (by_verb) {
			await(sends, round);
			move(a, IBV_QPS_ERR);
		}
		finish();
		assert_true(sends->flushed >= 200 - 16);
		expect_empty(a->send_cq);
		reconnect(a);
	}
}

TEST(no_wr_is_lost_when_another_thread_moves_to_err, 0)
{
	race_with_failure(make_pair(NULL), true);
}

/* As when rdma_cm's event thread disconnects a QP that a worker has to itself. */
TEST(nor_is_one_on_a_thread_domain, 0)
{
	struct end_attr attr = { .pd = make_thread_domain() };

	attr.send_cq = make_cq_in(attr.pd, 16, NULL, 0);
	attr.recv_cq = make_cq_in(attr.pd, 16, NULL, 0);
	race_with_failure(make_unequal_pair(&attr, NULL), true);
}

TEST(no_wr_is_lost_when_the_adapter_fails_the_qp, MODEL)
{
	race_with_failure(make_pair(NULL), false);
}

TEST(failed_qps_are_reset_and_destroyed_while_both_cqs_are_polled, 0)
{
	struct ibv_comp_channel *channel = make_channel();
	struct end_attr attr = { .send_cq = make_cq(64, channel),
				 .recv_cq = make_cq(64, channel),
				 .buffer_bytes = 4096 };

	begin(true);
	spawn(poller, attr.send_cq);
	spawn(poller, attr.recv_cq);
	for (int round = 0; round < 100; round++) {
		struct end *a = make_end(&attr);
		struct stream *pair[] = { add_stream(a, true, 16), add_stream(a, false, 12) };

		connect_ends(a, a);
		assert_ok(ibv_req_notify_cq(attr.recv_cq, 0));
		FOR_EACH(stream, pair) {
			poster(*stream);
			(*stream)->dead = true;
		}
		if (round % 4)
			move(a, IBV_QPS_ERR);
		await(pair[0], round % 5);
		if (round % 3 == 0)
			move(a, IBV_QPS_RESET);
		destroy(a->qp);
		/* A poller may still be reading what it took before, but no new poll finds any. */
		if (poll_cq(round % 2 ? attr.send_cq : attr.recv_cq, 1, &(struct ibv_wc){}))
			complaint = "a WR completed after its QP was destroyed";
	}
	finish();
}

/* Sleeps on the channel for each completion, as an event-driven program does. */
static void *sleeper(void *argument)
{
	struct stream *stream = argument;
	struct ibv_cq *cq = stream->receives ? stream->end->recv_cq : stream->end->send_cq;
	bool armed = false;

	while (stream->completed < stream->goal && !stopping) {
		struct ibv_wc wc;
		void *context;

		if (poll_cq(cq, 1, &wc) == 1) {
			account(&wc);
		} else if (!armed) {
			armed = !ibv_req_notify_cq(cq, 0);
		} else if (!readable(cq->channel->fd)) {
			while (!readable(cq->channel->fd) && !stopping)
				sched_yield();
		} else if (!ibv_get_cq_event(cq->channel, &cq, &context)) {
			ibv_ack_cq_events(cq, 1);
			armed = false;
		}
	}
	return NULL;
}

TEST(sleepers_miss_no_completion_before_or_after_a_move_to_err, 0)
{
	struct end_attr attr = deep;
	struct stream *sends;
	struct end *a;

	attr.send_cq = make_cq(512, make_channel());
	attr.recv_cq = make_cq(1024, make_channel());
	a = make_end(&attr);
	connect_ends(a, a);
	begin(true);
	sends = add_stream(a, false, 4000);
	spawn(poster, sends);
	spawn(sleeper, sends);
	spawn(poster, add_stream(a, true, 4000));
	spawn(sleeper, &streams[1]);
	await(sends, 1000);
	move(a, IBV_QPS_ERR);
	finish();
}
