// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A bad WR in the middle of a list gets an errno and bad_wr. The WR before it goes out, the one
 * after it does not, and the QP goes on working.
 */
#include "tests/support/support.h"

#include <limits.h>

#include "libibverbs/newer_flags.h"

static void expect_bad_send(struct end *a, struct ibv_send_wr *wr, int error)
{
	struct send before, after;
	struct ibv_send_wr *bad = NULL;

	fill_pattern(a->peer->data + 1000, 200, 0);
	build_send(&before, a, IBV_WR_RDMA_WRITE, 1, 1000, 100)->next = wr;
	wr->next = build_send(&after, a, IBV_WR_RDMA_WRITE, 3, 1100, 100);
	assert_int_equal(ibv_post_send(a->qp, &before.wr, &bad), error);
	assert_ptr_equal(bad, wr);
	expect_success(a->send_cq, 1);
	expect_usable(a);
	expect_copied(a, a->peer, 1000, 100);
	expect_pattern(a->peer->data + 1100, 100, 0, 100);
}

static void expect_bad_recv(struct end *b, struct ibv_recv_wr *wr, int error)
{
	struct recv before, after;
	struct ibv_recv_wr *bad = NULL;

	build_recv(&before, b, 1, 1000, 100)->next = wr;
	wr->next = build_recv(&after, b, 3, 1100, 100);
	assert_int_equal(ibv_post_recv(b->qp, &before.wr, &bad), error);
	assert_ptr_equal(bad, wr);
	post(b->peer, IBV_WR_SEND, 1, 1000, 100);
	expect_success(b->peer->send_cq, 1);
	expect_success(b->recv_cq, 1);
	expect_copied(b->peer, b, 1000, 100);
	expect_usable(b->peer);
}

static void fill_sges(struct end *end, struct ibv_sge *sge, int count)
{
	for (int i = 0; i < count; i++)
		sge[i] = sge_of(end, i, 1);
}

TEST(too_many_send_sges, 0)
{
	static const uint32_t limits[] = { 1, 3, MAX_SEND_SGE };

	FOR_EACH(limit, limits) {
		struct end *a = make_pair(&(struct end_attr){ .send_sge = *limit });
		const int counts[] = { a->cap.max_send_sge + 1, 35, 256 + 1, INT_MAX, -1 };
		struct send send;

		FOR_EACH(count, counts) {
			build_send(&send, a, IBV_WR_RDMA_WRITE, 2, 0, 1)->num_sge = *count;
			fill_sges(a, send.sge, COUNT_OF(send.sge));
			expect_bad_send(a, &send.wr, EINVAL);
		}
	}
}

TEST(too_many_read_sges, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .send_sge = MAX_SEND_SGE });
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_READ, 2, 0, 1)->num_sge = MAX_RECV_SGE + 1;
	fill_sges(a, send.sge, COUNT_OF(send.sge));
	expect_bad_send(a, &send.wr, EINVAL);
}

TEST(too_many_receive_sges, 0)
{
	static const uint32_t limits[] = { 1, MAX_RECV_SGE };

	FOR_EACH(limit, limits) {
		struct end *b = make_pair(&(struct end_attr){ .recv_sge = *limit });
		const int counts[] = { b->cap.max_recv_sge + 1, 256 + 1, INT_MAX, -1 };
		struct recv recv;

		FOR_EACH(count, counts) {
			build_recv(&recv, b, 2, 0, 1)->num_sge = *count;
			fill_sges(b, recv.sge, COUNT_OF(recv.sge));
			expect_bad_recv(b, &recv.wr, EINVAL);
		}
	}
}

TEST(a_message_that_is_too_long_however_it_adds_up, 0)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ };
	static const uint32_t pieces[][2] = {
		{ MAX_MESSAGE_BYTES + 1 }, { UINT32_MAX },    { MAX_MESSAGE_BYTES, 1 },
		{ 1U << 31, 1U << 31 },	   { UINT32_MAX, 2 },
	};
	struct end *a = make_pair(NULL);
	struct send send;

	FOR_EACH(opcode, opcodes)
		FOR_EACH(bytes, pieces) {
			/* A READ is split, up to 1 GiB. */
			bool may_split = *opcode == IBV_WR_RDMA_READ && (*bytes)[0] < 1U << 30;

			build_send(&send, a, *opcode, 2, 0,
				   (*bytes)[0] + (may_split ? 1008 << 20 : 0));
			send.sge[1] = sge_of(a, 0, (*bytes)[1]);
			send.wr.num_sge = (*bytes)[1] ? 2 : 1;
			expect_bad_send(a, &send.wr, EINVAL);
		}
}

TEST(an_opcode_that_the_adapter_lacks, 0)
{
	static const int opcodes[] = { IBV_WR_ATOMIC_CMP_AND_SWP,
				       IBV_WR_ATOMIC_FETCH_AND_ADD,
				       IBV_WR_TSO,
				       IBV_WR_DRIVER1,
				       15,
				       16,
				       32 + IBV_WR_SEND,
				       256 + IBV_WR_SEND,
				       INT_MAX,
				       -1 };
	struct end *a = make_pair(NULL);
	struct send send;

	FOR_EACH(opcode, opcodes)
		expect_bad_send(a, build_send(&send, a, *opcode, 2, 0, 8), EINVAL);
	expect_bad_send(a, build_send(&send, a, IBV_WR_BIND_MW, 2, 0, 8), EOPNOTSUPP);
	expect_bad_send(a, build_send(&send, a, VERBS_WR_FLUSH, 2, 0, 8), EOPNOTSUPP);
}

TEST(invalidation_on_a_legacy_qp, LEGACY_WQES)
{
	struct end *a = make_pair(NULL);
	struct send send;

	expect_bad_send(a, build_send(&send, a, IBV_WR_SEND_WITH_INV, 2, 0, 8), EINVAL);
	expect_bad_send(a, build_send(&send, a, IBV_WR_LOCAL_INV, 2, 0, 8), EINVAL);
}

TEST(a_read_or_an_invalidation_on_uc, KERNEL_7_3)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_INV,
						      IBV_WR_LOCAL_INV };
	struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });
	struct send send;

	FOR_EACH(opcode, opcodes)
		expect_bad_send(a, build_send(&send, a, *opcode, 2, 0, 8), EINVAL);
}

TEST(an_unknown_flag, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	for (unsigned int flag = IBV_SEND_IP_CSUM; flag; flag <<= 1) {
		build_send(&send, a, IBV_WR_RDMA_WRITE, 2, 0, 8)->send_flags |= flag;
		expect_bad_send(a, &send.wr, EINVAL);
	}
}

TEST(more_inline_data_than_was_granted, 0)
{
	static const uint32_t limits[] = { 0, 60, MAX_INLINE_BYTES };

	FOR_EACH(limit, limits) {
		struct end *a = make_pair(&(struct end_attr){ .inline_bytes = *limit });
		uint32_t most = a->cap.max_inline_data;
		const uint32_t pieces[][2] = { { most + 1, 0 }, { most, 1 }, { 1, UINT32_MAX } };
		struct send send;

		FOR_EACH(bytes, pieces) {
			build_send(&send, a, IBV_WR_SEND, 2, 0, (*bytes)[0])->num_sge = 2;
			send.sge[1] = sge_of(a, 0, (*bytes)[1]);
			send.wr.send_flags |= IBV_SEND_INLINE;
			expect_bad_send(a, &send.wr, EINVAL);
		}
	}
}

TEST(a_list_longer_than_the_send_queue, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .send_wr = 1 });
	struct send send;

	require(a->cap.max_send_wr == 1);
	expect_bad_send(a, build_send(&send, a, IBV_WR_RDMA_READ, 2, 0, 8), ENOMEM);
}

TEST(a_list_longer_than_the_receive_queue, 0)
{
	struct end *b = make_pair(&(struct end_attr){ .recv_wr = 1 });
	struct recv recv;

	require(b->cap.max_recv_wr == 1);
	expect_bad_recv(b, build_recv(&recv, b, 2, 0, 8), ENOMEM);
}

TEST(a_post_before_the_qp_is_ready, 0)
{
	struct ibv_send_wr *bad_send = NULL;
	struct ibv_recv_wr *bad_recv = NULL;
	struct end *a = make_end(NULL);
	struct send send;
	struct recv recv;

	build_send(&send, a, IBV_WR_SEND, 1, 0, 8);
	build_recv(&recv, a, 1, 0, 8);
	/* The second time round, RESET follows RTS. */
	for (int round = 0; round < 2; round++) {
		assert_int_equal(ibv_post_recv(a->qp, &recv.wr, &bad_recv), EINVAL);
		assert_ptr_equal(bad_recv, &recv.wr);
		for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
			assert_int_equal(submit(a, &send.wr), EINVAL);
			assert_int_equal(ibv_post_send(a->qp, &send.wr, &bad_send), EINVAL);
			assert_ptr_equal(bad_send, &send.wr);
			move(a, next);
		}
		expect_usable(a);
		move(a, IBV_QPS_RESET);
	}
}

TEST(a_bad_wr_is_refused_in_err_too, 0)
{
	struct end *a = make_pair(NULL);
	struct send good, wrong;
	struct ibv_send_wr *bad;

	move(a, IBV_QPS_ERR);
	build_send(&good, a, IBV_WR_SEND, 1, 0, 8)->next =
		build_send(&wrong, a, IBV_WR_ATOMIC_CMP_AND_SWP, 2, 0, 8);
	assert_int_equal(ibv_post_send(a->qp, &good.wr, &bad), EINVAL);
	assert_ptr_equal(bad, &wrong.wr);
	expect_flushes(a->send_cq, 1, 1);
	expect_empty(a->send_cq);
}
