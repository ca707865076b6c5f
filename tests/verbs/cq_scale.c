// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Thousands of QPs on one CQ, and thousands of CQs on one channel. */
#include "tests/support/support.h"

#define CROWD 4000
#define CQ_ENTRIES 1000
/* So many messages give fewer completions than the CQ was asked to hold. */
#define MESSAGES_AT_ONCE 400

static struct end *crowd[CROWD];

static bool none(unsigned int index)
{
	return false;
}

static bool all(unsigned int index)
{
	return true;
}

static bool early_ones(unsigned int index)
{
	return index < CROWD / 2;
}

static bool late_ones(unsigned int index)
{
	return index >= CROWD / 2;
}

static bool every_third(unsigned int index)
{
	return index % 3 == 1;
}

static void make_crowd(struct end_attr attr, bool (*is_on_srq)(unsigned int))
{
	struct ibv_srq *srq = make_srq(MESSAGES_AT_ONCE, 1);

	attr.buffer_bytes = 16 * SLOT_BYTES;
	attr.send_sge = attr.recv_sge = 1;
	for (unsigned int i = 0; i < CROWD; i++) {
		attr.srq = is_on_srq(i) ? srq : NULL;
		crowd[i] = make_end(&attr);
		if (i % 2)
			connect_ends(crowd[i - 1], crowd[i]);
	}
}

/* Each of a run of QPs receives a message from its peer. A WR's id is its owner's index. */
static void exchange(struct ibv_cq *cq, unsigned int first)
{
	unsigned int receives = 0;

	for (unsigned int i = first; i < first + MESSAGES_AT_ONCE; i++)
		post_recv(crowd[i], i, 0, SLOT_BYTES);
	for (unsigned int i = first; i < first + MESSAGES_AT_ONCE; i++)
		post(crowd[i], IBV_WR_SEND, i, SLOT_BYTES, SLOT_BYTES);
	for (int i = 0; i < 2 * MESSAGES_AT_ONCE; i++) {
		struct ibv_wc wc = next_wc(cq);
		unsigned int receiver = first;

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_in_range(wc.wr_id, first, first + MESSAGES_AT_ONCE - 1);
		if (wc.opcode != IBV_WC_RECV)
			continue;
		while (crowd[receiver]->qp->qp_num != wc.qp_num)
			require(++receiver < CROWD);
		expect_pattern(crowd[wc.wr_id]->data, SLOT_BYTES, crowd[receiver]->peer->seed,
			       SLOT_BYTES);
		receives++;
	}
	assert_int_equal(receives, MESSAGES_AT_ONCE);
}

static void expect_crowd_to_work(bool (*is_on_srq)(unsigned int))
{
	struct ibv_cq *cq = make_cq(CQ_ENTRIES, NULL);
	struct end_attr attr = { .send_wr = 4, .recv_wr = 4, .send_cq = cq, .recv_cq = cq };

	make_crowd(attr, is_on_srq);
	/* The adapter reports on each of these, though the program is owed no completion. */
	FOR_EACH(end, crowd)
		post_unsignalled(*end, IBV_WR_RDMA_WRITE, 0, 2 * SLOT_BYTES, SLOT_BYTES);
	expect_carried(CROWD, CROWD * SLOT_BYTES);
	for (unsigned int first = 0; first < CROWD; first += MESSAGES_AT_ONCE)
		exchange(cq, first);
	expect_empty(cq);
	expect_carried(2 * CROWD, 2 * CROWD * SLOT_BYTES);
}

TEST(plain_qps_share_a_small_cq, MODEL)
{
	expect_crowd_to_work(none);
}

TEST(qps_on_an_srq_share_a_small_cq, MODEL)
{
	expect_crowd_to_work(all);
}

TEST(plain_qps_join_those_on_an_srq, MODEL)
{
	expect_crowd_to_work(early_ones);
}

TEST(qps_on_an_srq_join_plain_ones, MODEL)
{
	expect_crowd_to_work(late_ones);
}

TEST(both_kinds_of_qp_come_in_turn, MODEL)
{
	expect_crowd_to_work(every_third);
}

#define DEEP_WRS 1000

static void expect_lone_qp_to_lose_nothing(enum ibv_qp_type type)
{
	struct end_attr attr = { .type = type, .send_wr = DEEP_WRS, .recv_wr = DEEP_WRS };
	struct end_attr peer_attr = attr;
	struct end *a;

	attr.send_cq = make_cq(16, NULL);
	peer_attr.recv_cq = make_cq(16, NULL);
	a = make_unequal_pair(&attr, &peer_attr);
	post_many_recvs(a->peer, 0, DEEP_WRS);
	post_many(a, IBV_WR_SEND, 0, DEEP_WRS);
	WAIT_UNTIL(counted("messages_received") == DEEP_WRS);
	expect_successes(a->send_cq, 0, DEEP_WRS);
	expect_successes(a->peer->recv_cq, 0, DEEP_WRS);
	expect_copied(a, a->peer, 0, DEEP_WRS * SLOT_BYTES);
	expect_no_async_event();
}

TEST(a_lone_qp_that_exceeds_cqe_many_times_over_loses_nothing, MODEL)
{
	expect_lone_qp_to_lose_nothing(IBV_QPT_RC);
}

TEST(nor_does_a_uc_qp, MODEL | KERNEL_7_3)
{
	expect_lone_qp_to_lose_nothing(IBV_QPT_UC);
}

/* Leaves @count receives unread on a CQ of 16, whose ring has 64 entries. Returns the CQ. */
static struct ibv_cq *overrun(uint32_t count, uint32_t read_first)
{
	struct end_attr attr = { .recv_cq = make_cq(16, NULL) };
	struct end *a;

	make_end(&attr);
	attr.recv_wr = 2048;
	a = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = 2048 });
	post_many_recvs(a, 0, read_first + count);
	post_many(a->peer, IBV_WR_SEND, 0, read_first);
	expect_successes(a->recv_cq, 0, read_first);
	post_many(a->peer, IBV_WR_SEND, read_first, count);
	expect_successes(a->peer->send_cq, 0, read_first + count);
	return attr.recv_cq;
}

/*
 * Three owner bits tell eight laps of a ring apart. So a ring that is overwritten seven or eight
 * times over looks empty, or just as full as it should be.
 */
TEST(an_overrun_of_a_shared_cq_is_reported_at_any_number_of_laps, MODEL | NO_FAULTS)
{
	stop_the_clock();
	for (uint32_t count = 96; count < 18 * 64; count += 32) {
		struct ibv_cq *cq = overrun(count, count % 3);
		struct ibv_wc wc;

		/* A poll may find the ring empty, but must never take what is left for the first.
		 */
		if (count % 5)
			assert_in_set(poll_cq(cq, 1, &wc), ((uintmax_t[]){ 0, -EOVERFLOW }), 2);
		mana_sim_advance(300 * NS_PER_MS);
		expect_async_event(IBV_EVENT_CQ_ERR, cq);
		assert_int_equal(poll_cq(cq, 1, &wc), -EOVERFLOW);
	}
}

TEST(five_hundred_deep_qps_share_one_ring_and_are_polled_in_order, MODEL)
{
	struct end_attr attr = { .send_wr = 128, .recv_wr = 512, .send_sge = 1, .recv_sge = 1 };
	struct ibv_cq *senders = make_cq(16, NULL);
	unsigned int rings;

	attr.send_cq = attr.recv_cq = make_cq(1024, NULL);
	for (unsigned int i = 0; i < 500; i++)
		crowd[i] = make_unequal_pair(
			&attr, &(struct end_attr){ .send_cq = senders, .recv_cq = senders });
	for (uint64_t id = 0; id < 1000; id++) {
		struct end *a = crowd[id * 7 % 500];

		post_recv(a, id, 0, SLOT_BYTES);
		post(a->peer, IBV_WR_SEND, id, 0, SLOT_BYTES);
		expect_success(senders, id);
	}
	expect_successes(attr.recv_cq, 0, 1000);
	for (unsigned int i = 0; i < 500; i++) {
		expect_copied(crowd[i]->peer, crowd[i], 0, SLOT_BYTES);
		destroy(crowd[i]->qp);
	}
	rings = mana_sim_live_objects(MANA_SIM_CQ);
	destroy(attr.recv_cq);
	assert_int_equal(mana_sim_live_objects(MANA_SIM_CQ), rings - 1);
}

TEST(qps_fail_together_and_are_destroyed_with_completions_unread, MODEL)
{
	enum {
		MESSAGES = 4,
		RECEIVES = 6
	};
	static uint32_t completed[CROWD];
	struct end_attr attr = { .send_wr = MESSAGES, .recv_wr = RECEIVES };
	struct ibv_wc wc;

	attr.send_cq = make_cq(CROWD * MESSAGES, NULL);
	attr.recv_cq = make_cq(CROWD * RECEIVES, NULL);
	make_crowd(attr, none);
	for (uint64_t i = 0; i < CROWD; i++)
		post_many_recvs(crowd[i], i << 32, RECEIVES);
	FOR_EACH(end, crowd)
		post_many(*end, IBV_WR_SEND, RECEIVES, MESSAGES);
	expect_carried(CROWD * MESSAGES, CROWD * MESSAGES * SLOT_BYTES);
	FOR_EACH(end, crowd)
		move(*end, IBV_QPS_ERR);

	/* The odd QPs are destroyed from the last one back, with a poll before each. */
	for (uint64_t last_alive = CROWD; poll_cq(attr.recv_cq, 1, &wc) == 1;) {
		uint64_t index = wc.wr_id >> 32;

		require(index < CROWD && (index % 2 == 0 || index < last_alive));
		assert_int_equal((uint32_t)wc.wr_id, completed[index]);
		assert_int_equal(wc.status, completed[index]++ < MESSAGES ? IBV_WC_SUCCESS :
									    IBV_WC_WR_FLUSH_ERR);
		if (last_alive) {
			destroy(crowd[last_alive - 1]->qp);
			last_alive -= 2;
		}
	}
	for (unsigned int i = 0; i < CROWD; i += 2) {
		assert_int_equal(completed[i], RECEIVES);
		expect_pattern(crowd[i]->data, MESSAGES * SLOT_BYTES, crowd[i]->peer->seed,
			       RECEIVES * SLOT_BYTES);
	}
}

/* There are more of them than the adapter has PDs. */
TEST(each_of_many_armed_cqs_wakes_for_its_flush, MODEL)
{
	struct end_attr attr = { .send_wr = 1, .recv_wr = 1, .buffer_bytes = SLOT_BYTES };
	struct ibv_comp_channel *channel = make_channel();

	for (int i = 0; i < 1500; i++) {
		struct end *a;

		attr.send_cq = attr.recv_cq = make_cq(4, channel);
		a = make_end(&attr);
		bring_up(a, IBV_QPS_RTS);
		post_many_recvs(a, 0, 1);
		assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
		move(a, IBV_QPS_ERR);
		expect_cq_event(a->recv_cq);
		expect_flushes(a->recv_cq, 0, 1);
	}
	make_pd();
}
