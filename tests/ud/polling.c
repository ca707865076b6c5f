// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Polls of a CQ that has several UD QPs, or several pollers. */
#include "tests/ud/fixture.h"

#include <pthread.h>
#include <stdatomic.h>

/* The provider notices sockets in the order in which they became readable. */
static void wait_until_earlier_datagrams_are_noticed(void)
{
	struct end *marker = make_ud_pair(&(struct end_attr){ .channel = make_channel() }, NULL);

	post_recv(marker, 0, 0, 200);
	assert_ok(ibv_req_notify_cq(marker->recv_cq, 0));
	send_datagram(marker->peer, make_ah(), 0);
	expect_cq_event(marker->recv_cq);
}

TEST(one_poll_finds_what_has_been_waiting_on_every_qp, 0)
{
	enum {
		QPS = 8,
		EACH = 20
	};
	struct end_attr attr = { .recv_cq = make_cq(QPS * EACH, NULL), .recv_wr = EACH };
	struct end *sender = make_ud(NULL), *receivers[QPS];
	struct ibv_wc wcs[QPS * EACH + 1];
	struct ibv_ah *ah = make_ah();

	FOR_EACH(receiver, receivers) {
		sender->peer = *receiver = make_ud(&attr);
		for (int i = 0; i < EACH; i++)
			post_recv(*receiver, i, 0, 200);
		for (int i = 0; i < EACH; i++)
			send_datagram(sender, ah, 100);
	}
	wait_until_earlier_datagrams_are_noticed();
	assert_int_equal(poll_cq(attr.recv_cq, COUNT_OF(wcs), wcs), QPS * EACH);
	FOR_EACH(receiver, receivers)
		expect_pattern((*receiver)->data + GRH_BYTES, 100, sender->seed, 0);
}

#define LONE_SENDS 20000
#define COMPLETIONS (LONE_SENDS + 2000)

struct pollers {
	struct ibv_cq *cq;
	atomic_uchar seen[COMPLETIONS];
	atomic_uint completions;
	atomic_uint failures;
	atomic_bool stop;
};

static void poll_once(struct pollers *pollers)
{
	struct ibv_wc wc;
	int taken = poll_cq(pollers->cq, 1, &wc);

	if (taken < 0 || (taken && (wc.status || wc.wr_id >= COUNT_OF(pollers->seen) ||
				    pollers->seen[wc.wr_id]++)))
		pollers->failures++;
	pollers->completions += taken > 0;
}

static void *poll_until_stopped(void *argument)
{
	struct pollers *pollers = argument;

	for (unsigned int polls = 1; !pollers->stop; polls++) {
		poll_once(pollers);
		if (polls % 65536 == 0)
			sched_yield();
	}
	return NULL;
}

/* Returns false if the send is refused, or if @total completions never come. */
static bool send_and_poll(struct pollers *pollers, struct end *a, struct ibv_ah *ah, uint32_t total)
{
	uint64_t since = 0;
	struct send send;

	if (submit(a, build_datagram(&send, a, ah, total - 1, 1000, 8)))
		return false;
	for (poll_once(pollers); pollers->completions < total; poll_once(pollers))
		if (!keep_waiting(&since))
			return false;
	return true;
}

/* First the CQ has only sends, and so is quite idle between them. Then the QP sends to itself. */
TEST(two_threads_poll_a_cq_that_has_no_ring, 0)
{
	struct pollers pollers = { .cq = make_cq(64, NULL) };
	struct end *a = make_ud(&(struct end_attr){ .send_cq = pollers.cq, .recv_cq = pollers.cq });
	struct ibv_ah *ah = make_ah();
	uint32_t done = 0;
	pthread_t thread;

	a->peer = make_idle_ud(NULL);
	assert_ok(pthread_create(&thread, NULL, poll_until_stopped, &pollers));
	while (done < LONE_SENDS && send_and_poll(&pollers, a, ah, done + 1))
		done++;
	a->peer = a;
	while (done < COMPLETIONS && !try_post_recv(a, done, 0, 200) &&
	       send_and_poll(&pollers, a, ah, done + 2))
		done += 2;
	pollers.stop = true;
	assert_ok(pthread_join(thread, NULL));

	assert_int_equal(pollers.failures, 0);
	assert_int_equal(pollers.completions, COMPLETIONS);
	expect_pattern(a->data + GRH_BYTES, 8, a->seed, 1000);
}
