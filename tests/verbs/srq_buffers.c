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

TEST(a_receive_may_be_larger_than_the_largest_message, MODEL | NO_FAULTS)
{
	struct end_attr attr = { .buffer_bytes = MAX_MESSAGE_BYTES + 1, .mtu = IBV_MTU_4096 };
	struct end *a = make_end(&attr), *pool;

	attr.srq = make_srq(4, 1);
	pool = make_end(&attr);
	connect_ends(a, pool);
	post_recv(pool, 0, 0, MAX_MESSAGE_BYTES);
	post_recv(pool, 1, 0, MAX_MESSAGE_BYTES + 1);
	post(a, IBV_WR_SEND, 0, 0, 100);
	assert_int_equal(expect_success(pool->recv_cq, 0).byte_len, 100);
	post(a, IBV_WR_SEND, 1, 0, MAX_MESSAGE_BYTES);
	assert_int_equal(expect_success(pool->recv_cq, 1).byte_len, MAX_MESSAGE_BYTES);
	expect_copied(a, pool, 0, MAX_MESSAGE_BYTES);
	expect_carried(2, 100 + MAX_MESSAGE_BYTES);
}

/* Returns the first member of an SRQ whose messages may be far longer than any padding. */
static struct end *make_roomy_pool(uint32_t max_wr)
{
	struct end_attr attr = { .buffer_bytes = 128 << 10 }, sender = attr;

	attr.srq = make_srq(max_wr, 1);
	return make_unequal_pair(&attr, &sender);
}

static void pass_message(struct end *pool, struct end *member, uint64_t id, uint32_t bytes)
{
	post(member->peer, IBV_WR_SEND, id, 0, bytes);
	assert_int_equal(expect_success(member->recv_cq, id).byte_len, bytes);
	expect_success(member->peer->send_cq, id);
	expect_copied(member->peer, pool, 0, bytes);
	fill_pattern(pool->data, bytes, 0);
}

TEST(a_lone_qp_takes_wrs_of_any_sizes_in_any_order, 0)
{
	static const uint32_t sizes[] = { 0, 64, 10, 9000, 64, 20000, 20001, 1, 128 << 10, 9000 };

	/* The WRs are posted one at a time, a few ahead, and all at once. */
	for (size_t ahead = 1; ahead <= COUNT_OF(sizes); ahead = 2 * ahead + 2) {
		struct end *pool = make_roomy_pool(COUNT_OF(sizes));

		for (size_t posted = 0, id = 0; id < COUNT_OF(sizes); id++) {
			for (; posted < COUNT_OF(sizes) && posted < id + ahead; posted++)
				post_recv(pool, posted, 0, sizes[posted]);
			pass_message(pool, pool, id, sizes[id]);
		}
	}
}

/* Returns a second member that still has a receive from when the SRQ's one WR was small. */
static struct end *outgrow_a_receive(struct end *pool, uint32_t wr_bytes)
{
	struct end *other = add_member(pool, &pool->peer->attr);

	post_recv(pool, 0, 0, 64);
	pass_message(pool, pool, 0, 64);
	post_recv(pool, 1, 0, wr_bytes);
	return other;
}

TEST(small_buffers_are_padded_for_the_larger_wrs_that_may_follow, MODEL)
{
	struct end *pool;

	mana_sim_set_memlock(UINT64_MAX);
	pool = make_roomy_pool(1024);
	pass_message(pool, outgrow_a_receive(pool, 8192), 1, 8192);
}

TEST(a_message_that_meets_a_smaller_receive_fails_both_ends_and_the_cure_is_named, MODEL)
{
	struct end *pool = make_roomy_pool(4), *other = outgrow_a_receive(pool, 20000);

	catch_notices();
	post(other->peer, IBV_WR_SEND, 1, 0, 20000);
	assert_int_not_equal(next_wc(other->peer->send_cq).status, IBV_WC_SUCCESS);
	if (have(KERNEL_6_17))
		expect_wc(other->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
	expect_async_event(IBV_EVENT_QP_LAST_WQE_REACHED, other->qp);
	assert_int_equal(notices_with("MANA_SRQ_MIN_BYTES"), 1);

	set_variable("MANA_SRQ_MIN_BYTES", "20000");
	reopen_device();
	mana_sim_set_memlock(8 << 20);
	pool = make_roomy_pool(1024);
	pass_message(pool, outgrow_a_receive(pool, 20000), 1, 20000);
}

TEST(a_larger_wr_that_cannot_be_pinned_is_refused_and_nothing_is_lost, MODEL)
{
	struct end *pool = make_roomy_pool(4);

	post_recv(pool, 0, 0, 64);
	catch_notices();
	mana_sim_set_memlock(mana_sim_counter("pinned_bytes") + (100 << 10));
	assert_int_equal(try_post_recv(pool, 9, 0, 128 << 10), ENOMEM);
	post_recv(pool, 1, 0, 64 << 10);
	pass_message(pool, pool, 0, 64);
	pass_message(pool, pool, 1, 64 << 10);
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

	/* This is two buffers. */
	pinned->largest_srq_block_bytes = 16384;
	attr.srq = own(ibv_create_srq(pinned->pd, &init));
	pool = make_unequal_pair(&attr, &(struct end_attr){ .send_wr = WRS });
	for (uint64_t id = 0; id < WRS; id++)
		post_recv(pool, id, slot_of(pool, id), 8192);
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
