// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * QPs on two CQs compete for a small SRQ. A thread polls each CQ and refills the SRQ, but sometimes
 * naps, so that the context's thread takes messages in too.
 */
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define CQS 2
#define QPS 6
#define WRS 12
#define WINDOW 16
#define NAP_EVERY 150
#define NAP_US 10000

struct stream {
	struct end *member;
	uint32_t sent, acknowledged, failed;
	atomic_uint received;
};

static struct {
	struct end *pool;
	struct stream streams[QPS];
	struct ibv_cq *cqs[CQS];
	pthread_t pollers[CQS];
	atomic_bool done;
	atomic_uint mistakes;
} race;

/* Returns whether it was the next message of its QP. */
static bool receive(const struct ibv_wc *wc)
{
	FOR_EACH(stream, race.streams) {
		const struct end *sender = stream->member->peer;
		bool intact;

		if (stream->member->qp->qp_num != wc->qp_num)
			continue;
		intact = wc->status == IBV_WC_SUCCESS &&
			 !memcmp(race.pool->data + slot_of(race.pool, wc->wr_id),
				 sender->data + slot_of(sender, stream->received), SLOT_BYTES);
		stream->received++;
		return intact && !try_post_recv(race.pool, wc->wr_id, slot_of(race.pool, wc->wr_id),
						SLOT_BYTES);
	}
	return false;
}

static void *poll_and_refill(void *cq)
{
	for (uint32_t total = 0; !race.done;) {
		struct ibv_wc wcs[3];
		int count = poll_cq(cq, 1 + total % COUNT_OF(wcs), wcs);

		race.mistakes += count < 0;
		if (!count)
			usleep(50);
		for (int i = 0; i < count; i++) {
			race.mistakes += !receive(&wcs[i]);
			if (++total % NAP_EVERY == 0)
				usleep(NAP_US);
		}
	}
	return NULL;
}

static void start_race(void)
{
	struct end_attr attr = { .srq = make_srq(WRS, 1) };

	memset(&race, 0, sizeof(race));
	FOR_EACH(cq, race.cqs)
		*cq = make_cq(WRS, NULL);
	for (int i = 0; i < QPS; i++) {
		attr.recv_cq = race.cqs[i % CQS];
		race.streams[i].member =
			make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WINDOW });
	}
	race.pool = race.streams[0].member;
	post_many_recvs(race.pool, 0, WRS);
	for (int i = 0; i < CQS; i++)
		assert_ok(pthread_create(&race.pollers[i], NULL, poll_and_refill, race.cqs[i]));
}

static void end_race(void)
{
	race.done = true;
	FOR_EACH(poller, race.pollers)
		pthread_join(*poller, NULL);
	assert_int_equal(race.mistakes, 0);
}

static void reap(struct stream *stream)
{
	struct ibv_wc wc;

	while (poll_cq(stream->member->peer->send_cq, 1, &wc) == 1) {
		if (wc.status == IBV_WC_SUCCESS)
			stream->acknowledged++;
		else
			stream->failed++;
	}
}

static uint32_t in_flight(const struct stream *stream)
{
	return stream->sent - stream->acknowledged - stream->failed;
}

/* Keeps the window of each stream from @first on full. Returns whether all have had @target. */
static bool pump(int first, uint32_t target)
{
	bool all = true;

	for (struct stream *stream = race.streams + first; stream < race.streams + QPS; stream++) {
		reap(stream);
		while (in_flight(stream) < WINDOW)
			post_many(stream->member->peer, IBV_WR_SEND, stream->sent++, 1);
		all &= stream->received >= target;
	}
	return all;
}

/* Fails both ends under traffic, and waits until the SRQ has delivered what they acknowledged. */
static void disconnect(int index)
{
	struct stream *stream = &race.streams[index];

	move(stream->member, IBV_QPS_ERR);
	move(stream->member->peer, IBV_QPS_ERR);
	WAIT_UNTIL((reap(stream), !in_flight(stream)));
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, stream->member->qp);
	WAIT_UNTIL(stream->received >= stream->acknowledged);
	assert_in_range(stream->received, 0, stream->sent);
}

TEST(qps_that_fail_one_by_one_under_traffic_deliver_all_that_they_acknowledged, 0)
{
	uint32_t step = have(MODEL | NO_FAULTS) ? 150 : 20;

	start_race();
	for (int index = 0; index < QPS; index++) {
		WAIT_UNTIL(pump(index, (index + 1) * step));
		disconnect(index);
	}
	end_race();
}
