// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* WRITEs and READs of more than 16 MiB, which the provider splits into messages. */
#include <pthread.h>

#include "tests/support/support.h"

#define MIB (1U << 20)
#define TWO_MESSAGES (MAX_MESSAGE_BYTES + 1)
#define THREE_MESSAGES (2 * MAX_MESSAGE_BYTES + 4097)
#define MAX_LONG_BYTES (1024 * MIB)

/* With 29 SGEs, the adapter's ring for this many WRs holds just as many WQEs. */
#define RING_WQES 8

static struct end *long_pair(struct end_attr attr)
{
	attr.buffer_bytes = attr.buffer_bytes ?: THREE_MESSAGES + 4096;
	return make_pair(&attr);
}

static struct end *pair_with_a_small_ring(enum ibv_qp_type type, struct ibv_comp_channel *channel)
{
	return long_pair((struct end_attr){ .type = type,
					    .send_wr = RING_WQES,
					    .send_sge = MAX_SEND_SGE,
					    .channel = channel,
					    .buffer_bytes = TWO_MESSAGES + 4096 });
}

static void allow_long_messages(const char *value)
{
	set_variable("MANA_MAX_MESSAGE", value);
	reopen_device();
}

static uint32_t max_msg_sz(void)
{
	struct ibv_port_attr port;

	assert_ok(ibv_query_port(dut.context, dut.port, &port));
	return port.max_msg_sz;
}

TEST(a_long_write_and_read_each_complete_once, 0)
{
	struct end *a = long_pair((struct end_attr){ .send_wr = 1, .psn = 0xffc000 }), *b = a->peer;
	struct ibv_wc wc;

	post(a, IBV_WR_RDMA_WRITE, 1, 1, THREE_MESSAGES);
	assert_int_equal(expect_success(a->send_cq, 1).opcode, IBV_WC_RDMA_WRITE);
	expect_copied(a, b, 1, THREE_MESSAGES);
	expect_untouched(b, 1 + THREE_MESSAGES, 100);

	memset(a->data + 1, 0, THREE_MESSAGES);
	post(a, IBV_WR_RDMA_READ, 2, 1, THREE_MESSAGES);
	wc = expect_success(a->send_cq, 2);
	assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
	assert_int_equal(wc.byte_len, THREE_MESSAGES);
	expect_untouched(a, 0, THREE_MESSAGES + 100);
	expect_empty(a->send_cq);
	expect_carried(6, 2ULL * THREE_MESSAGES);
	expect_usable(a);
	expect_usable(a);
}

TEST(messages_are_cut_within_and_between_sges, 0)
{
	static const uint32_t lengths[] = { 5, 0, MAX_MESSAGE_BYTES - 5, 0, 17 * MIB, 3, 0 };
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	const size_t gap = 16, total = 33 * MIB + 3;
	struct end *a = long_pair(
		(struct end_attr){ .send_sge = COUNT_OF(lengths), .buffer_bytes = 34 * MIB });
	struct send send;

	FOR_EACH(opcode, opcodes) {
		size_t remote = 0;

		build_send(&send, a, *opcode, 1, 0, 0)->num_sge = COUNT_OF(lengths);
		for (size_t i = 0; i < COUNT_OF(lengths); remote += lengths[i++])
			send.sge[i] = sge_of(a, remote + i * gap, lengths[i]);
		fill_pattern(a->peer->data, total, a->peer->seed);
		assert_ok(submit(a, &send.wr));
		expect_success(a->send_cq, 1);

		remote = 0;
		for (size_t i = 0; i < COUNT_OF(lengths); remote += lengths[i++]) {
			size_t local = remote + i * gap;

			if (*opcode == IBV_WR_RDMA_WRITE)
				expect_pattern(a->peer->data + remote, lengths[i], a->seed, local);
			else
				expect_pattern(a->data + local, lengths[i], a->peer->seed, remote);
			expect_untouched(a, local + lengths[i], gap);
		}
	}
	expect_carried(6, 2 * total);
}

/* Twice as many WQEs as the ring holds, with a short WR behind them. Only that is signalled. */
static void overfill(struct end *a, enum ibv_wr_opcode opcode)
{
	for (uint64_t id = 0; id < RING_WQES - 1; id++)
		post_unsignalled(a, opcode, id, id, TWO_MESSAGES);
	post(a, opcode, RING_WQES - 1, TWO_MESSAGES + 100, 100);
}

static void expect_overfill_carried(struct end *a, const struct end *from, const struct end *to)
{
	expect_success(a->send_cq, RING_WQES - 1);
	expect_carried(2 * RING_WQES - 1, (RING_WQES - 1ULL) * TWO_MESSAGES + 100);
	/* A UC send completes before it arrives. */
	clear_wire();
	expect_copied(from, to, 0, TWO_MESSAGES + RING_WQES - 2);
	expect_copied(from, to, TWO_MESSAGES + 100, 100);
	expect_usable(a);
	expect_usable(a);
}

TEST(a_queue_takes_as_many_long_writes_as_short_ones, 0)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_RC, NULL);

	overfill(a, IBV_WR_RDMA_WRITE);
	assert_int_equal(try_post(a, IBV_WR_RDMA_WRITE, 99, 0, TWO_MESSAGES, 0), ENOMEM);
	expect_overfill_carried(a, a, a->peer);
}

TEST(a_queue_takes_as_many_long_reads_as_short_ones, 0)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_RC, NULL);

	overfill(a, IBV_WR_RDMA_READ);
	expect_overfill_carried(a, a->peer, a);
}

TEST(a_uc_queue_takes_long_writes, MODEL | KERNEL_7_3)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_UC, NULL);

	overfill(a, IBV_WR_RDMA_WRITE);
	expect_overfill_carried(a, a, a->peer);
	post(a, IBV_WR_RDMA_WRITE, 1, 0, TWO_MESSAGES);
	expect_success(a->send_cq, 1);
}

TEST(a_sleeper_is_woken_to_make_room, 0)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_RC, make_channel());
	struct ibv_wc wc;

	overfill(a, IBV_WR_RDMA_WRITE);
	for (;;) {
		assert_ok(ibv_req_notify_cq(a->send_cq, 0));
		if (poll_cq(a->send_cq, 1, &wc))
			break;
		expect_cq_event(a->send_cq);
	}
	assert_int_equal(wc.status, IBV_WC_SUCCESS);
	assert_int_equal(wc.wr_id, RING_WQES - 1);
	expect_copied(a, a->peer, 0, TWO_MESSAGES);
}

/* The WRITEs have twice the WQEs that the ring holds, and the SEND is behind them all. */
static void expect_delivery_unpolled(enum ibv_qp_type type, bool single_threaded)
{
	struct end_attr attr = { .type = type,
				 .send_wr = RING_WQES,
				 .send_sge = MAX_SEND_SGE,
				 .buffer_bytes = TWO_MESSAGES + 4096 };
	struct end_attr peer_attr = attr;
	struct end *a;

	if (single_threaded) {
		attr.pd = make_thread_domain();
		attr.send_cq = make_cq_in(attr.pd, 1, NULL, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
	}
	a = make_unequal_pair(&attr, &peer_attr);
	post_recv(a->peer, 7, 0, 0);
	for (uint64_t id = 0; id < RING_WQES - 1; id++)
		post_unsignalled(a, IBV_WR_RDMA_WRITE, id, id, TWO_MESSAGES);
	post_unsignalled(a, IBV_WR_SEND, 7, 0, 0);
	expect_success(a->peer->recv_cq, 7);
	expect_copied(a, a->peer, 0, TWO_MESSAGES + RING_WQES - 2);
	expect_carried(2 * RING_WQES - 1, (RING_WQES - 1ULL) * TWO_MESSAGES);
	expect_empty(a->send_cq);
}

TEST(long_wrs_go_out_though_nobody_polls, 0)
{
	expect_delivery_unpolled(IBV_QPT_RC, false);
}

TEST(so_they_do_on_a_thread_domain, 0)
{
	expect_delivery_unpolled(IBV_QPT_RC, true);
}

TEST(so_they_do_on_uc, MODEL | KERNEL_7_3)
{
	expect_delivery_unpolled(IBV_QPT_UC, true);
}

#define RACING_WRS 400

/* Every 50th is long, so the QP is staged again and again. */
static uint32_t racing_length(uint64_t id)
{
	return id % 50 ? 100 : TWO_MESSAGES;
}

static void *post_racing_wrs(void *argument)
{
	struct end *a = argument;

	for (uint64_t id = 0; id < RACING_WRS; id++) {
		int error;

		while ((error = try_post(a, IBV_WR_RDMA_WRITE, id, 0, racing_length(id),
					 IBV_SEND_SIGNALED)) == ENOMEM)
			sched_yield();
		if (error)
			return a;
	}
	return NULL;
}

TEST(one_thread_posts_long_wrs_and_another_polls, 0)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_RC, NULL);
	const uint64_t long_wrs = RACING_WRS / 50;
	pthread_t poster;
	void *failed;

	assert_ok(pthread_create(&poster, NULL, post_racing_wrs, a));
	expect_successes(a->send_cq, 0, RACING_WRS);
	assert_ok(pthread_join(poster, &failed));
	assert_null(failed);
	expect_copied(a, a->peer, 0, TWO_MESSAGES);
	expect_carried(RACING_WRS + long_wrs,
		       long_wrs * TWO_MESSAGES + (RACING_WRS - long_wrs) * 100);
}

TEST(an_error_in_a_later_message_fails_the_long_wr, KERNEL_7_3)
{
	static const enum ibv_wc_status statuses[] = { IBV_WC_LOC_PROT_ERR, IBV_WC_REM_ACCESS_ERR };
	struct end *a = long_pair((struct end_attr){}), *b = a->peer;
	struct send send;

	FOR_EACH(status, statuses) {
		build_send(&send, a, IBV_WR_RDMA_WRITE, 2, 0, THREE_MESSAGES)->send_flags = 0;
		if (*status == IBV_WC_LOC_PROT_ERR)
			send.sge[0].lkey = make_mr(dut.pd, a->data, TWO_MESSAGES, ALL_ACCESS)->lkey;
		else
			send.wr.wr.rdma.rkey =
				make_mr(dut.pd, b->data, TWO_MESSAGES, ALL_ACCESS)->rkey;
		post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
		assert_ok(submit(a, &send.wr));
		post(a, IBV_WR_RDMA_READ, 3, 0, TWO_MESSAGES);
		expect_success(a->send_cq, 1);
		expect_wc(a->send_cq, 2, *status);
		expect_flushes(a->send_cq, 3, 1);
		expect_empty(a->send_cq);
		expect_untouched(b, 2 * (size_t)MAX_MESSAGE_BYTES, 4096);
		reconnect(a);
		expect_usable(a);
	}
}

TEST(long_wrs_are_flushed_once_wherever_their_wqes_are, 0)
{
	struct end *a = pair_with_a_small_ring(IBV_QPT_RC, NULL);

	/* This waits for a receive, and holds up the rest. */
	post(a, IBV_WR_SEND, 0, 0, 1);
	for (uint64_t id = 1; id < RING_WQES - 1; id++)
		post_unsignalled(a, IBV_WR_RDMA_WRITE, id, 0, TWO_MESSAGES);
	move(a, IBV_QPS_ERR);
	post(a, IBV_WR_RDMA_READ, RING_WQES - 1, 0, TWO_MESSAGES);
	expect_flushes(a->send_cq, 0, RING_WQES);
	expect_empty(a->send_cq);
	expect_untouched(a->peer, 0, TWO_MESSAGES);
	reconnect(a);
	post(a, IBV_WR_RDMA_WRITE, 1, 0, TWO_MESSAGES);
	expect_success(a->send_cq, 1);
	expect_copied(a, a->peer, 0, TWO_MESSAGES);
}

TEST(a_fenced_long_write_waits_for_all_of_a_long_read, 0)
{
	struct end *a = long_pair((struct end_attr){ .buffer_bytes = 3 * (size_t)TWO_MESSAGES });
	struct end *b = a->peer;
	struct send write;

	/* The WRITE begins with the byte that the READ's second message brings. */
	build_send(&write, a, IBV_WR_RDMA_WRITE, 2, MAX_MESSAGE_BYTES, TWO_MESSAGES);
	write.wr.wr.rdma.remote_addr += TWO_MESSAGES;
	write.wr.send_flags |= IBV_SEND_FENCE;
	a->data[MAX_MESSAGE_BYTES] = ~b->data[MAX_MESSAGE_BYTES];
	post(a, IBV_WR_RDMA_READ, 1, 0, TWO_MESSAGES);
	assert_ok(submit(a, &write.wr));
	expect_successes(a->send_cq, 1, 2);
	expect_pattern(b->data + MAX_MESSAGE_BYTES + TWO_MESSAGES, 1, b->seed, MAX_MESSAGE_BYTES);
}

TEST(a_long_write_keeps_its_place_between_invalidates, MODEL | EXTENDED_WQES)
{
	struct end *a = long_pair((struct end_attr){ .buffer_bytes = TWO_MESSAGES });
	uint32_t keys[] = { make_mr(dut.pd, a->data, 1, ALL_ACCESS)->rkey, a->mr->lkey };
	struct send send;

	set_faults("invalidate-any");
	for (uint64_t i = 0; i < 2; i++) {
		build_send(&send, a, IBV_WR_LOCAL_INV, 2 * i, 0, 0)->invalidate_rkey = keys[i];
		send.wr.send_flags |= IBV_SEND_FENCE;
		assert_ok(submit(a, &send.wr));
		if (!i)
			post(a, IBV_WR_RDMA_WRITE, 1, 0, TWO_MESSAGES);
	}
	expect_successes(a->send_cq, 0, 3);
	expect_copied(a, a->peer, 0, TWO_MESSAGES);
}

TEST(an_aborted_long_wr_leaves_no_trace, 0)
{
	struct send sends[2];
	struct ibv_qp_ex *qp;
	struct end *a;

	set_variable("MANA_TEST_API", "extended");
	a = pair_with_a_small_ring(IBV_QPT_RC, NULL);
	qp = ibv_qp_to_qp_ex(a->qp);
	build_send(&sends[0], a, IBV_WR_RDMA_READ, 1, 100, 100)->next = &sends[1].wr;
	build_send(&sends[1], a, IBV_WR_RDMA_READ, 2, 1000, TWO_MESSAGES);
	ibv_wr_start(qp);
	add_extended(qp, &sends[0].wr);
	add_extended(qp, &sends[1].wr);
	ibv_wr_abort(qp);
	expect_usable(a);
	expect_untouched(a, 0, TWO_MESSAGES);

	assert_ok(submit(a, &sends[0].wr));
	expect_successes(a->send_cq, 1, 2);
	expect_copied(a->peer, a, 100, 100);
	expect_copied(a->peer, a, 1000, TWO_MESSAGES);
}

/* Gloo writes each bucket with its slot as the immediate, to a receive that has no buffer. */
TEST(gloos_bucket_of_25_mib_needs_the_variable, 0)
{
	const uint32_t bucket_bytes = 25 * MIB;
	struct ibv_recv_wr *bad, empty = { .wr_id = 1 };
	struct end *a = make_pair(NULL);
	struct ibv_wc wc;

	assert_int_equal(max_msg_sz(), MAX_MESSAGE_BYTES);
	assert_int_equal(try_post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 7, 0, bucket_bytes, 0), EINVAL);

	allow_long_messages("25M");
	assert_int_equal(max_msg_sz(), bucket_bytes);
	a = long_pair((struct end_attr){ .send_wr = 32, .send_sge = 1 });
	assert_int_equal(try_post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 7, 0, bucket_bytes + 1, 0),
			 EINVAL);
	assert_int_equal(try_post(a, IBV_WR_SEND, 7, 0, TWO_MESSAGES, 0), EINVAL);
	assert_ok(ibv_post_recv(a->qp, &empty, &bad));
	assert_ok(ibv_post_recv(a->peer->qp, &empty, &bad));
	assert_ok(ibv_post_recv(a->peer->qp, &empty, &bad));
	post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 7, 0, bucket_bytes);

	/* The receiver does not need the sender to poll. */
	wc = expect_success(a->peer->recv_cq, 1);
	expect_copied(a, a->peer, 0, bucket_bytes);
	assert_int_equal(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(wc.imm_data, immediate_of(7));
	assert_int_equal(wc.byte_len, bucket_bytes - MAX_MESSAGE_BYTES);
	expect_success(a->send_cq, 7);
	expect_empty(a->peer->recv_cq);
	expect_carried(2, bucket_bytes);
}

TEST(uc_never_splits_a_write_with_immediate, KERNEL_7_3)
{
	struct end *a;

	allow_long_messages("1G");
	a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });
	assert_int_equal(try_post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, TWO_MESSAGES, 0), EINVAL);
}

TEST(the_variable_takes_sizes_from_16_mib_to_1_gib, 0)
{
	static const char *const good[] = { "1G", "1 GiB", "1024m", "0x40000000", "1073741824" };
	static const char *const bad[] = { "0", "15M", "1025M", "2G", "-1", "large" };

	FOR_EACH(value, good) {
		allow_long_messages(*value);
		assert_int_equal(max_msg_sz(), MAX_LONG_BYTES);
	}
	FOR_EACH(value, bad) {
		set_variable("MANA_MAX_MESSAGE", *value);
		assert_null(open_context());
	}
}

/* A sanitizer's shadow of so much memory would take minutes. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(a_gibibyte_passes_through_a_queue_of_one_wr, MODEL | CLASSIC_API)
{
	const uint32_t sges = 16, sge_bytes = MAX_LONG_BYTES / sges;
	struct end *a = make_pair(&(struct end_attr){
		.send_wr = 1, .send_sge = sges, .buffer_bytes = sge_bytes + sges });
	uint8_t *target = own(malloc(MAX_LONG_BYTES));
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 0)->num_sge = sges;
	send.wr.wr.rdma.remote_addr = (uintptr_t)target;
	send.wr.wr.rdma.rkey = make_mr(dut.pd, target, MAX_LONG_BYTES, ALL_ACCESS)->rkey;
	for (uint32_t i = 0; i < sges; i++)
		send.sge[i] = sge_of(a, i, sge_bytes);
	send.sge[0].length++;
	assert_int_equal(submit(a, &send.wr), EINVAL);
	send.sge[0].length--;
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 1);
	for (size_t i = 0; i < sges; i++)
		assert_ok(memcmp(target + i * sge_bytes, a->data + i, sge_bytes));
	expect_carried(MAX_LONG_BYTES / MAX_MESSAGE_BYTES, MAX_LONG_BYTES);
}
#endif
