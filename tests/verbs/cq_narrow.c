// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP that is much deeper than its CQ, and so can have more CQEs than its pinned ring holds. */
#include "tests/support/members.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define CQE 16
#define WRS 1000

/* Its receives are all posted. @attr is its peer's. */
static struct end *make_deep_end_on(struct ibv_cq *cq, struct end_attr attr)
{
	struct end *a;

	attr.send_wr = WRS;
	a = make_unequal_pair(&(struct end_attr){ .recv_wr = WRS, .send_cq = cq, .recv_cq = cq },
			      &attr);
	post_many_recvs(a, 0, WRS);
	return a;
}

static struct end *make_deep_end(void)
{
	return make_deep_end_on(make_cq(CQE, make_channel()), (struct end_attr){ 0 });
}

TEST(a_program_that_keeps_within_its_cq_never_meets_rnr, MODEL)
{
	unsigned short seed[3] = { 1, 2, 3 };
	uint32_t sent = 0, polled = 0;
	struct end *a;

	stop_the_clock();
	a = make_deep_end_on(make_cq(64, NULL), (struct end_attr){ .impatient = true });
	while (sent < WRS - 64) {
		uint32_t more = nrand48(seed) % (64 - (sent - polled) + 1), some;

		for (; more; more--)
			send_to(a, sent++, 1);
		for (some = nrand48(seed) % (sent - polled + 1); some; some--)
			expect_success(a->recv_cq, polled++);
	}
	expect_copied(a->peer, a, 0, (size_t)sent * SLOT_BYTES);
	expect_carried(sent, (uint64_t)sent * SLOT_BYTES);
}

TEST(one_that_overruns_it_loses_nothing_with_a_lock_or_without, 0)
{
	static const uint32_t flags[] = { 0, IBV_CREATE_CQ_ATTR_SINGLE_THREADED };

	FOR_EACH(each, flags) {
		struct end *a = make_deep_end_on(make_cq_in(NULL, CQE, NULL, *each),
						 (struct end_attr){ 0 });

		send_to(a, 0, WRS);
		expect_successes(a->recv_cq, 0, WRS);
		expect_empty(a->recv_cq);
		expect_copied(a->peer, a, 0, WRS * SLOT_BYTES);
	}
	expect_carried(2 * WRS, 2 * WRS * SLOT_BYTES);
}

TEST(the_setting_that_stderr_names_lets_a_burst_in_without_rnr, MODEL)
{
	struct end *a;

	set_variable("MANA_CQ_SPARE", "1000");
	stop_the_clock();
	a = make_deep_end_on(make_cq(CQE, NULL), (struct end_attr){ .impatient = true });
	send_to(a, 0, WRS);
	expect_successes(a->recv_cq, 0, WRS);
	expect_copied(a->peer, a, 0, WRS * SLOT_BYTES);
}

TEST(what_was_acknowledged_comes_before_the_flush_of_every_other_receive, MODEL)
{
	static const uint32_t counts[] = { 0, 1, 100, 500 };

	stop_the_clock();
	FOR_EACH(count, counts) {
		struct end *a = make_deep_end();

		if (*count)
			send_to(a, 0, *count);
		move(a, IBV_QPS_ERR);
		if (*count)
			expect_successes(a->recv_cq, 0, *count);
		expect_flushes(a->recv_cq, *count, WRS - *count);
		expect_empty(a->recv_cq);
		expect_copied(a->peer, a, 0, (size_t)*count * SLOT_BYTES);
	}
}

TEST(a_reset_takes_its_unread_completions_and_leaves_the_whole_ring, MODEL)
{
	struct end *a;

	stop_the_clock();
	a = make_deep_end_on(make_cq(CQE, NULL), (struct end_attr){ .impatient = true });
	for (int round = 0; round < 20; round++) {
		send_to(a, 0, 100);
		if (round % 2)
			expect_successes(a->recv_cq, 0, round);
		reconnect(a);
		post_many_recvs(a, 0, WRS);
		expect_empty(a->recv_cq);
	}
	expect_copied(a->peer, a, 0, 100 * SLOT_BYTES);
}

TEST(the_next_deep_qp_gets_the_ring_of_one_that_was_destroyed, MODEL)
{
	struct ibv_cq *cq = make_cq(CQE, NULL);
	uint64_t pinned_bytes = 0;

	for (int round = 0; round < 3; round++) {
		struct end *a = make_deep_end_on(cq, (struct end_attr){ 0 });

		send_to(a, 0, 300);
		expect_successes(cq, 0, 10);
		expect_copied(a->peer, a, 0, 300 * SLOT_BYTES);
		destroy(a->peer->qp);
		destroy(a->peer->send_cq);
		destroy(a->peer->recv_cq);
		destroy(a->peer->mr);
		destroy(a->qp);
		destroy(a->mr);
		expect_empty(cq);
		if (!round)
			pinned_bytes = mana_sim_counter("pinned_bytes");
	}
	assert_int_equal(mana_sim_counter("pinned_bytes"), pinned_bytes);
}

TEST(other_qps_of_the_cq_work_beside_it, 0)
{
	struct end *deep = make_deep_end();
	struct end *ends[] = {
		deep,
		make_deep_end_on(deep->recv_cq, (struct end_attr){ 0 }),
		make_unequal_pair(
			&(struct end_attr){ .recv_cq = deep->recv_cq, .srq = make_srq(WRS, 1) },
			&(struct end_attr){ .send_wr = WRS }),
	};
	uint32_t received[COUNT_OF(ends)] = { 0 };

	post_many_recvs(ends[2], 0, WRS);
	FOR_EACH(end, ends)
		post_many((*end)->peer, IBV_WR_SEND, 0, WRS);
	for (size_t left = COUNT_OF(ends) * WRS; left; left--) {
		struct ibv_wc wc = next_wc(deep->recv_cq);

		assert_ok(wc.status);
		FOR_EACH(end, ends)
			if ((*end)->qp->qp_num == wc.qp_num)
				assert_int_equal(wc.wr_id, received[end - ends]++);
	}
	FOR_EACH(end, ends)
		expect_copied((*end)->peer, *end, 0, WRS * SLOT_BYTES);
}

TEST(a_sleeper_wakes_for_each_message_and_for_each_send_unpolled, MODEL)
{
	struct end *a;

	stop_the_clock();
	a = make_deep_end();
	/* This goes round the ring more often than the adapter can follow without a doorbell. */
	for (uint64_t id = 0; id < WRS - 10; id++) {
		send_to(a, id, 1);
		expect_success(a->recv_cq, id);
	}
	for (uint64_t id = WRS - 10; id < WRS; id++) {
		assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
		send_to(a, id, 1);
		mana_sim_advance(id % 3 * 200 * NS_PER_MS);
		expect_cq_event(a->recv_cq);
		expect_success(a->recv_cq, id);
	}
	for (uint64_t id = 0; id < 5; id++) {
		assert_ok(ibv_req_notify_cq(a->send_cq, 0));
		settle();
		take_cq_events(a->send_cq->channel);
		assert_ok(ibv_req_notify_cq(a->send_cq, 0));
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
		expect_cq_event(a->send_cq);
	}
	expect_successes(a->send_cq, 0, 5);
}

TEST(the_target_of_a_bad_rkey_is_told_without_a_poll, KERNEL_7_3 | NO_FAULTS)
{
	struct end *a = make_deep_end();
	struct send send;

	/* With only one receive, the context's thread has no other reason to read the ring. */
	reconnect(a);
	post_many_recvs(a, 0, 1);
	build_send(&send, a->peer, IBV_WR_RDMA_WRITE, 1, 0, 8)->wr.rdma.rkey ^= 0x5500;
	assert_ok(submit(a->peer, &send.wr));
	expect_async_event(IBV_EVENT_QP_ACCESS_ERR, a->qp);
	expect_flushes(a->recv_cq, 0, 1);
}

TEST(a_sleeper_wakes_for_its_flush, 0)
{
	struct end *a = make_deep_end();

	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	move(a, IBV_QPS_ERR);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 0, WRS);
}

TEST(an_ack_does_not_overtake_the_receives_that_a_poll_has_left, MODEL | NO_FAULTS)
{
	struct end *a;

	stop_the_clock();
	a = make_deep_end();
	send_to(a, 0, 3);
	expect_success(a->recv_cq, 0);
	post_many(a, IBV_WR_RDMA_WRITE, 3, 1);
	clear_wire();
	expect_successes(a->recv_cq, 1, 3);
}

TEST(it_cannot_shrink_below_what_it_holds, MODEL)
{
	struct end *a;

	stop_the_clock();
	a = make_deep_end();
	assert_ok(ibv_resize_cq(a->recv_cq, WRS));
	send_to(a, 0, 200);
	assert_int_equal(ibv_resize_cq(a->recv_cq, 199), EINVAL);
	assert_ok(ibv_resize_cq(a->recv_cq, 200));
	expect_successes(a->recv_cq, 0, 200);
}

TEST(an_overflow_of_the_pinned_ring_is_reported, MODEL | EXTENDED_WQES | NO_FAULTS)
{
	enum {
		INVALIDATES = 200
	};
	struct ibv_cq *cq;
	struct ibv_wc wc;
	struct end *a;

	stop_the_clock();
	set_faults("invalidate-any");
	cq = make_cq(CQE, NULL);
	a = make_unequal_pair(
		&(struct end_attr){
			.send_wr = INVALIDATES, .recv_wr = WRS, .send_cq = cq, .recv_cq = cq },
		NULL);
	for (uint64_t id = 0; id < INVALIDATES; id++) {
		struct send send;

		build_send(&send, a, IBV_WR_LOCAL_INV, id, 0, 0)->invalidate_rkey =
			make_mr(dut.pd, a->data, SLOT_BYTES, ALL_ACCESS)->rkey;
		assert_ok(submit(a, &send.wr));
	}
	WAIT_UNTIL(counted("mmq_wqes") == INVALIDATES);
	assert_int_equal(poll_cq(cq, 1, &wc), -EOVERFLOW);
	expect_async_event(IBV_EVENT_CQ_ERR, cq);
}

#define UC_WRS 2048

/* Its sends and its receives each have a small CQ. Its peer's CQs have room for everything. */
static struct end *make_deep_uc_end(void)
{
	struct end_attr peer = { .type = IBV_QPT_UC, .send_wr = UC_WRS, .recv_wr = UC_WRS };
	struct end_attr attr = peer;
	struct end *a;

	attr.send_cq = make_cq(CQE, NULL);
	attr.recv_cq = make_cq(CQE, NULL);
	a = make_unequal_pair(&attr, &peer);
	post_many_recvs(a, 0, UC_WRS);
	return a;
}

TEST(a_uc_program_that_keeps_within_its_cqs_loses_nothing, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	struct end *a = make_deep_uc_end();
	uint64_t id = 0;

	for (uint32_t count = 1; id + count <= WRS; id += count, count = count % CQE + 1) {
		send_to(a, id, count);
		post_many(a, IBV_WR_RDMA_WRITE, id, count);
		expect_successes(a->recv_cq, id, count);
		expect_successes(a->send_cq, id, count);
	}
	expect_copied(a->peer, a, 0, id * SLOT_BYTES);
	clear_wire();
	expect_carried(2 * id, 2 * id * SLOT_BYTES);

	send_to(a, id, 3);
	clear_wire();
	move(a, IBV_QPS_ERR);
	expect_successes(a->recv_cq, id, 3);
	expect_flushes(a->recv_cq, id + 3, UC_WRS - id - 3);
}

/* The ring has 128 entries, and its owner bits repeat after eight laps. */
TEST(a_uc_overflow_is_reported_however_many_laps_it_runs, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	static const uint32_t counts[] = { 129,	    500,	 7 * 128, 7 * 128 + 1,
					   8 * 128, 8 * 128 + 1, 2000 };
	struct ibv_wc wc;

	stop_the_clock();
	FOR_EACH(count, counts) {
		struct end *a = make_deep_uc_end();

		send_to(a, 0, *count);
		assert_int_equal(poll_cq(a->recv_cq, 1, &wc), -EOVERFLOW);
		expect_async_event(IBV_EVENT_CQ_ERR, a->recv_cq);

		post_many(a, IBV_WR_RDMA_WRITE, 0, *count);
		settle();
		assert_int_equal(poll_cq(a->send_cq, 1, &wc), -EOVERFLOW);
		expect_async_event(IBV_EVENT_CQ_ERR, a->send_cq);
	}
}

TEST(under_a_uc_qp_it_grows_only_as_far_as_it_can_hold, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	struct end *a = make_deep_uc_end();
	struct ibv_cq *cq = a->recv_cq;

	assert_int_equal(ibv_resize_cq(cq, 113), EBUSY);
	assert_int_equal(cq->cqe, CQE);
	assert_ok(ibv_resize_cq(cq, 112));
	send_to(a, 0, 112);
	expect_successes(cq, 0, 112);

	destroy(a->qp);
	assert_ok(ibv_resize_cq(cq, 500));
	a = make_unequal_pair(
		&(struct end_attr){ .type = IBV_QPT_UC, .recv_wr = WRS + 100, .recv_cq = cq },
		&(struct end_attr){ .type = IBV_QPT_UC, .send_wr = 500 });
	post_many_recvs(a, 0, 500);
	send_to(a, 0, 500);
	expect_successes(cq, 0, 500);
	expect_copied(a->peer, a, 0, 500 * SLOT_BYTES);
}

#define RACE_WRS (10 * WRS)
#define NAP_EVERY 1500
#define NAP_US 40000

static struct {
	struct end *end;
	atomic_uint received;
	atomic_uint mistakes;
	atomic_bool done;
} race;

/* Naps now and then, so that the context's thread empties the ring too. */
static void *poll_and_nap(void *unused)
{
	const struct end *a = race.end;

	while (!race.done) {
		struct ibv_wc wcs[3];
		int count = poll_cq(a->recv_cq, 1 + race.received % COUNT_OF(wcs), wcs);

		race.mistakes += count < 0;
		if (!count)
			usleep(50);
		for (int i = 0; i < count; i++) {
			size_t slot = slot_of(a, race.received);

			race.mistakes += wcs[i].status || wcs[i].wr_id != race.received ||
					 memcmp(a->data + slot, a->peer->data + slot, SLOT_BYTES);
			memset(a->data + slot, 0, SLOT_BYTES);
			if (++race.received % NAP_EVERY == 0)
				usleep(NAP_US);
		}
	}
	return NULL;
}

/* Posts what there is room for. Returns whether every message has been received. */
static bool feed(struct end *a, uint32_t *posted, uint32_t *sent, uint32_t *acknowledged)
{
	struct ibv_wc wc;

	while (poll_cq(a->peer->send_cq, 1, &wc) == 1)
		race.mistakes += wc.status || wc.wr_id != (*acknowledged)++;
	while (*posted - race.received < WRS)
		post_many_recvs(a, (*posted)++, 1);
	while (*sent - *acknowledged < WRS / 2 && *sent < RACE_WRS)
		post_many(a->peer, IBV_WR_SEND, (*sent)++, 1);
	return race.received == RACE_WRS || race.mistakes;
}

TEST(a_poster_a_poller_and_the_contexts_thread_share_it_without_their_locks, 0)
{
	struct end_attr attr = { .recv_wr = WRS, .pd = make_thread_domain() };
	uint32_t posted = 0, sent = 0, acknowledged = 0;
	pthread_t poller;

	attr.recv_cq = make_cq_in(attr.pd, CQE, NULL, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	memset(&race, 0, sizeof(race));
	race.end = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	assert_ok(pthread_create(&poller, NULL, poll_and_nap, NULL));
	WAIT_UNTIL(feed(race.end, &posted, &sent, &acknowledged));
	race.done = true;
	pthread_join(poller, NULL);
	assert_int_equal(race.mistakes, 0);
	expect_carried(RACE_WRS, RACE_WRS * SLOT_BYTES);
}
