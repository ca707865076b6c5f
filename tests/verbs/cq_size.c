// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a CQ pins, what it holds, and resizing it. */
#include "tests/support/pinned.h"
#include "tests/support/support.h"

#define CQE_BYTES 64
#define SMALLEST_RING_BYTES 4096

/* What a provider pins that gives a CQ one ring, with no entry to spare. */
static size_t plain_ring_bytes(int entries)
{
	size_t bytes = SMALLEST_RING_BYTES;

	while (bytes < (size_t)entries * CQE_BYTES)
		bytes *= 2;
	return bytes;
}

/* A CQ keeps its rings when its QP has gone. */
static size_t pinned_with_one_qp(int entries)
{
	struct end *peer = make_end(NULL), *a;
	uint64_t before = mana_sim_counter("pinned_bytes");
	struct ibv_cq *cq = make_cq(entries, NULL);

	a = make_end(&(struct end_attr){ .send_cq = cq, .recv_cq = cq });
	connect_ends(a, peer);
	expect_usable(a);
	destroy(a->qp);
	destroy(a->mr);
	return mana_sim_counter("pinned_bytes") - before;
}

TEST(a_cq_pins_what_its_size_calls_for, MODEL)
{
	static const int sizes[] = { 1, 16, 63, 64, 65, 500, 1000, 1024, 2048 };

	FOR_EACH(entries, sizes)
		assert_in_range(pinned_with_one_qp(*entries), 1, 2 * plain_ring_bytes(*entries));
}

TEST(a_huge_cq_pins_little_until_its_qps_need_more, MODEL)
{
	assert_in_range(pinned_with_one_qp(1 << 20), 1, 1 << 20);
	mana_sim_set_memlock(8 << 20);
	assert_in_range(pinned_with_one_qp(1 << 20), 1, 256 << 10);
}

TEST(the_room_of_a_destroyed_qp_is_used_again, MODEL)
{
	struct pinned *pinned = count_pinned_memory();
	struct ibv_cq *cq = make_cq_in(pinned->pd, 64, NULL, 0);
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq, .buffer_bytes = 64 };
	struct end *survivor = make_unequal_pair(&attr, NULL);
	size_t bytes = 0;

	for (int round = 0; round < 100; round++) {
		struct end *a = make_unequal_pair(&attr, NULL);

		/* The completions are never read. */
		post_many_recvs(a, 0, 16);
		post_many(a->peer, IBV_WR_SEND, 0, 16);
		expect_successes(a->peer->send_cq, 0, 16);
		destroy(a->qp);
		if (round == 10)
			bytes = pinned->cq_bytes;
	}
	assert_int_equal(pinned->cq_bytes, bytes);
	expect_empty(cq);
	post_many(survivor, IBV_WR_RDMA_WRITE, 0, 1);
	expect_success(cq, 0);
}

TEST(unread_cqes_from_before_a_reset_overflow_nothing, MODEL | NO_FAULTS)
{
	struct ibv_cq *cq = make_cq(32, NULL);
	struct end *a = make_unequal_pair(&(struct end_attr){ .recv_cq = cq }, NULL);
	struct end *quiet = make_unequal_pair(&(struct end_attr){ .recv_cq = cq }, NULL);

	post_many_recvs(quiet, 0, 1);
	post_many(quiet->peer, IBV_WR_SEND, 0, 1);
	expect_success(quiet->peer->send_cq, 0);
	for (int round = 0; round < 100; round++) {
		post_many_recvs(a, 1, 16);
		post_many(a->peer, IBV_WR_SEND, 1, 16);
		expect_successes(a->peer->send_cq, 1, 16);
		reconnect(a);
	}
	assert_int_equal(expect_success(cq, 0).qp_num, quiet->qp->qp_num);
	expect_empty(cq);
	expect_copied(quiet->peer, quiet, 0, SLOT_BYTES);
}

TEST(every_setting_of_the_spare_entries_is_still_taken, 0)
{
	static const char *const settings[] = { "8", "1000", "16k" };

	FOR_EACH(spare, settings) {
		set_variable("MANA_CQ_SPARE", *spare);
		reopen_device();
		expect_usable(make_pair(NULL));
	}
}

/* Leaves @count completions unread in each of the end's CQs. */
static void complete_unread(struct end *a, uint64_t first, uint32_t count)
{
	post_many_recvs(a, first, count);
	post_many(a->peer, IBV_WR_SEND, first, count);
	expect_successes(a->peer->send_cq, first, count);
	post_many(a, IBV_WR_RDMA_WRITE, first, count);
}

TEST(resizing_keeps_the_completions_and_the_arm, 0)
{
	static const int sizes[] = { 100, 5000, 16, 16, 1 << 20, 32 };
	struct end *a = make_unequal_pair(&(struct end_attr){ .channel = make_channel() }, NULL);
	uint64_t id = 0;

	FOR_EACH(entries, sizes) {
		complete_unread(a, id, 10);
		expect_successes(a->recv_cq, id, 3);
		expect_successes(a->send_cq, id, 3);
		assert_ok(ibv_resize_cq(a->recv_cq, *entries));
		assert_ok(ibv_resize_cq(a->send_cq, *entries));
		assert_true(a->recv_cq->cqe >= *entries);
		expect_successes(a->recv_cq, id + 3, 7);
		expect_successes(a->send_cq, id + 3, 7);
		id += 10;
	}
	expect_copied(a->peer, a, 0, id * SLOT_BYTES);

	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	assert_ok(ibv_resize_cq(a->recv_cq, 3000));
	complete_unread(a, id, 1);
	expect_cq_event(a->recv_cq);
	expect_success(a->recv_cq, id);
}

TEST(resizing_keeps_a_flush_that_is_half_read, 0)
{
	struct end *a = make_pair(NULL);

	post_many_recvs(a, 0, 10);
	move(a, IBV_QPS_ERR);
	expect_flushes(a->recv_cq, 0, 4);
	assert_ok(ibv_resize_cq(a->recv_cq, 1000));
	expect_flushes(a->recv_cq, 4, 6);
	expect_empty(a->recv_cq);
}

static void expect_grown_cq_to_hold(enum ibv_qp_type type)
{
	enum {
		WRS = 1000
	};
	struct end_attr attr = { .type = type, .recv_wr = WRS, .recv_cq = make_cq(4, NULL) };
	struct end *a =
		make_unequal_pair(&attr, &(struct end_attr){ .type = type, .send_wr = WRS });

	assert_ok(ibv_resize_cq(a->recv_cq, WRS));
	post_many_recvs(a, 0, WRS);
	post_many(a->peer, IBV_WR_SEND, 0, WRS);
	expect_successes(a->peer->send_cq, 0, WRS);
	expect_successes(a->recv_cq, 0, WRS);
	expect_copied(a->peer, a, 0, WRS * SLOT_BYTES);
	if (have(MODEL))
		assert_int_equal(counted("rnr_naks"), 0);
}

TEST(a_cq_that_has_grown_holds_its_new_size_and_keeps_no_sender_waiting, 0)
{
	expect_grown_cq_to_hold(IBV_QPT_RC);
}

TEST(so_does_one_whose_qp_is_uc, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	expect_grown_cq_to_hold(IBV_QPT_UC);
}

TEST(growing_is_refused_only_if_the_qps_could_then_overflow_their_ring, 0)
{
	struct end_attr attr = { .recv_wr = 100, .recv_cq = make_cq(100, NULL) };
	struct end *a = make_unequal_pair(&attr, NULL);

	make_end(&attr);
	assert_ok(ibv_resize_cq(attr.recv_cq, 1000));
	assert_ok(ibv_resize_cq(attr.recv_cq, 100));
	make_end(&attr);
	assert_ok(ibv_resize_cq(attr.recv_cq, 200));
	assert_int_equal(ibv_resize_cq(attr.recv_cq, 300), EBUSY);
	assert_int_equal(attr.recv_cq->cqe, 200);
	expect_usable(a->peer);
}

TEST(a_bad_new_size_is_refused_and_changes_nothing, 0)
{
	struct end *a = make_pair(NULL);
	int before = a->recv_cq->cqe;
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(dut.context, &device));
	assert_int_equal(ibv_resize_cq(a->recv_cq, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(a->recv_cq, -1), EINVAL);
	assert_int_equal(ibv_resize_cq(a->recv_cq, device.max_cqe + 1), EINVAL);
	assert_int_equal(a->recv_cq->cqe, before);
	expect_usable(a->peer);
}

TEST(a_cq_cannot_shrink_below_what_it_holds, 0)
{
	struct end *a = make_pair(NULL);

	complete_unread(a, 0, 10);
	assert_int_equal(ibv_resize_cq(a->recv_cq, 9), EINVAL);
	assert_ok(ibv_resize_cq(a->recv_cq, 10));
	expect_successes(a->recv_cq, 0, 10);
}

TEST(the_firmwares_largest_ring_can_be_filled_to_its_last_entry, MODEL | NO_FAULTS)
{
	enum {
		WRS = 2048
	};
	struct end_attr attr = { .recv_wr = WRS };
	struct end *a;

	stop_the_clock();
	set_faults("max-cqe=%d", WRS);
	attr.send_cq = attr.recv_cq = make_cq(WRS, NULL);
	a = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	assert_ok(ibv_resize_cq(a->recv_cq, 2 * WRS));
	post_many_recvs(a, 0, WRS);
	post_many(a->peer, IBV_WR_SEND, 0, WRS);
	expect_successes(a->peer->send_cq, 0, WRS);
	mana_sim_advance(300 * NS_PER_MS);
	expect_successes(a->recv_cq, 0, WRS);
	expect_copied(a->peer, a, 0, a->attr.buffer_bytes);
	expect_no_async_event();
}
