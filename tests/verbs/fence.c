// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* IBV_SEND_FENCE waits for earlier READs, in either format, whatever the adapter makes of its bit.
 */
#include "tests/support/support.h"

#define BYTES 4096
#define CHAIN_WRS 200

/* Reads the peer's first block to @via, and forwards it from there with a fence. */
static void post_relay(struct end *a, enum ibv_wr_opcode opcode, size_t via, unsigned int flags)
{
	struct send read, forward;

	build_send(&read, a, IBV_WR_RDMA_READ, 0, via, BYTES)->wr.rdma.remote_addr -= via;
	read.wr.send_flags = 0;
	read.wr.next = build_send(&forward, a, opcode, 1, via, BYTES);
	forward.wr.send_flags = IBV_SEND_FENCE | flags;
	assert_ok(submit(a, &read.wr));
}

TEST(a_fenced_wr_forwards_what_the_read_fetched, 0)
{
	struct end *a = make_pair(NULL);

	post_relay(a, IBV_WR_RDMA_WRITE, BYTES, IBV_SEND_SIGNALED);
	post_recv(a->peer, 7, 2 * BYTES, BYTES);
	post_relay(a, IBV_WR_SEND, 2 * BYTES, IBV_SEND_SIGNALED);
	expect_success(a->send_cq, 1);
	expect_success(a->send_cq, 1);
	expect_success(a->peer->recv_cq, 7);
	expect_pattern(a->peer->data + BYTES, BYTES, a->peer->seed, 0);
	expect_pattern(a->peer->data + 2 * BYTES, BYTES, a->peer->seed, 0);
	expect_carried(4, 4 * BYTES);
}

TEST(a_read_does_not_see_the_fenced_write_behind_it, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .inline_bytes = 64 });
	struct send read, write;

	build_send(&read, a, IBV_WR_RDMA_READ, 0, BYTES, BYTES)->wr.rdma.remote_addr -= BYTES;
	read.wr.next = build_send(&write, a, IBV_WR_RDMA_WRITE, 1, 0, 64);
	write.wr.send_flags |= IBV_SEND_FENCE | IBV_SEND_INLINE;
	assert_ok(submit(a, &read.wr));
	memset(a->data, 0, 64);
	expect_successes(a->send_cq, 0, 2);
	expect_pattern(a->data + BYTES, BYTES, a->peer->seed, 0);
	expect_copied(a, a->peer, 0, 64);
}

TEST(a_fence_with_no_read_outstanding_goes_out_with_its_post, MODEL | NO_FAULTS)
{
	struct end *a;

	stop_the_clock();
	a = make_pair(NULL);
	post(a, IBV_WR_RDMA_READ, 0, BYTES, 8);
	expect_success(a->send_cq, 0);
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 1, 0, 8);
	assert_ok(try_post(a, IBV_WR_RDMA_WRITE, 2, 8, 8, IBV_SEND_FENCE));
	assert_int_equal(counted("messages"), 3);
	expect_copied(a, a->peer, 0, 16);
}

/* Each wait costs an ACK CQE, and there are many more of those than the ring has entries. */
static void expect_chain_to_run_unpolled(bool single_threaded)
{
	struct end_attr attr = { .send_wr = CHAIN_WRS + 1, .buffer_bytes = CHAIN_WRS * BYTES };
	struct end *a;

	attr.pd = single_threaded ? make_thread_domain() : NULL;
	attr.send_cq = make_cq_in(attr.pd, 1, NULL,
				  single_threaded ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	a = make_unequal_pair(&attr, &(struct end_attr){ .buffer_bytes = attr.buffer_bytes });
	for (size_t i = 1; i <= CHAIN_WRS / 2; i++)
		post_relay(a, IBV_WR_RDMA_WRITE, i * BYTES, 0);
	post_recv(a->peer, 7, 0, 0);
	post(a, IBV_WR_SEND, 8, 0, 0);
	expect_success(a->peer->recv_cq, 7);
	for (size_t i = 1; i <= CHAIN_WRS / 2; i++)
		expect_pattern(a->peer->data + i * BYTES, BYTES, a->peer->seed, 0);
	expect_success(a->send_cq, 8);
	expect_empty(a->send_cq);
	expect_no_async_event();
}

TEST(fenced_wrs_go_out_though_nobody_polls, 0)
{
	expect_chain_to_run_unpolled(false);
}

TEST(so_they_do_on_a_thread_domain, 0)
{
	expect_chain_to_run_unpolled(true);
}

TEST(wrs_that_wait_behind_a_fence_are_flushed_in_order, 0)
{
	struct end *a = make_pair(NULL);

	/* The SEND finds no receive, and keeps the READ from being answered. */
	post(a, IBV_WR_SEND, 0, 0, 8);
	post(a, IBV_WR_RDMA_READ, 1, 0, 8);
	assert_ok(try_post(a, IBV_WR_RDMA_WRITE, 2, 0, 8, IBV_SEND_FENCE));
	post_many(a, IBV_WR_RDMA_WRITE, 3, 5);
	move(a, IBV_QPS_ERR);
	post_many(a, IBV_WR_RDMA_WRITE, 8, 1);
	expect_flushes(a->send_cq, 0, 9);
	expect_untouched(a->peer, 0, BYTES);
	reconnect(a);
	expect_usable(a);
}
