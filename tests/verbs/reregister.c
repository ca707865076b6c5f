// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* ibv_rereg_mr(), which the provider supplies in software. */
#include "tests/support/support.h"

#define MR_BYTES 4096

static int change_access(struct ibv_mr *mr, int access)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

static int change_range(struct ibv_mr *mr, void *address, size_t bytes)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, address, bytes, 0);
}

static int change_pd(struct ibv_mr *mr, struct ibv_pd *pd)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, pd, NULL, 0, 0);
}

/* Writes the first 100 bytes of @a's buffer. */
static bool write_succeeds(struct end *a, uint64_t address, uint32_t rkey)
{
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	send.wr.wr.rdma.remote_addr = address;
	send.wr.wr.rdma.rkey = rkey;
	assert_ok(submit(a, &send.wr));
	return next_wc(a->send_cq).status == IBV_WC_SUCCESS;
}

static void expect_writable(struct end *a, const struct ibv_mr *mr)
{
	assert_true(write_succeeds(a, (uintptr_t)mr->addr, mr->rkey));
	expect_pattern(mr->addr, 100, a->seed, 0);
	expect_carried(1, 100);
}

TEST(new_rights_apply_and_the_iova_stays, 0)
{
	const uint64_t iova = 0x7700000000;
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = own(ibv_reg_mr_iova2(dut.pd, a->peer->data, MR_BYTES, iova, 0));

	assert_ok(change_access(mr, ALL_ACCESS));
	assert_ptr_equal(mr->addr, a->peer->data);
	assert_true(write_succeeds(a, iova, mr->rkey));
	expect_copied(a, a->peer, 0, 100);
	expect_carried(1, 100);
}

TEST(a_right_that_was_taken_away_is_gone_under_the_old_key_too, 0)
{
	for (int use_old_key = 0; use_old_key < 2; use_old_key++) {
		struct end *a = make_pair(NULL);
		struct ibv_mr *mr = make_mr(dut.pd, a->peer->data, MR_BYTES, ALL_ACCESS);
		uint32_t old_key = mr->rkey;

		assert_ok(change_access(mr, IBV_ACCESS_LOCAL_WRITE));
		assert_false(
			write_succeeds(a, (uintptr_t)mr->addr, use_old_key ? old_key : mr->rkey));
		expect_untouched(a->peer, 0, 100);
	}
}

TEST(an_mr_moves_to_other_memory_with_its_rights, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = make_mr(dut.pd, make_memory(MR_BYTES, 1), MR_BYTES, ALL_ACCESS);
	char *other = (char *)make_memory(2 * MR_BYTES, 2) + 5;

	assert_ok(change_range(mr, other, MR_BYTES + 1));
	assert_ptr_equal(mr->addr, other);
	assert_int_equal(mr->length, MR_BYTES + 1);
	expect_writable(a, mr);
}

TEST(an_mr_moves_to_another_pd_and_frees_the_first, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_pd *first = make_pd();
	struct ibv_mr *mr = make_mr(first, a->peer->data, MR_BYTES, ALL_ACCESS);

	assert_ok(change_pd(mr, dut.pd));
	assert_ptr_equal(mr->pd, dut.pd);
	destroy(first);
	expect_writable(a, mr);
}

TEST(an_srq_fills_the_new_memory, 0)
{
	struct end *a = make_unequal_pair(NULL, &(struct end_attr){ .srq = make_srq(4, 1) });
	struct end *b = a->peer;
	uint8_t *old_data = b->data;

	expect_usable(a);
	b->data = make_memory(MR_BYTES, 0);
	assert_ok(change_range(b->mr, b->data, MR_BYTES));
	post_recv(b, 1, 0, 100);
	post(a, IBV_WR_SEND, 2, 0, 100);
	expect_success(b->recv_cq, 1);
	expect_copied(a, b, 0, 100);
	expect_pattern(old_data, 100, b->seed, 0);
}

TEST(a_bad_request_leaves_the_mr_as_it_was, 0)
{
	struct ibv_pd *foreign = own(ibv_alloc_pd(own(open_context())));
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = a->peer->mr;

	assert_int_equal(change_access(mr, IBV_ACCESS_REMOTE_WRITE), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EINVAL);
	assert_int_equal(change_access(mr, IBV_ACCESS_ON_DEMAND), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(errno, EOPNOTSUPP);
	assert_int_equal(change_pd(mr, NULL), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(change_pd(mr, foreign), IBV_REREG_MR_ERR_CMD);
	assert_int_equal(ibv_rereg_mr(mr, 0, NULL, NULL, 0, 0), IBV_REREG_MR_ERR_CMD);
	expect_writable(a, mr);
}

/* The end of the test checks that the new registrations were not leaked. */
TEST(a_refusal_by_the_kernel_leaves_the_mr_as_it_was, MODEL)
{
	struct end *a = make_pair(NULL);
	struct ibv_mr *mr = a->peer->mr;

	for (unsigned int nth = 1; nth <= 2; nth++) {
		mana_sim_fail_command(nth, EPROTO);
		assert_int_equal(change_access(mr, 0), IBV_REREG_MR_ERR_CMD);
		assert_int_equal(errno, EPROTO);
	}
	set_faults("refuse=dereg-mr");
	assert_int_equal(change_access(mr, 0), IBV_REREG_MR_ERR_CMD);
	set_faults("none");
	expect_writable(a, mr);
}
