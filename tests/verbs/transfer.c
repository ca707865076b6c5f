// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Moving data: every opcode, length and shape of list, on RC and on UC. */
#include "tests/support/support.h"

static const struct operation {
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completes_as;
	enum ibv_wc_opcode received_as; /* 0 if it takes no receive. */
	bool immediate;
} operations[] = {
	{ IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false },
	{ IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true },
	{ IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0, false },
	{ IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, true },
	{ IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, 0, false },
};

static bool is_read(const struct operation *op)
{
	return op->opcode == IBV_WR_RDMA_READ;
}

static bool suits(const struct operation *op, const struct end *end)
{
	return !is_read(op) || end->attr.type == IBV_QPT_RC;
}

static void expect_received(struct end *b, const struct operation *op, uint64_t id, uint32_t bytes)
{
	struct ibv_wc wc = expect_success(b->recv_cq, id);

	assert_int_equal(wc.opcode, op->received_as);
	assert_int_equal(wc.byte_len, bytes);
	assert_int_equal(wc.qp_num, b->qp->qp_num);
	assert_int_equal(wc.wc_flags, op->immediate ? IBV_WC_WITH_IMM : 0);
	if (op->immediate)
		assert_int_equal(wc.imm_data, immediate_of(id));
	assert_true(wc.src_qp == 0 || wc.src_qp == b->peer->qp->qp_num);
	assert_int_equal(wc.slid | wc.sl | wc.dlid_path_bits | wc.vendor_err, 0);
}

/* Posts @send, of @bytes in all, and checks every field of the completions at both ends. */
static void run(struct end *a, const struct operation *op, struct send *send, uint32_t bytes)
{
	uint64_t id = send->wr.wr_id;
	struct ibv_wc wc;

	if (op->received_as)
		post_recv(a->peer, id, 0, op->received_as == IBV_WC_RECV ? bytes : 0);
	assert_ok(submit(a, &send->wr));
	wc = expect_success(a->send_cq, id);
	assert_int_equal(wc.opcode, op->completes_as);
	assert_int_equal(wc.qp_num, a->qp->qp_num);
	assert_int_equal(wc.src_qp | wc.slid | wc.sl | wc.dlid_path_bits | wc.vendor_err, 0);
	if (is_read(op))
		assert_int_equal(wc.byte_len, bytes);
	if (op->received_as) {
		expect_received(a->peer, op, id, bytes);
	} else if (a->attr.type == IBV_QPT_UC) {
		/* A UC completion says only that the WRITE has left. */
		post_recv(a->peer, 0, 0, 0);
		post(a, IBV_WR_SEND, 0, 0, 0);
		expect_success(a->send_cq, 0);
		expect_success(a->peer->recv_cq, 0);
	}
}

static void carry(struct end *a, const struct operation *op, uint32_t bytes)
{
	struct end *from = is_read(op) ? a->peer : a, *to = from->peer;
	struct send send;

	fill_pattern(from->data, bytes + 8, from->seed);
	fill_pattern(to->data, bytes + 8, to->seed);
	build_send(&send, a, op->opcode, 0x8877665544332211 + bytes, 0, bytes);
	run(a, op, &send, bytes);
	expect_copied(from, to, 0, bytes);
	expect_untouched(to, bytes, 8);
}

static const uint32_t lengths[] = { 0, 1, 3, 255, 256, 257, 1023, 1024, 1025, 2048, 9999 };

TEST(every_opcode_carries_every_length, 0)
{
	struct end *a = make_pair(NULL);
	uint64_t total = 0;

	FOR_EACH(op, operations)
		FOR_EACH(bytes, lengths) {
			carry(a, op, *bytes);
			total += *bytes;
		}
	expect_carried(COUNT_OF(operations) * COUNT_OF(lengths), total);
}

TEST(uc_carries_every_length, KERNEL_7_3)
{
	struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });

	FOR_EACH(op, operations)
		FOR_EACH(bytes, lengths)
			if (suits(op, a))
				carry(a, op, *bytes);
}

TEST(every_mtu_cuts_messages_rightly, 0)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(dut.context, dut.port, &port));
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= port.active_mtu; mtu++) {
		struct end *a = make_pair(&(struct end_attr){ .mtu = mtu, .psn = 0xfffffd });

		FOR_EACH(op, operations) {
			carry(a, op, 2 * (128U << mtu));
			carry(a, op, 2 * (128U << mtu) + 1);
		}
	}
}

TEST(a_message_may_have_16_mib, MODEL | NO_FAULTS)
{
	struct end *a = make_pair(
		&(struct end_attr){ .buffer_bytes = MAX_MESSAGE_BYTES + 8, .mtu = IBV_MTU_4096 });

	FOR_EACH(op, operations)
		if (!op->immediate)
			carry(a, op, MAX_MESSAGE_BYTES);
	expect_carried(3, 3ULL * MAX_MESSAGE_BYTES);
}

/* Piece i has i + 1 bytes. The pieces lie in the buffer in reverse order. */
static size_t piece_offset(int i)
{
	return 4096 - 64 * i;
}

static uint32_t lay_out(struct end *end, struct ibv_sge *sge, int count)
{
	for (int i = 0; i < count; i++)
		sge[i] = sge_of(end, piece_offset(i), i + 1);
	return count * (count + 1) / 2;
}

static void expect_scattered(const struct end *from, const struct end *to, int count)
{
	for (int i = 0, done = 0; i < count; done += ++i) {
		expect_pattern(to->data + piece_offset(i), i + 1, from->seed, done);
		expect_untouched(to, piece_offset(i) + i + 1, 8);
	}
}

static void carry_pieces(struct end *a, const struct operation *op, int count)
{
	struct send send;
	uint32_t bytes;

	fill_pattern(a->data, 8192, a->seed);
	fill_pattern(a->peer->data, 8192, a->peer->seed);
	build_send(&send, a, op->opcode, count, 0, 0)->num_sge = count;
	bytes = lay_out(a, send.sge, count);
	run(a, op, &send, bytes);
	if (is_read(op))
		expect_scattered(a->peer, a, count);
	else
		for (int i = 0, done = 0; i < count; done += ++i)
			expect_pattern(a->peer->data + done, i + 1, a->seed, piece_offset(i));
}

/* The rings are small, so that WQEs of every size meet their ends. */
static void carry_every_count(enum ibv_qp_type type, int most)
{
	struct end *a =
		make_pair(&(struct end_attr){ .type = type, .send_wr = 2, .send_sge = most });

	FOR_EACH(op, operations)
		for (int count = 0; count <= most && suits(op, a); count++)
			if (!is_read(op) || count <= MAX_RECV_SGE)
				carry_pieces(a, op, count);
}

TEST(every_opcode_takes_every_number_of_sges, 0)
{
	/* Each side of each step in the size of an extended WQE. */
	static const int limits[] = { 1, 2, 5, 6, 13, 14, MAX_SEND_SGE };

	FOR_EACH(most, limits)
		carry_every_count(IBV_QPT_RC, *most);
}

TEST(uc_takes_every_number_of_sges, KERNEL_7_3)
{
	carry_every_count(IBV_QPT_UC, MAX_SEND_SGE);
}

TEST(a_receive_scatters_into_every_number_of_sges, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .recv_wr = 1, .recv_sge = MAX_RECV_SGE });
	struct end *b = a->peer;

	for (int round = 0; round < 4 * (MAX_RECV_SGE + 1); round++) {
		int count = round % (MAX_RECV_SGE + 1);
		struct ibv_recv_wr *bad;
		struct recv recv;
		uint32_t bytes;

		fill_pattern(b->data, 8192, b->seed);
		build_recv(&recv, b, round, 0, 0)->num_sge = count;
		bytes = lay_out(b, recv.sge, count);
		assert_ok(ibv_post_recv(b->qp, &recv.wr, &bad));
		post(a, IBV_WR_SEND, round, 0, bytes);
		assert_int_equal(expect_success(b->recv_cq, round).byte_len, bytes);
		expect_success(a->send_cq, round);
		expect_scattered(a, b, count);
	}
}

TEST(three_sges_arrive_in_two_across_the_ends_of_the_rings, 0)
{
	struct end *a = make_pair(NULL), *b = a->peer;
	struct ibv_recv_wr *bad;
	struct send send;
	struct recv recv;

	for (int id = 0; id < 100; id++) {
		fill_pattern(a->data, 1024, id);
		build_recv(&recv, b, id, 0, 25)->num_sge = 2;
		recv.sge[1] = sge_of(b, 25, 100);
		build_send(&send, a, IBV_WR_SEND, id, 500, 10)->num_sge = 3;
		send.sge[1] = sge_of(a, 0, 20);
		send.sge[2] = sge_of(a, 900, 30);
		assert_ok(ibv_post_recv(b->qp, &recv.wr, &bad));
		assert_ok(submit(a, &send.wr));
		assert_int_equal(expect_success(b->recv_cq, id).byte_len, 60);
		expect_success(a->send_cq, id);
		expect_pattern(b->data, 10, id, 500);
		expect_pattern(b->data + 10, 20, id, 0);
		expect_pattern(b->data + 30, 30, id, 900);
	}
	expect_carried(100, 6000);
}

TEST(empty_sges_are_left_out_wherever_they_stand, 0)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	for (unsigned int full = 0; full < 8; full++) {
		uint32_t bytes = 0;
		struct ibv_recv_wr *bad;
		struct send send, read;
		struct recv recv;

		fill_pattern(a->data, 256, full);
		build_send(&send, a, IBV_WR_SEND, 1, 0, 0)->num_sge = 3;
		build_send(&read, a, IBV_WR_RDMA_READ, 2, 0, 0)->num_sge = 3;
		build_recv(&recv, b, 3, 0, 0)->num_sge = 3;
		for (int i = 0; i < 3; i++) {
			bool empty = !(full & 1 << i);

			send.sge[i] = empty ? (struct ibv_sge){ 8, 0, 99 } : sge_of(a, bytes, 10);
			recv.sge[i] = empty ? send.sge[i] : sge_of(b, bytes, 10);
			read.sge[i] = empty ? send.sge[i] : sge_of(a, 100 + bytes, 10);
			bytes += send.sge[i].length;
		}
		send.wr.next = &read.wr;
		assert_ok(ibv_post_recv(b->qp, &recv.wr, &bad));
		assert_ok(submit(a, &send.wr));
		assert_int_equal(expect_successes(a->send_cq, 1, 2).byte_len, bytes);
		assert_int_equal(expect_success(b->recv_cq, 3).byte_len, bytes);
		expect_pattern(a->data + 100, bytes, full, 0);
	}
}

TEST(a_send_waits_for_its_receive, 0)
{
	struct end *a = make_pair(NULL);

	post(a, IBV_WR_SEND, 1, 0, 3000);
	post(a, IBV_WR_RDMA_WRITE, 2, 3000, 100);
	expect_empty(a->send_cq);
	post_recv(a->peer, 1, 0, 3000);
	expect_successes(a->send_cq, 1, 2);
	expect_copied(a, a->peer, 0, 3100);
	expect_carried(2, 3100);
}

TEST(receives_posted_in_init_are_used, 0)
{
	struct end *a = make_end(NULL);

	move(a, IBV_QPS_INIT);
	post_recv(a, 1, 100, 100);
	move(a, IBV_QPS_RTR);
	move(a, IBV_QPS_RTS);
	post(a, IBV_WR_SEND, 2, 0, 100);
	expect_success(a->recv_cq, 1);
	expect_pattern(a->data + 100, 100, a->seed, 0);
}

TEST(uc_drops_a_send_that_finds_no_receive, KERNEL_7_3 | MODEL)
{
	struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });

	set_pace(MANA_SIM_MANUAL_CLOCK);
	post(a, IBV_WR_SEND, 1, 0, 100);
	expect_success(a->send_cq, 1);
	clear_wire();
	expect_empty(a->peer->recv_cq);
	expect_usable(a);
}

TEST(a_faulty_wire_loses_nothing, MODEL)
{
	struct end *a = make_pair(NULL);

	set_pace(MANA_SIM_MANUAL_CLOCK);
	set_faults("loss=5%%,duplicate=5%%,reorder=5%%,delay=0ns-20us");
	FOR_EACH(op, operations)
		FOR_EACH(bytes, lengths)
			carry(a, op, *bytes);
	assert_true(counted("retransmits") > 0);
}
