// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Thread domains, parent domains and their allocators, and single-threaded CQs. */
#include "tests/support/support.h"

#include <sys/mman.h>
#include <unistd.h>

#define GUARD_BYTES 4096

/* Its memory is dirty, and ends at a page that nobody may touch. */
struct allocator {
	struct block {
		char *memory;
		size_t bytes;
		uint64_t resource;
	} blocks[32];
	unsigned int calls, live, fail_at;
	bool use_default;
};

static void *allocate(struct ibv_pd *pd, void *context, size_t bytes, size_t alignment,
		      uint64_t resource)
{
	struct allocator *allocator = context;
	struct block *block = &allocator->blocks[allocator->calls++];

	require(allocator->calls <= COUNT_OF(allocator->blocks) && bytes % alignment == 0);
	if (allocator->use_default)
		return IBV_ALLOCATOR_USE_DEFAULT;
	if (allocator->calls == allocator->fail_at)
		return NULL;
	*block = (struct block){ mmap(NULL, bytes + GUARD_BYTES, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				 bytes, resource };
	assert_ok(mprotect(block->memory + bytes, GUARD_BYTES, PROT_NONE));
	allocator->live++;
	return memset(block->memory, 0xa5, bytes);
}

static void release(struct ibv_pd *pd, void *context, void *memory, uint64_t resource)
{
	struct allocator *allocator = context;

	FOR_EACH(block, allocator->blocks) {
		if (block->memory == memory) {
			assert_int_equal(resource, block->resource);
			munmap(memory, block->bytes + GUARD_BYTES);
			block->memory = NULL;
			allocator->live--;
			return;
		}
	}
	stop("%p is not this allocator's", memory);
}

static struct allocator *make_allocator(void)
{
	return own(calloc(1, sizeof(struct allocator)));
}

static struct ibv_pd *make_parent(struct allocator *allocator)
{
	return make_allocating_domain(allocate, release, allocator);
}

TEST(rings_come_from_the_allocator_and_go_back_to_it, 0)
{
	struct allocator *first = make_allocator(), *second = make_allocator();
	struct end *a = make_unequal_pair(&(struct end_attr){ .pd = make_parent(first) },
					  &(struct end_attr){ .pd = make_parent(second) });

	assert_true(first->live > 0);
	expect_usable(a);
	expect_usable(a->peer);
	destroy(a->qp);
	assert_int_equal(first->live, 0);
	assert_int_equal(second->live, second->calls);
}

TEST(only_an_extended_qp_has_an_mmq, 0)
{
	struct allocator *allocator = make_allocator();
	struct end_attr attr = { .pd = make_parent(allocator), .send_wr = 1, .recv_wr = 1 };
	size_t pages = 0;

	make_end(&attr);
	FOR_EACH(block, allocator->blocks)
		pages += block->bytes / sysconf(_SC_PAGESIZE);
	/* A page for each of four rings, and one for the MMQ or else for the rollback area. */
	assert_int_equal(pages, 5);
}

TEST(a_uc_error_writes_nothing_past_a_ring, MODEL | KERNEL_7_3)
{
	struct end_attr attr = { .type = IBV_QPT_UC, .pd = make_parent(make_allocator()) };
	struct end *a = make_pair(&attr);

	set_faults("send-error=0x207@2");
	post_many(a, IBV_WR_RDMA_WRITE, 0, 2);
	expect_success(a->send_cq, 0);
	expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
}

TEST(an_allocator_may_leave_the_choice_to_the_provider, 0)
{
	struct allocator *allocator = make_allocator();

	allocator->use_default = true;
	expect_usable(make_pair(&(struct end_attr){ .pd = make_parent(allocator) }));
	assert_true(allocator->calls > 0);
}

TEST(an_allocator_that_fails_gets_the_rest_back, 0)
{
	struct allocator *allocator = make_allocator();
	struct ibv_pd *pd = make_parent(allocator);
	struct ibv_cq *cq = make_cq(4, NULL);
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1, 64 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp;

	for (allocator->fail_at = 1; !(qp = ibv_create_qp(pd, &init)); allocator->fail_at++) {
		assert_int_equal(errno, ENOMEM);
		assert_int_equal(allocator->live, 0);
		allocator->calls = 0;
	}
	own(qp);
	assert_true(allocator->fail_at > 1);
}

TEST(a_parent_domain_shares_the_keys_of_its_pd, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .pd = make_parent(make_allocator()) });

	a->mr = make_mr(dut.pd, a->data, a->attr.buffer_bytes, ALL_ACCESS);
	assert_ptr_equal(a->qp->pd, a->attr.pd);
	expect_usable(a);
}

TEST(domains_in_use_stay, 0)
{
	struct ibv_td_init_attr td_attr = {};
	struct ibv_parent_domain_init_attr attr = { .pd = make_pd() };
	struct ibv_pd *parent;

	attr.td = own(ibv_alloc_td(dut.context, &td_attr));
	parent = own(ibv_alloc_parent_domain(dut.context, &attr));
	assert_int_equal(ibv_dealloc_td(attr.td), EBUSY);
	assert_int_equal(ibv_dealloc_pd(attr.pd), EBUSY);
	make_cq_in(parent, 4, NULL, 0);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
}

TEST(a_bad_domain_is_refused, 0)
{
	struct ibv_parent_domain_init_attr attr = {};
	struct ibv_td_init_attr td_attr = { .comp_mask = 1 };

	assert_refused(ibv_alloc_td(dut.context, &td_attr), EINVAL);
	assert_refused(ibv_alloc_parent_domain(dut.context, &attr), EINVAL);
	attr = (struct ibv_parent_domain_init_attr){ .pd = dut.pd, .comp_mask = 1 << 9 };
	assert_refused(ibv_alloc_parent_domain(dut.context, &attr), EINVAL);
	attr.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	assert_refused(ibv_alloc_parent_domain(dut.context, &attr), EINVAL);
}

static struct end *make_lock_free(void)
{
	struct ibv_comp_channel *channel = make_channel();
	struct ibv_pd *pd = make_thread_domain();
	struct end_attr attr = {
		.pd = pd,
		.send_cq = make_cq_in(pd, 32, channel, IBV_CREATE_CQ_ATTR_SINGLE_THREADED),
		.recv_cq = make_cq_in(pd, 32, channel, IBV_CREATE_CQ_ATTR_SINGLE_THREADED),
	};

	return make_unequal_pair(&attr, NULL);
}

TEST(a_lock_free_qp_carries_data_flushes_and_resets, 0)
{
	struct end *a = make_lock_free();

	for (int round = 0; round < 2; round++) {
		expect_usable(a);
		expect_usable(a->peer);
		post_many(a, IBV_WR_SEND, 0, 2);
		post_many_recvs(a, 0, 2);
		assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
		move(a, IBV_QPS_ERR);
		expect_cq_event(a->recv_cq);
		post_many(a, IBV_WR_SEND, 2, 1);
		expect_flushes(a->send_cq, 0, 3);
		expect_flushes(a->recv_cq, 0, 2);
		reconnect(a);
	}
}

/* The provider's own thread learns of the failure while the owner is posting and polling. */
TEST(qp_fatal_reaches_a_lock_free_qp, MODEL)
{
	struct end *a = make_lock_free();

	for (unsigned int failing = 1; failing < 16; failing++) {
		set_faults("no-error-cqes,send-error=0x207@%u", failing);
		for (uint64_t id = 1; id < 20; id++) {
			post_many(a, IBV_WR_RDMA_WRITE, id, 1);
			expect_wc(a->send_cq, id,
				  id < failing ? IBV_WC_SUCCESS : IBV_WC_WR_FLUSH_ERR);
		}
		reconnect(a);
	}
}
