// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Draining a QP on an SRQ that has more messages waiting than the SRQ has WRs. */
#include <infiniband/drain.h>

#include "tests/support/members.h"
#include "tests/support/support.h"

#define QPS 8
#define EACH 16

static struct {
	struct end *pool;
	struct end *members[QPS];
	uint32_t received[QPS];
	uint64_t next_wr;
	bool refills;
	bool last_wqe_seen[QPS];
} server;

static int index_of(uint32_t qp_num)
{
	for (int i = 0; i < QPS; i++)
		if (server.members[i]->qp->qp_num == qp_num)
			return i;
	stop("QP %u is no member", qp_num);
}

static void on_wc(const struct ibv_wc *wc, void *context)
{
	int i = index_of(wc->qp_num);

	check_message(server.pool, wc, server.members[i], server.received[i]++);
	if (server.refills)
		post_many_recvs(server.pool, server.next_wr++, 1);
}

static void on_async_event(const struct ibv_async_event *event, void *context)
{
	if (event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED)
		server.last_wqe_seen[index_of(event->element.qp->qp_num)] = true;
}

/* Every member has acknowledged EACH messages, and the SRQ has WRs for those of one. */
static void build_backlog(int cq_entries)
{
	struct end_attr attr = { .srq = make_srq(EACH, 1), .recv_cq = make_cq(cq_entries, NULL) };

	memset(&server, 0, sizeof(server));
	FOR_EACH(member, server.members)
		*member = make_unequal_pair(&attr, NULL);
	server.pool = server.members[0];
	server.refills = true;
	server.next_wr = EACH;
	post_many_recvs(server.pool, 0, EACH);
	FOR_EACH(member, server.members)
		send_to(*member, 0, EACH);
}

static void drain_member(int i)
{
	struct ibv_drain_attr attr = { .on_wc = on_wc, .on_async_event = on_async_event };

	attr.flags = server.last_wqe_seen[i] ? IBV_DRAIN_LAST_WQE_SEEN : 0;
	assert_ok(ibv_drain_qp(server.members[i]->qp, &attr));
}

static void expect_everything_to_arrive(void)
{
	for (int i = 0; i < QPS; i++)
		while (server.received[i] < EACH)
			on_wc((struct ibv_wc[]){ next_wc(server.pool->recv_cq) }, NULL);
	expect_empty(server.pool->recv_cq);
}

TEST(a_drain_hands_over_every_message_while_its_callback_refills, MODEL | NO_FAULTS)
{
	static const int victims[] = { 0, QPS / 2, QPS - 1 }, cq_sizes[] = { EACH, 1000 };

	FOR_EACH(victim, victims) {
		FOR_EACH(entries, cq_sizes) {
			stop_the_clock();
			build_backlog(*entries);
			drain_member(*victim);
			assert_int_equal(server.received[*victim], EACH);
			expect_everything_to_arrive();
		}
	}
}

TEST(qps_that_failed_together_are_drained_one_by_one, MODEL | NO_FAULTS)
{
	stop_the_clock();
	build_backlog(EACH);
	FOR_EACH(member, server.members)
		move(*member, IBV_QPS_ERR);
	for (int i = QPS; i--;) {
		drain_member(i);
		assert_int_equal(server.received[i], EACH);
	}
	expect_empty(server.pool->recv_cq);
}

TEST(a_handle_is_done_only_when_every_message_has_been_polled, MODEL | NO_FAULTS)
{
	struct ibv_drain *drain;
	uint64_t since = 0;

	stop_the_clock();
	build_backlog(EACH);
	drain = ibv_drain_begin(server.members[QPS - 1]->qp, IBV_DRAIN_RQ, NULL);
	require(drain);
	while (ibv_drain_status(drain) == EINPROGRESS) {
		struct ibv_async_event event;
		struct ibv_wc wc;
		int count = poll_cq(server.pool->recv_cq, 1, &wc);

		require(count > 0 || (!count && keep_waiting(&since)));
		if (count)
			on_wc(&wc, NULL);
		ibv_drain_feed_cq(drain, server.pool->recv_cq, &wc, count);
		if (readable(dut.context->async_fd)) {
			assert_ok(ibv_get_async_event(dut.context, &event));
			ibv_drain_feed_event(drain, &event);
			ibv_ack_async_event(&event);
		}
	}
	assert_ok(ibv_drain_status(drain));
	ibv_drain_end(drain);
	assert_int_equal(server.received[QPS - 1], EACH);
	expect_everything_to_arrive();
}

TEST(a_drain_after_the_devices_removal_hands_over_every_message, MODEL | NO_FAULTS)
{
	stop_the_clock();
	build_backlog(EACH);
	mana_sim_remove_device();
	for (int i = QPS; i--;) {
		drain_member(i);
		assert_int_equal(server.received[i], EACH);
	}
}

TEST(a_drain_that_never_refills_ends_and_the_messages_wait, MODEL | NO_FAULTS)
{
	build_backlog(EACH);
	server.refills = false;
	drain_member(QPS - 1);
	assert_int_equal(server.received[QPS - 1], 0);

	server.refills = true;
	post_many_recvs(server.pool, server.next_wr++, 1);
	expect_everything_to_arrive();
}
