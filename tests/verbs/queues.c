// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Lists, selective signalling, the order of completions and the depth of the queues. */
#include "tests/support/support.h"

/* A list of signalled WRs with ids from 0, each at its slot. */
static struct send *make_list(struct end *a, enum ibv_wr_opcode opcode, uint32_t count)
{
	struct send *list = own(calloc(count, sizeof(*list)));

	for (uint32_t i = 0; i < count; i++)
		build_send(&list[i], a, opcode, i, slot_of(a, i), SLOT_BYTES)->next =
			i + 1 < count ? &list[i + 1].wr : NULL;
	return list;
}

static void complete_every_fifth(enum ibv_qp_type type)
{
	struct end *a = make_pair(&(struct end_attr){ .type = type, .send_wr = 40, .recv_wr = 40 });
	struct send *list = make_list(a, IBV_WR_SEND, 40);

	for (int i = 0; i < 40; i++)
		list[i].wr.send_flags = i % 5 == 4 ? IBV_SEND_SIGNALED : 0;
	for (int round = 0; round < 4; round++) {
		post_many_recvs(a->peer, 0, 40);
		assert_ok(submit(a, &list->wr));
		for (int i = 4; i < 40; i += 5)
			expect_success(a->send_cq, i);
		expect_successes(a->peer->recv_cq, 0, 40);
	}
	expect_empty(a->send_cq);
	expect_copied(a, a->peer, 0, 40 * SLOT_BYTES);
	expect_carried(160, 160 * SLOT_BYTES);
}

TEST(only_signalled_wrs_complete_and_they_free_the_rest, 0)
{
	complete_every_fifth(IBV_QPT_RC);
}

TEST(uc_signals_selectively, KERNEL_7_3)
{
	complete_every_fifth(IBV_QPT_UC);
}

TEST(sq_sig_all_signals_every_wr, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .signal_all = true });

	post_unsignalled(a, IBV_WR_RDMA_WRITE, 0, 0, 10);
	post_unsignalled(a, IBV_WR_RDMA_READ, 1, 10, 10);
	post(a, IBV_WR_RDMA_WRITE, 2, 20, 10);
	expect_successes(a->send_cq, 0, 3);
	expect_empty(a->send_cq);
}

TEST(a_list_rings_one_doorbell, MODEL)
{
	struct end *a = make_pair(NULL);
	struct send *list = make_list(a, IBV_WR_RDMA_WRITE, 16);
	uint64_t before;

	set_pace(MANA_SIM_MANUAL_CLOCK);
	settle();
	before = counted("doorbells");
	assert_ok(submit(a, &list->wr));
	settle();
	assert_int_equal(counted("doorbells") - before, 1);
	expect_successes(a->send_cq, 0, 16);
}

TEST(a_list_may_hold_more_receives_than_a_doorbell_can_count, 0)
{
	static const uint32_t counts[] = { 255, 256, 511 };
	struct end *a = make_pair(&(struct end_attr){ .send_wr = 511, .recv_wr = 511 });
	struct recv *list = own(calloc(511, sizeof(*list)));
	struct ibv_recv_wr *bad;

	FOR_EACH(count, counts) {
		for (uint32_t i = 0; i < *count; i++)
			build_recv(&list[i], a->peer, i, slot_of(a, i), SLOT_BYTES)->next =
				i + 1 < *count ? &list[i + 1].wr : NULL;
		assert_ok(ibv_post_recv(a->peer->qp, &list->wr, &bad));
		assert_ok(submit(a, &make_list(a, IBV_WR_SEND, *count)->wr));
		expect_successes(a->peer->recv_cq, 0, *count);
		expect_successes(a->send_cq, 0, *count);
	}
	expect_copied(a, a->peer, 0, 511 * SLOT_BYTES);
}

TEST(a_whole_send_queue_of_reads_may_be_outstanding, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .send_wr = 512 });

	post_many(a, IBV_WR_RDMA_READ, 0, 512);
	expect_successes(a->send_cq, 0, 512);
	expect_copied(a->peer, a, 0, 512 * SLOT_BYTES);
	expect_carried(512, 512 * SLOT_BYTES);
}

/* Fills the queue with the largest WRs that it allows. */
static void fill_send_queue(struct end *a, enum ibv_wr_opcode opcode)
{
	uint32_t depth = a->cap.max_send_wr;
	struct send send;

	build_send(&send, a, opcode, 0, 0, 1)->num_sge = a->cap.max_send_sge;
	if (opcode == IBV_WR_RDMA_READ && send.wr.num_sge > MAX_RECV_SGE)
		send.wr.num_sge = MAX_RECV_SGE;
	for (int i = 0; i < send.wr.num_sge; i++)
		send.sge[i] = sge_of(a, i, 1);
	for (; send.wr.wr_id < depth; send.wr.wr_id++)
		assert_ok(submit(a, &send.wr));
	assert_int_equal(submit(a, &send.wr), ENOMEM);
	assert_int_equal(try_post(a, IBV_WR_RDMA_READ, 0, 0, 1, 0), ENOMEM);

	for (uint32_t id = 0; id < depth; id++) {
		if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			post_recv(a->peer, id, 0, 0);
		expect_success(a->send_cq, id);
		if (opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
			expect_success(a->peer->recv_cq, id);
	}
}

TEST(a_send_queue_holds_exactly_what_was_granted, 0)
{
	static const struct end_attr shapes[] = {
		{ .send_wr = 1, .send_sge = 1 },
		{ .send_wr = 64, .send_sge = 1 },
		{ .send_wr = 33, .send_sge = 2 },
		{ .send_wr = 16, .send_sge = MAX_RECV_SGE },
		{ .send_wr = 8, .send_sge = MAX_SEND_SGE },
	};

	FOR_EACH(shape, shapes) {
		struct end *a = make_pair(shape);

		fill_send_queue(a, IBV_WR_RDMA_WRITE_WITH_IMM);
		/* A READ that was refused has left no half behind to take these ones' data. */
		fill_send_queue(a, IBV_WR_RDMA_READ);
		post(a, IBV_WR_RDMA_READ, 1, 1000, 100);
		expect_success(a->send_cq, 1);
		expect_copied(a->peer, a, 1000, 100);
	}
}

TEST(a_receive_queue_holds_exactly_what_was_granted, 0)
{
	static const uint32_t depths[] = { 1, 5, 64 };

	FOR_EACH(asked, depths) {
		struct end *a = make_pair(&(struct end_attr){ .recv_wr = *asked }), *b = a->peer;
		uint32_t depth = b->cap.max_recv_wr;

		post_many_recvs(b, 0, depth);
		for (uint32_t id = 0; id < 2 * depth; id++) {
			assert_int_equal(try_post_recv(b, 999, 0, 1), ENOMEM);
			post_many(a, IBV_WR_SEND, id, 1);
			expect_success(a->send_cq, id);
			expect_success(b->recv_cq, id);
			post_many_recvs(b, id + depth, 1);
		}
		expect_copied(a, b, 0, 2 * depth * SLOT_BYTES);
	}
}

TEST(a_poll_returns_no_more_than_it_has_room_for, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_wc wc[5] = { [4].wr_id = 77 };
	uint64_t next = 0, since = 0;

	post_many(a, IBV_WR_RDMA_WRITE, 0, 15);
	expect_carried(15, 15 * SLOT_BYTES);
	assert_int_equal(ibv_poll_cq(a->send_cq, 0, wc), 0);
	while (next < 15) {
		int count = poll_cq(a->send_cq, 4, wc);

		assert_in_range(count, 0, 4);
		for (int i = 0; i < count; i++)
			assert_int_equal(wc[i].wr_id, next++);
		require(keep_waiting(&since));
	}
	assert_int_equal(wc[4].wr_id, 77);
}

TEST(polling_one_at_a_time_costs_no_more_cqes, MODEL | NO_FAULTS)
{
	struct end *a = make_pair(NULL);

	set_pace(MANA_SIM_MANUAL_CLOCK);
	post_many(a, IBV_WR_RDMA_WRITE, 0, 12);
	expect_successes(a->send_cq, 0, 12);
	expect_empty(a->send_cq);
	assert_in_range(counted("cqes"), 1, 2);
}

TEST(an_acknowledged_wr_completes_though_later_ones_are_stuck, 0)
{
	struct end *a = make_pair(NULL);

	post_many_recvs(a->peer, 0, 2);
	post_many(a, IBV_WR_SEND, 0, 6);
	expect_successes(a->send_cq, 0, 2);
	for (uint64_t id = 2; id < 6; id++) {
		expect_empty(a->send_cq);
		post_many_recvs(a->peer, id, 1);
		expect_success(a->send_cq, id);
	}
}

TEST(many_qps_share_one_cq_each_in_its_own_order, 0)
{
	enum {
		PAIRS = 20,
		EACH = 4
	};
	struct ibv_cq *cq = make_cq(2 * PAIRS * EACH, NULL);
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq, .buffer_bytes = 4096 };
	uint64_t next[PAIRS][2] = {};
	struct end *ends[PAIRS];

	for (int i = 0; i < PAIRS; i++) {
		ends[i] = make_pair(&attr);
		post_many_recvs(ends[i]->peer, i * EACH, EACH);
	}
	for (int n = 0; n < PAIRS * EACH; n++)
		post_many(ends[n % PAIRS], IBV_WR_SEND, n % PAIRS * EACH + n / PAIRS, 1);
	for (int n = 0; n < 2 * PAIRS * EACH; n++) {
		struct ibv_wc wc = next_wc(cq);
		uint64_t i = wc.wr_id / EACH;
		bool received = wc.opcode == IBV_WC_RECV;

		require(i < PAIRS && wc.status == IBV_WC_SUCCESS);
		assert_int_equal(wc.wr_id % EACH, next[i][received]++);
		assert_int_equal(wc.qp_num, (received ? ends[i]->peer : ends[i])->qp->qp_num);
	}
	for (int i = 0; i < PAIRS; i++)
		expect_copied(ends[i], ends[i]->peer, i * EACH * SLOT_BYTES, EACH * SLOT_BYTES);
}

TEST(a_cq_that_is_exactly_full_has_room_for_the_adapters_own_cqes, 0)
{
	enum {
		QPS = 8
	};
	struct ibv_cq *cq = make_cq(64, NULL);
	uint32_t receives = cq->cqe;
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq, .recv_wr = receives };
	struct end *a = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = receives });

	/* Each of these WRITEs causes a CQE but no completion. */
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 0, 8192, 1);
	for (int i = 1; i < QPS; i++)
		post_unsignalled(make_unequal_pair(&attr, NULL), IBV_WR_RDMA_WRITE, 0, 0, 1);
	post_many_recvs(a, 0, receives);
	post_many(a->peer, IBV_WR_SEND, 0, receives);
	expect_successes(a->peer->send_cq, 0, receives);
	expect_successes(cq, 0, receives);
	expect_empty(cq);
}

/* Half of the PSNs is as many as can be told apart. */
TEST(outstanding_psns_stay_within_half_their_range, MODEL)
{
	struct end_attr attr = { .send_wr = 200,
				 .mtu = IBV_MTU_256,
				 .buffer_bytes = MAX_MESSAGE_BYTES };
	struct end *a = make_unequal_pair(&attr, NULL);
	uint32_t accepted = 0;
	int error;

	set_pace(MANA_SIM_MANUAL_STEP);
	while (!(error = try_post(a, IBV_WR_SEND, accepted, 0, MAX_MESSAGE_BYTES, 0)))
		accepted++;
	assert_int_equal(error, ENOMEM);
	assert_in_range(accepted, 64, 128);
	move(a, IBV_QPS_ERR);
	expect_flushes(a->send_cq, 0, accepted);
}
