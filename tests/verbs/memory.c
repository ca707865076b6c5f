// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory regions of every kind, device memory and windows. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void remote_access(struct end *a, enum ibv_wr_opcode opcode, size_t offset, uint32_t bytes,
			  uint64_t address, uint32_t rkey)
{
	struct send send;

	build_send(&send, a, opcode, 1, offset, bytes);
	send.wr.wr.rdma.remote_addr = address;
	send.wr.wr.rdma.rkey = rkey;
	assert_ok(submit(a, &send.wr));
}

/* Writes through the key and reads the bytes back into another place. */
static void expect_round_trip(struct end *a, uint64_t address, uint32_t rkey)
{
	remote_access(a, IBV_WR_RDMA_WRITE, 0, 1000, address, rkey);
	expect_success(a->send_cq, 1);
	remote_access(a, IBV_WR_RDMA_READ, 2000, 1000, address, rkey);
	expect_success(a->send_cq, 1);
	expect_pattern(a->data + 2000, 1000, a->seed, 0);
	expect_carried(2, 2000);
}

TEST(an_unaligned_mr_with_its_own_iova_is_exact_at_both_ends, 0)
{
	const size_t start = 4096 + 123, bytes = 9001;
	const uint64_t iova = 0x7700000000 + 123;
	struct end *a = make_pair(NULL), *b = a->peer;
	struct ibv_mr *mr = own(ibv_reg_mr_iova2(dut.pd, b->data + start, bytes, iova, ALL_ACCESS));

	assert_ptr_equal(mr->addr, b->data + start);
	assert_int_equal(mr->length, bytes);
	remote_access(a, IBV_WR_RDMA_WRITE, start, 10, iova, mr->rkey);
	expect_success(a->send_cq, 1);
	remote_access(a, IBV_WR_RDMA_WRITE, start + bytes - 10, 10, iova + bytes - 10, mr->rkey);
	expect_success(a->send_cq, 1);
	expect_untouched(b, 0, start);
	expect_copied(a, b, start, 10);
	expect_untouched(b, start + 10, bytes - 20);
	expect_copied(a, b, start + bytes - 10, 10);
	expect_untouched(b, start + bytes, 100);
	expect_carried(2, 20);
}

TEST(a_local_sge_is_addressed_by_iova, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = own(ibv_reg_mr_iova2(dut.pd, a->data, 4096, 0, ALL_ACCESS));
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 100, 50);
	send.sge[0] = (struct ibv_sge){ 100, 50, mr->lkey };
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 1);
	expect_copied(a, a->peer, 100, 50);
}

TEST(optional_access_flags_are_dropped, 0)
{
	struct end *a = make_pair(NULL);
	void *memory = make_memory(4096, 0);
	struct ibv_mr *mr = make_mr(dut.pd, memory, 4096, ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING);

	expect_round_trip(a, (uintptr_t)memory, mr->rkey);
}

/* Programs ask for it whether or not they use atomics. The oldest kernel would refuse it. */
TEST(remote_atomic_access_is_accepted, 0)
{
	struct end *a = make_pair(NULL);
	void *memory = make_memory(4096, 0);
	struct ibv_mr *mr = make_mr(dut.pd, memory, 4096, ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC);

	expect_round_trip(a, (uintptr_t)memory, mr->rkey);
}

TEST(a_bad_registration_is_refused, 0)
{
	void *memory = make_memory(4096, 0);
	void *hole = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_refused(ibv_reg_mr(dut.pd, memory, 4096, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_refused(ibv_reg_mr(dut.pd, memory, 4096, 1 << 18), EINVAL);
	assert_refused(ibv_reg_mr(dut.pd, hole, 4096, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	assert_refused(ibv_reg_mr(dut.pd, memory, 4096, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP);
	assert_null(ibv_reg_mr(dut.pd, memory, SIZE_MAX, 0));
	munmap(hole, 4096);
}

TEST(a_deregistered_key_stops_working, KERNEL_6_17)
{
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = make_mr(dut.pd, a->peer->data, 4096, ALL_ACCESS);
	uint32_t rkey = mr->rkey;

	destroy(mr);
	remote_access(a, IBV_WR_RDMA_WRITE, 0, 10, (uintptr_t)a->peer->data, rkey);
	assert_int_not_equal(next_wc(a->send_cq).status, IBV_WC_SUCCESS);
	expect_untouched(a->peer, 0, 10);
}

TEST(data_for_a_read_only_mr_is_a_protection_error, KERNEL_6_17)
{
	struct end *reader = make_pair(NULL), *receiver = make_pair(NULL);

	reader->mr = make_mr(dut.pd, reader->data, 4096, 0);
	post(reader, IBV_WR_RDMA_READ, 1, 0, 100);
	expect_wc(reader->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_untouched(reader, 0, 100);

	receiver->mr = make_mr(dut.pd, receiver->data, 4096, 0);
	post_recv(receiver, 2, 0, 100);
	post(receiver->peer, IBV_WR_SEND, 3, 0, 100);
	expect_wc(receiver->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_untouched(receiver, 0, 100);
}

TEST(a_connection_outlives_a_fork, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .inline_bytes = 64 });
	pid_t child = fork();
	int status;

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	expect_usable(a);
}

/* The model takes any file that can be mapped for a dma-buf. */
TEST(a_dma_buf_mr_carries_data, MODEL)
{
	const uint64_t iova = 0x10000;
	struct end *a = make_pair(NULL);
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);
	uint8_t landed[1000];

	assert_ok(ftruncate(fd, 3 * 4096));
	if (have(KERNEL_7_3)) {
		struct ibv_mr *mr =
			own(ibv_reg_dmabuf_mr(dut.pd, 4096, 8192, iova, fd, ALL_ACCESS));

		expect_round_trip(a, iova + 8, mr->rkey);
		assert_int_equal(pread(fd, landed, sizeof(landed), 4096 + 8), sizeof(landed));
		expect_pattern(landed, sizeof(landed), a->seed, 0);
	} else {
		assert_refused(ibv_reg_dmabuf_mr(dut.pd, 0, 4096, 0, fd, ALL_ACCESS), EOPNOTSUPP);
	}
	close(fd);
	assert_null(ibv_reg_dmabuf_mr(dut.pd, 0, 4096, 0, -1, ALL_ACCESS));
}

TEST(device_memory_carries_data_but_the_cpu_cannot_reach_it, 0)
{
	struct ibv_alloc_dm_attr attr = { .length = 8192 };
	struct end *a = make_pair(NULL);
	struct ibv_dm *dm;
	struct ibv_mr *mr;

	if (!have(KERNEL_7_3)) {
		assert_refused(ibv_alloc_dm(dut.context, &attr), EOPNOTSUPP);
		return;
	}
	dm = own(ibv_alloc_dm(dut.context, &attr));
	mr = own(ibv_reg_dm_mr(dut.pd, dm, 4096, 4096, ALL_ACCESS | IBV_ACCESS_ZERO_BASED));
	expect_round_trip(a, 8, mr->rkey);
	assert_int_equal(ibv_memcpy_to_dm(dm, 0, a->data, 8), EOPNOTSUPP);
	assert_int_equal(ibv_memcpy_from_dm(a->data, dm, 0, 8), EOPNOTSUPP);
	assert_int_equal(ibv_free_dm(dm), EBUSY);
	assert_refused(ibv_reg_dm_mr(dut.pd, dm, 4096, 8192, IBV_ACCESS_ZERO_BASED), EINVAL);
}

TEST(a_window_can_be_made_but_not_bound, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_mw_bind bind = { .bind_info = { a->mr, (uintptr_t)a->data, 64,
						   IBV_ACCESS_REMOTE_READ } };
	struct ibv_mw *mw;

	if (!have(WINDOWS)) {
		assert_refused(ibv_alloc_mw(dut.pd, IBV_MW_TYPE_1), EOPNOTSUPP);
		return;
	}
	mw = own(ibv_alloc_mw(dut.pd, IBV_MW_TYPE_1));
	assert_ptr_equal(mw->pd, dut.pd);
	assert_int_equal(mw->type, IBV_MW_TYPE_1);
	assert_int_not_equal(own(ibv_alloc_mw(dut.pd, IBV_MW_TYPE_2))->rkey, mw->rkey);
	assert_int_equal(ibv_bind_mw(a->qp, mw, &bind), EOPNOTSUPP);
	expect_usable(a);
}
