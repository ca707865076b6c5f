// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The drain library on a device with a real provider: the model, rxe or an adapter. The environment
 * chooses it, as tests/support/device.h describes.
 */
#include <infiniband/drain.h>

#include "tests/support/support.h"

#define FIRST_SEND 0
#define FIRST_RECV 512
#define BOTH (IBV_DRAIN_SQ | IBV_DRAIN_RQ)

static struct {
	struct ibv_wc wc[1024];
	unsigned int count;
	unsigned int last_wqe_events;
} seen;

static void on_wc(const struct ibv_wc *wc, void *context)
{
	require(seen.count < COUNT_OF(seen.wc));
	seen.wc[seen.count++] = *wc;
}

static void on_async_event(const struct ibv_async_event *event, void *context)
{
	seen.last_wqe_events += event->event_type == IBV_EVENT_QP_LAST_WQE_REACHED;
}

static int drain_with(int (*call)(struct ibv_qp *, const struct ibv_drain_attr *), struct end *end,
		      uint32_t flags)
{
	struct ibv_drain_attr attr = { .flags = flags,
				       .on_wc = on_wc,
				       .on_async_event = on_async_event };

	memset(&seen, 0, sizeof(seen));
	return call(end->qp, &attr);
}

static void drain(struct end *end)
{
	assert_ok(drain_with(ibv_drain_qp, end, 0));
}

/* Checks that @count ids from @first were seen in order, and returns how many had succeeded. */
static uint32_t expect_seen(const struct end *end, uint64_t first, uint32_t count)
{
	uint32_t found = 0, successes = 0;

	for (const struct ibv_wc *wc = seen.wc; wc < seen.wc + seen.count; wc++) {
		if (wc->qp_num != end->qp->qp_num || wc->wr_id / FIRST_RECV != first / FIRST_RECV)
			continue;
		assert_int_equal(wc->wr_id, first + found);
		if (wc->status == IBV_WC_SUCCESS)
			assert_int_equal(successes++, found);
		found++;
	}
	assert_int_equal(found, count);
	return successes;
}

static void expect_nothing_left(const struct end *end)
{
	settle();
	expect_empty(end->send_cq);
	expect_empty(end->recv_cq);
}

/* Posts until both queues refuse. The peer has no receives, so the SENDs stay outstanding. */
static void fill(struct end *end, unsigned int flags, uint32_t *sends, uint32_t *recvs)
{
	for (*sends = 0; !try_post(end, IBV_WR_SEND, FIRST_SEND + *sends, 0, 8, flags); ++*sends)
		require(*sends < FIRST_RECV);
	for (*recvs = 0; !try_post_recv(end, FIRST_RECV + *recvs, 0, 8); ++*recvs)
		require(*recvs < FIRST_RECV);
	assert_true(*sends >= end->attr.send_wr && *recvs >= end->attr.recv_wr);
}

TEST(successes_come_first_and_the_rest_is_flushed, 0)
{
	struct end *a = make_pair(NULL);

	post_many_recvs(a, FIRST_RECV, 5);
	post_many_recvs(a->peer, FIRST_RECV, 3);
	post_many(a, IBV_WR_SEND, FIRST_SEND, 8);
	expect_successes(a->peer->recv_cq, FIRST_RECV, 3);
	expect_success(a->send_cq, FIRST_SEND);
	expect_carried(3, 3 * SLOT_BYTES);

	drain(a);
	assert_in_range(expect_seen(a, FIRST_SEND + 1, 7), 0, 2);
	assert_int_equal(expect_seen(a, FIRST_RECV, 5), 0);
	assert_int_equal(seen.count, 12);
	assert_int_equal(seen.wc[11].status, IBV_WC_WR_FLUSH_ERR);
	assert_memory_equal(a->peer->data + slot_of(a, FIRST_RECV), a->data, 3 * SLOT_BYTES);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	expect_nothing_left(a);
}

TEST(full_queues_of_unsignalled_sends, 0)
{
	struct end *a = make_pair(NULL);
	uint32_t sends, recvs;

	fill(a, 0, &sends, &recvs);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_SEND, sends), 0);
	assert_int_equal(expect_seen(a, FIRST_RECV, recvs), 0);
	expect_nothing_left(a);
}

TEST(a_queue_full_of_unsignalled_successes, 0)
{
	struct end *a = make_pair(NULL);
	uint32_t count = a->cap.max_send_wr;

	for (uint32_t id = 0; id < count; id++)
		post_unsignalled(a, IBV_WR_RDMA_WRITE, id, slot_of(a, id), SLOT_BYTES);
	WAIT_UNTIL(!memcmp(a->data, a->peer->data, count * SLOT_BYTES));
	expect_carried(count, count * SLOT_BYTES);

	/* A write that the sender does not know to have arrived is flushed. */
	drain(a);
	assert_int_equal(expect_seen(a, count - seen.count, seen.count), 0);
	expect_nothing_left(a);
}

TEST(any_state_and_any_number_of_calls, 0)
{
	static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR,
						    IBV_QPS_RTS, IBV_QPS_ERR };

	FOR_EACH(from, states) {
		struct end *a = make_end(NULL);
		uint32_t recvs = *from == IBV_QPS_RESET ? 0 : 4;

		bring_up(a, *from == IBV_QPS_ERR ? IBV_QPS_RTS : *from);
		post_many_recvs(a, FIRST_RECV, recvs);
		if (*from == IBV_QPS_ERR)
			move(a, IBV_QPS_ERR);
		drain(a);
		assert_int_equal(expect_seen(a, FIRST_RECV, recvs), 0);
		assert_int_equal(state_of(a), recvs ? IBV_QPS_ERR : IBV_QPS_RESET);
		drain(a);
		assert_int_equal(seen.count, 0);
		expect_nothing_left(a);
		assert_ok(drain_with(ibv_drain_rq, a, 0));
	}
}

TEST(one_queue_at_a_time_and_then_a_new_connection, 0)
{
	struct end *a = make_pair(NULL);

	post_many(a, IBV_WR_SEND, FIRST_SEND, 3);
	post_many_recvs(a, FIRST_RECV, 4);
	assert_ok(drain_with(ibv_drain_rq, a, 0));
	expect_seen(a, FIRST_RECV, 4);
	assert_int_equal(seen.count, 4);
	assert_ok(drain_with(ibv_drain_sq, a, 0));
	expect_seen(a, FIRST_SEND, 3);
	assert_int_equal(seen.count, 3);
	reconnect(a);
	expect_usable(a);
}

TEST(a_qp_that_failed_by_itself, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });

	post_many_recvs(a, FIRST_RECV, 4);
	post_many(a, IBV_WR_SEND, FIRST_SEND, 1);
	assert_int_not_equal(next_wc(a->send_cq).status, IBV_WC_SUCCESS);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_RECV, 4), 0);
	expect_nothing_left(a);
}

TEST(sends_to_a_peer_that_has_gone, 0)
{
	struct end *a = make_pair(NULL);

	move(a->peer, IBV_QPS_RESET);
	post_many(a, IBV_WR_RDMA_WRITE, FIRST_SEND, 6);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_SEND, 6), 0);
	expect_untouched(a->peer, 0, 6 * SLOT_BYTES);
}

TEST(a_live_qp_on_the_same_cq_loses_nothing, 0)
{
	struct ibv_cq *cq = make_cq(128, NULL);
	struct end_attr shared = { .send_cq = cq, .recv_cq = cq };
	struct end *a = make_unequal_pair(&shared, NULL), *live = make_unequal_pair(&shared, NULL);

	post_many(a, IBV_WR_SEND, FIRST_SEND, 5);
	post_many_recvs(a, FIRST_RECV, 5);
	post_many(live, IBV_WR_RDMA_WRITE, FIRST_SEND, 10);
	drain(a);
	expect_seen(a, FIRST_SEND, 5);
	expect_seen(a, FIRST_RECV, 5);
	while (seen.count < 20)
		on_wc((struct ibv_wc[]){ next_wc(cq) }, NULL);
	assert_int_equal(expect_seen(live, FIRST_SEND, 10), 10);
	expect_copied(live, live->peer, 0, 10 * SLOT_BYTES);
	expect_carried(10, 10 * SLOT_BYTES);
	expect_usable(live);
}

TEST(markers_first, 0)
{
	struct end *a = make_pair(NULL);

	post_many(a, IBV_WR_SEND, FIRST_SEND, 3);
	post_many_recvs(a, FIRST_RECV, 4);
	assert_ok(drain_with(ibv_drain_qp, a, IBV_DRAIN_MARKERS_FIRST));
	assert_int_equal(expect_seen(a, FIRST_SEND, 3) + expect_seen(a, FIRST_RECV, 4), 0);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	expect_nothing_left(a);

	/* On an idle QP the send marker goes out, and takes none of the peer's receives. */
	reconnect(a);
	post_many_recvs(a->peer, FIRST_RECV, 1);
	assert_ok(drain_with(ibv_drain_qp, a, IBV_DRAIN_MARKERS_FIRST));
	assert_int_equal(seen.count, 0);
	expect_nothing_left(a->peer);
}

TEST(an_unreliable_connection, KERNEL_7_3)
{
	struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });

	post_many_recvs(a, FIRST_RECV, 4);
	post_many(a, IBV_WR_RDMA_WRITE, FIRST_SEND, 6);
	drain(a);
	expect_seen(a, FIRST_SEND, 6);
	assert_int_equal(expect_seen(a, FIRST_RECV, 4), 0);
	expect_nothing_left(a);
}

TEST(a_ud_qp_drains, 0)
{
	struct end *a = make_end(NULL);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = dut.port, .qkey = 5 };
	struct ibv_qp_init_attr init = { .send_cq = a->send_cq,
					 .recv_cq = a->recv_cq,
					 .cap = { 4, 4, 1, 1 },
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp = ibv_create_qp(dut.pd, &init);

	a->qp = own(qp);
	assert_ok(ibv_modify_qp(qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	post_many_recvs(a, FIRST_RECV, 3);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_RECV, 3), 0);
}

TEST(two_handles_share_a_cq_in_one_loop, 0)
{
	struct ibv_cq *cq = make_cq(256, NULL);
	struct end *ends[2];
	struct ibv_drain *drains[2];
	uint32_t sends, recvs;
	uint64_t since = 0;

	memset(&seen, 0, sizeof(seen));
	for (int i = 0; i < 2; i++) {
		ends[i] =
			make_unequal_pair(&(struct end_attr){ .send_cq = cq, .recv_cq = cq }, NULL);
		fill(ends[i], IBV_SEND_SIGNALED, &sends, &recvs);
		drains[i] = ibv_drain_begin(ends[i]->qp, BOTH, NULL);
		require(drains[i]);
	}
	for (int busy = 1; busy;) {
		struct ibv_wc wc;
		int count = poll_cq(cq, 1, &wc);

		require(count > 0 || (!count && keep_waiting(&since)));
		if (count && !ibv_drain_is_marker(&wc))
			on_wc(&wc, NULL);
		busy = ibv_drain_feed_cq(drains[0], cq, &wc, count) |
		       ibv_drain_feed_cq(drains[1], cq, &wc, count);
	}
	for (int i = 0; i < 2; i++) {
		ibv_drain_end(drains[i]);
		expect_seen(ends[i], FIRST_SEND, sends);
		expect_seen(ends[i], FIRST_RECV, recvs);
	}
	expect_empty(cq);
}

TEST(a_removed_device_gives_everything_back, MODEL)
{
	struct end *a = make_pair(NULL);

	post_many(a, IBV_WR_SEND, FIRST_SEND, 3);
	post_many_recvs(a, FIRST_RECV, 4);
	mana_sim_remove_device();
	expect_async_event(IBV_EVENT_DEVICE_FATAL, NULL);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_SEND, 3) + expect_seen(a, FIRST_RECV, 4), 0);
}

TEST(a_drain_may_begin_before_the_provider_has_heard_of_the_removal, MODEL)
{
	for (int round = 0; round < 20; round++) {
		struct end *a =
			make_pair(&(struct end_attr){ .srq = round % 2 ? make_srq(16, 1) : NULL });

		post_many(a, IBV_WR_SEND, FIRST_SEND, 3);
		mana_sim_remove_device();
		drain(a);
		assert_int_equal(expect_seen(a, FIRST_SEND, 3), 0);
		destroy_all();
		mana_sim_restore_device();
		reopen_device();
	}
}

TEST(srq_buffers_are_handed_on_or_left_for_other_qps, 0)
{
	struct end_attr on_srq = { .srq = make_srq(16, 1) };
	struct end *a = make_unequal_pair(&on_srq, NULL), *live = make_unequal_pair(&on_srq, NULL);

	post_many_recvs(a, FIRST_RECV, 8);
	post_many(a->peer, IBV_WR_SEND, FIRST_SEND, 3);
	expect_successes(a->peer->send_cq, FIRST_SEND, 3);
	post_many(a, IBV_WR_SEND, FIRST_SEND, 2);
	drain(a);
	assert_int_equal(expect_seen(a, FIRST_SEND, 2), 0);
	assert_int_equal(expect_seen(a, FIRST_RECV, 3), 3);
	assert_int_equal(seen.last_wqe_events, 1);
	assert_memory_equal(a->data + slot_of(a, FIRST_RECV), a->peer->data, 3 * SLOT_BYTES);
	expect_nothing_left(a);

	post_many(live->peer, IBV_WR_SEND, FIRST_SEND, 5);
	expect_successes(live->recv_cq, FIRST_RECV + 3, 5);
	assert_memory_equal(a->data + slot_of(a, FIRST_RECV + 3), live->peer->data, 5 * SLOT_BYTES);
	expect_carried(8, 8 * SLOT_BYTES);
}

TEST(srq_event_that_was_read_earlier, 0)
{
	struct end *a = make_unequal_pair(&(struct end_attr){ .srq = make_srq(16, 1) }, NULL);

	post_many_recvs(a, FIRST_RECV, 4);
	post_many(a->peer, IBV_WR_SEND, FIRST_SEND, 2);
	expect_successes(a->peer->send_cq, FIRST_SEND, 2);
	move(a, IBV_QPS_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, a->qp);
	assert_ok(drain_with(ibv_drain_qp, a, IBV_DRAIN_LAST_WQE_SEEN));
	assert_int_equal(expect_seen(a, FIRST_RECV, 2), 2);
	assert_int_equal(seen.last_wqe_events, 0);
	drain(a);
	assert_int_equal(seen.count, 0);
}

TEST(srq_qp_that_never_connected, 0)
{
	struct end *a = make_end(&(struct end_attr){ .srq = make_srq(16, 1) });

	post_many_recvs(a, FIRST_RECV, 4);
	drain(a);
	move(a, IBV_QPS_INIT);
	drain(a);
	assert_int_equal(seen.last_wqe_events, 1);
	assert_int_equal(seen.count, 0);
}

int main(int argc, char **argv)
{
	return run_declared_tests(argc, argv);
}
