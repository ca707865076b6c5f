// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What SRQs pin, with the usual 8 MiB of lockable memory and with no limit. */
#include "tests/support/members.h"
#include "tests/support/support.h"

#define LIMIT_BYTES (8 << 20)
#define WRS 128

static uint64_t pinned_bytes(void)
{
	return mana_sim_counter("pinned_bytes");
}

/* The WRs overlap, but each message fills only a slot of its own. */
static void stock(struct end *pool, uint64_t first, uint32_t count, uint32_t wr_bytes)
{
	for (uint64_t id = first; id < first + count; id++)
		post_recv(pool, id, slot_of(pool, id), wr_bytes);
}

static uint64_t pinned_by_sixteen_qps(bool on_srqs)
{
	uint64_t before = pinned_bytes();

	for (int i = 0; i < 16; i++) {
		struct end_attr attr = { .srq = on_srqs ? make_srq(WRS, 1) : NULL,
					 .recv_wr = WRS,
					 .recv_sge = 1 };
		struct end *pool = make_unequal_pair(&attr, NULL);

		stock(pool, 0, WRS, 64);
		send_to(pool, 0, 16);
		expect_messages(pool, 0, pool, 0, 16);
	}
	return pinned_bytes() - before;
}

TEST(srqs_of_small_wrs_pin_kilobytes_each, MODEL | NO_FAULTS)
{
	uint64_t plain_bytes;

	mana_sim_set_memlock(LIMIT_BYTES);
	plain_bytes = pinned_by_sixteen_qps(false);
	assert_true(pinned_by_sixteen_qps(true) < plain_bytes + 16 * (24 << 10));
}

/* Returns the last of many members that want far more than the limit between them. */
static struct end *crowd_an_srq(struct end **pool, bool impatient)
{
	struct end_attr sender = { .send_wr = 64, .recv_wr = 1, .buffer_bytes = 4096 };
	struct end_attr attr = { .buffer_bytes = 32 << 10, .impatient = impatient };
	struct end *late = NULL;

	stop_the_clock();
	mana_sim_set_memlock(LIMIT_BYTES);
	attr.srq = make_srq(1024, 1);
	attr.send_cq = attr.recv_cq = sender.recv_cq = make_cq(1024, NULL);
	*pool = make_end(&attr);
	stock(*pool, 0, 1024, 8192);
	attr.buffer_bytes = SLOT_BYTES;
	for (int i = 0; i < 16; i++)
		late = make_unequal_pair(&attr, &sender);
	return late;
}

TEST(a_crowded_srq_leaves_most_of_the_limit_to_the_program_and_serves_a_late_qp, MODEL | NO_FAULTS)
{
	const size_t programs_bytes = 5 << 20;
	struct end *pool, *late;
	uint64_t id, naks;

	catch_notices();
	late = crowd_an_srq(&pool, false);
	for (id = 0; id < 256; id += 64) {
		send_to(late, id, 64);
		expect_messages(pool, id, late, id, 64);
	}
	/* It has grown from its one buffer. */
	naks = counted("rnr_naks");
	send_to(late, 0, 8);
	expect_messages(pool, id, late, 0, 8);
	assert_int_equal(counted("rnr_naks"), naks);
	assert_int_equal(notices_with(""), 0);
	make_mr(dut.pd, make_memory(programs_bytes, 0), programs_bytes, ALL_ACCESS);
}

/* The line is written once in a process, so no earlier test may cause it. */
TEST(a_qp_that_cannot_retry_says_so_if_it_lacks_buffers_and_the_cure_works, MODEL | NO_FAULTS)
{
	struct end_attr sender = { .impatient = true, .send_wr = 256 };
	struct end_attr attr = { .impatient = true };
	struct end *pool;

	catch_notices();
	crowd_an_srq(&pool, true);
	assert_int_equal(notices_with("MANA_SRQ_DEPTH"), 1);

	set_variable("MANA_SRQ_DEPTH", "256");
	stop_the_clock();
	mana_sim_set_memlock(LIMIT_BYTES);
	attr.srq = make_srq(256, 1);
	pool = make_unequal_pair(&attr, &sender);
	stock(pool, 0, 256, 8192);
	send_to(pool, 0, 256);
	expect_messages(pool, 0, pool, 0, 256);
}

TEST(the_budget_comes_back_when_qps_are_destroyed, MODEL | NO_FAULTS)
{
	uint64_t pinned[2];

	FOR_EACH(bytes, pinned) {
		struct end *pool;

		crowd_an_srq(&pool, false);
		*bytes = pinned_bytes();
	}
	assert_int_equal(pinned[1], pinned[0]);
}

TEST(buffers_that_are_outgrown_are_freed, MODEL | NO_FAULTS)
{
	const uint32_t largest_bytes = 256 << 10;
	struct end_attr attr = { .buffer_bytes = 2 * largest_bytes }, sender = attr;
	struct end *pool;
	uint64_t before;

	stop_the_clock();
	mana_sim_set_memlock(UINT64_MAX);
	attr.srq = make_srq(4, 1);
	pool = make_unequal_pair(&attr, &sender);
	before = pinned_bytes();
	for (uint32_t bytes = 16 << 10; bytes <= largest_bytes; bytes += 4096) {
		stock(pool, 0, 1, bytes);
		post(pool->peer, IBV_WR_SEND, 0, 0, bytes);
		assert_int_equal(expect_success(pool->recv_cq, 0).byte_len, bytes);
		expect_success(pool->peer->send_cq, 0);
		expect_copied(pool->peer, pool, 0, bytes);
	}
	assert_int_equal(pinned_bytes() - before, 4 * largest_bytes);
}
