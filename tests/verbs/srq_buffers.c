// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The private buffers of QPs on an SRQ, and the memory that an SRQ's WRs may point to. */
#include "tests/support/members.h"
#include "tests/support/pinned.h"
#include "tests/support/support.h"

#include <sys/mman.h>
#include <unistd.h>

static int post_in(struct end *pool, struct ibv_mr *mr, uint64_t address, uint32_t bytes)
{
	struct ibv_sge sge = { address, bytes, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	return ibv_post_srq_recv(pool->attr.srq, &wr, &bad);
}

TEST(a_receive_may_be_as_large_as_the_largest_message, MODEL | NO_FAULTS)
{
	struct end_attr attr = { .buffer_bytes = MAX_MESSAGE_BYTES, .mtu = IBV_MTU_4096 };
	struct end *a = make_end(&attr), *pool;

	attr.srq = make_srq(4, 1);
	pool = make_end(&attr);
	connect_ends(a, pool);
	post_recv(pool, 0, 0, MAX_MESSAGE_BYTES);
	post_recv(pool, 1, 0, MAX_MESSAGE_BYTES);
	post(a, IBV_WR_SEND, 0, 0, 100);
	assert_int_equal(expect_success(pool->recv_cq, 0).byte_len, 100);
	post(a, IBV_WR_SEND, 1, 0, MAX_MESSAGE_BYTES);
	assert_int_equal(expect_success(pool->recv_cq, 1).byte_len, MAX_MESSAGE_BYTES);
	expect_copied(a, pool, 0, MAX_MESSAGE_BYTES);
	expect_carried(2, 100 + MAX_MESSAGE_BYTES);
}

/* The line is written once in a process, so no other test may meet this refusal. */
TEST(a_larger_wr_after_the_buffers_are_made_is_refused_and_the_cure_named, 0)
{
	struct end *pool;

	set_variable("MANA_SRQ_MIN_BYTES", "1k");
	reopen_device();
	catch_notices();
	pool = make_pool(4, NULL);
	post_recv(pool, 0, 0, 4096);
	assert_int_equal(try_post_recv(pool, 1, 0, 12000), EINVAL);
	assert_int_equal(notices_with("MANA_SRQ_MIN_BYTES"), 1);
	post(pool->peer, IBV_WR_SEND, 0, 0, 4096);
	expect_success(pool->recv_cq, 0);
	expect_copied(pool->peer, pool, 0, 4096);

	set_variable("MANA_SRQ_MIN_BYTES", "12000");
	reopen_device();
	pool = make_pool(4, NULL);
	post_many_recvs(pool, 0, 1);
	post_recv(pool, 1, 0, 12000);
	send_to(pool, 0, 1);
	post(pool->peer, IBV_WR_SEND, 1, 0, 12000);
	expect_successes(pool->recv_cq, 0, 2);
	expect_copied(pool->peer, pool, 0, 12000);
}

TEST(a_qp_takes_fewer_buffers_if_memory_cannot_be_pinned, 0)
{
	enum {
		WRS = 64
	};
	struct pinned *pinned = count_pinned_memory();
	struct ibv_srq_init_attr init = { .attr = { .max_wr = WRS, .max_sge = 1 } };
	struct end_attr attr = { .pd = pinned->pd, .recv_wr = WRS };
	struct end *pool;

	/* This is two buffers of the default size. */
	pinned->largest_srq_block_bytes = 16384;
	attr.srq = own(ibv_create_srq(pinned->pd, &init));
	pool = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	post_many_recvs(pool, 0, WRS);
	post_many(pool->peer, IBV_WR_SEND, 0, WRS);
	expect_messages(pool, 0, pool, 0, WRS);
	assert_true(pinned->srq_bytes);
}

TEST(a_wr_in_a_dma_buf_is_refused_when_it_is_posted, MODEL | KERNEL_7_3)
{
	static const uint64_t iovas[] = { 0, 0x1000, 0x7f0000000000 };
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);
	struct end *pool = make_pool(4, NULL);

	assert_ok(ftruncate(fd, 4096));
	FOR_EACH(iova, iovas) {
		struct ibv_mr *mr = own(ibv_reg_dmabuf_mr(dut.pd, 0, 4096, *iova, fd, ALL_ACCESS));

		assert_int_equal(post_in(pool, mr, *iova + 8, 100), EINVAL);
		expect_usable(pool->peer);
	}
	close(fd);
}

TEST(a_wr_in_device_memory_is_refused_when_it_is_posted, KERNEL_7_3)
{
	struct ibv_dm *dm =
		own(ibv_alloc_dm(dut.context, &(struct ibv_alloc_dm_attr){ .length = 8192 }));
	struct ibv_mr *mr =
		own(ibv_reg_dm_mr(dut.pd, dm, 4096, 4096, ALL_ACCESS | IBV_ACCESS_ZERO_BASED));
	struct end *pool = make_pool(4, NULL);

	assert_int_equal(post_in(pool, mr, 8, 100), EINVAL);
	expect_usable(pool->peer);
}

TEST(a_key_that_is_given_out_again_names_only_its_new_memory, MODEL)
{
	struct end *pool = make_pool(4, NULL), *other = add_member(pool, NULL);
	uint8_t *old_memory = make_memory(SLOT_BYTES, 1), *new_memory = make_memory(SLOT_BYTES, 2);
	struct ibv_mr *mr;
	uint32_t key;

	set_faults("reuse-ids");
	/* The first post gives the QPs their buffers, which take keys too. */
	expect_usable(pool->peer);
	mr = own(ibv_reg_mr_iova2(dut.pd, old_memory, SLOT_BYTES, 0x1000, ALL_ACCESS));
	key = mr->lkey;
	assert_ok(post_in(pool, mr, 0x1000, SLOT_BYTES));
	destroy(mr);
	mr = own(ibv_reg_mr_iova2(dut.pd, new_memory, SLOT_BYTES, 0x1000, ALL_ACCESS));
	assert_int_equal(mr->lkey, key);
	assert_ok(post_in(pool, mr, 0x1000, SLOT_BYTES));

	post_many(pool->peer, IBV_WR_SEND, 0, 1);
	expect_wc(pool->recv_cq, 0, IBV_WC_LOC_PROT_ERR);
	send_to(other, 0, 1);
	expect_success(pool->recv_cq, 0);
	expect_pattern(new_memory, SLOT_BYTES, other->peer->seed, 0);
	expect_pattern(old_memory, SLOT_BYTES, 1, 0);
}

TEST(a_late_qp_starts_with_few_buffers_and_grows_when_it_is_busy, MODEL | NO_FAULTS)
{
	enum {
		WRS = 1024,
		BURST = 32
	};
	struct end_attr sender = { .send_wr = BURST, .buffer_bytes = 4096 };
	uint64_t naks_in_burst[10];
	struct end *pool, *late;
	uint64_t id = 0;

	mana_sim_set_memlock(32 << 20);
	stop_the_clock();
	late = pool = make_pool(WRS, &sender);
	post_many_recvs(pool, 0, WRS);
	for (int i = 0; i < 60; i++)
		late = add_member(pool, &sender);

	FOR_EACH(naks, naks_in_burst) {
		uint64_t before = counted("rnr_naks");

		send_to(late, id, BURST);
		expect_messages(pool, id, late, id, BURST);
		mana_sim_advance(5 * NS_PER_MS);
		*naks = counted("rnr_naks") - before;
		id += BURST;
	}
	assert_int_not_equal(naks_in_burst[0], 0);
	assert_int_equal(naks_in_burst[COUNT_OF(naks_in_burst) - 1], 0);
}
