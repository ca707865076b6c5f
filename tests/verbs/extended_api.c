// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What is particular to ibv_wr_*() and ibv_start_poll(). The rest is covered by running every
 * subject with MANA_TEST_API=extended.
 */
#include "tests/support/support.h"

static struct ibv_qp_ex *qp;

static struct end *start(enum ibv_qp_type type)
{
	struct end *a;

	set_variable("MANA_TEST_API", "extended");
	a = make_pair(&(struct end_attr){ .type = type, .inline_bytes = 64 });
	qp = ibv_qp_to_qp_ex(a->qp);
	require(qp);
	return a;
}

static void add(struct end *a, enum ibv_wr_opcode opcode, uint64_t id, uint32_t bytes,
		unsigned int flags)
{
	struct send send;

	build_send(&send, a, opcode, id, 1000 + 100 * id, bytes)->send_flags |= flags;
	add_extended(qp, &send.wr);
}

static void add_mixture(struct end *a)
{
	add(a, IBV_WR_RDMA_WRITE, 0, 5000, 0);
	add(a, IBV_WR_RDMA_WRITE, 1, 60, IBV_SEND_INLINE);
	if (a->attr.type == IBV_QPT_RC)
		add(a, IBV_WR_RDMA_READ, 2, 3000, 0);
	if (a->attr.type == IBV_QPT_RC && have(EXTENDED_WQES))
		add(a, IBV_WR_LOCAL_INV, 3, 0, 0);
}

static void expect_no_trace(struct end *a)
{
	expect_empty(a->send_cq);
	expect_usable(a);
	if (a->attr.type == IBV_QPT_RC) {
		post(a, IBV_WR_RDMA_READ, 1, 9000, 100);
		expect_success(a->send_cq, 1);
		expect_copied(a->peer, a, 9000, 100);
	}
	expect_untouched(a, 1000, 5000);
	expect_untouched(a->peer, 1000, 5000);
}

static void abort_batches(enum ibv_qp_type type)
{
	struct end *a = start(type);

	for (int i = 0; i < 20; i++) {
		ibv_wr_start(qp);
		add_mixture(a);
		ibv_wr_abort(qp);
	}
	expect_no_trace(a);
}

TEST(an_aborted_batch_leaves_no_trace, 0)
{
	abort_batches(IBV_QPT_RC);
}

TEST(an_aborted_uc_batch_leaves_no_trace, KERNEL_7_3)
{
	abort_batches(IBV_QPT_UC);
}

TEST(one_bad_wr_fails_its_whole_batch, 0)
{
	struct end *a = start(IBV_QPT_RC);
	struct ibv_sge sge[MAX_SEND_SGE + 1] = {};

	for (int mistake = 0; mistake < 5; mistake++) {
		ibv_wr_start(qp);
		add_mixture(a);
		qp->wr_flags = mistake == 0 ? 1 << 20 : 0;
		ibv_wr_send(qp);
		if (mistake == 1)
			ibv_wr_set_sge_list(qp, a->cap.max_send_sge + 1, sge);
		else if (mistake == 2)
			ibv_wr_set_sge_list(qp, (size_t)1 << 32, sge);
		else if (mistake == 3)
			ibv_wr_set_inline_data(qp, a->data, a->cap.max_inline_data + 1);
		else
			ibv_wr_set_sge(qp, 0, 0, mistake == 4 ? MAX_MESSAGE_BYTES + 1 : 0);
		add(a, IBV_WR_RDMA_WRITE, 9, 100, 0);
		assert_int_equal(ibv_wr_complete(qp), EINVAL);
		expect_no_trace(a);
	}
}

TEST(an_inline_length_that_wraps_is_refused, 0)
{
	struct end *a = start(IBV_QPT_RC);
	struct ibv_data_buf pieces[] = { { a->data, 2 }, { a->data, SIZE_MAX } };

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, 2, pieces);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, a->data, ((size_t)1 << 32) + 1);
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
	expect_no_trace(a);
}

TEST(a_batch_that_overfills_the_queue_spares_the_wrs_in_it, 0)
{
	struct end *a = start(IBV_QPT_RC);

	post_many(a, IBV_WR_SEND, 0, 2);
	ibv_wr_start(qp);
	for (uint32_t i = 0; i < 3 * a->cap.max_send_wr; i++)
		add(a, IBV_WR_RDMA_WRITE, 5, 60, IBV_SEND_INLINE);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);
	post_many_recvs(a->peer, 0, 2);
	expect_successes(a->send_cq, 0, 2);
	expect_successes(a->peer->recv_cq, 0, 2);
	expect_copied(a, a->peer, 0, 2 * SLOT_BYTES);
	expect_no_trace(a);
}

TEST(nothing_leaves_before_the_batch_is_complete, 0)
{
	struct end *a = start(IBV_QPT_RC);

	ibv_wr_start(qp);
	assert_ok(ibv_wr_complete(qp));
	ibv_wr_start(qp);
	add(a, IBV_WR_RDMA_WRITE, 0, 100, 0);
	add(a, IBV_WR_RDMA_WRITE, 1, 100, 0);
	settle();
	expect_untouched(a->peer, 1000, 200);
	assert_ok(ibv_wr_complete(qp));
	expect_successes(a->send_cq, 0, 2);
	expect_copied(a, a->peer, 1000, 200);
	expect_carried(2, 200);
}

TEST(the_classic_calls_work_on_the_same_objects, 0)
{
	struct end *a = start(IBV_QPT_RC);

	for (uint64_t id = 0; id < 8; id++) {
		set_variable("MANA_TEST_API", id % 2 ? "extended" : "classic");
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
	}
	for (uint64_t id = 0; id < 8; id++) {
		set_variable("MANA_TEST_API", id % 3 ? "extended" : "classic");
		expect_success(a->send_cq, id);
	}
	expect_copied(a, a->peer, 0, 8 * SLOT_BYTES);
}

TEST(a_poller_may_post_between_start_and_end, 0)
{
	struct end *a = start(IBV_QPT_RC), *b = a->peer;
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)b->recv_cq;
	struct ibv_poll_cq_attr attr = {};

	assert_int_equal(ibv_start_poll(cq, &attr), ENOENT);
	post_many_recvs(b, 0, 1);
	post_many(a, IBV_WR_SEND, 0, 1);
	WAIT_UNTIL(!ibv_start_poll(cq, &attr));
	post_many_recvs(b, 1, 1);
	post_many(b, IBV_WR_RDMA_WRITE, 9, 1);
	assert_int_equal(cq->wr_id, 0);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	expect_success(b->send_cq, 9);

	attr.comp_mask = 1;
	assert_int_equal(ibv_start_poll(cq, &attr), EINVAL);
}

TEST(operations_that_a_qp_cannot_do_are_refused_at_creation, 0)
{
	struct ibv_cq *cq = make_cq(4, NULL);
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1, 0 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = dut.pd,
	};

	for (init.qp_type = IBV_QPT_RC; init.qp_type <= IBV_QPT_UC; init.qp_type++) {
		if (init.qp_type == IBV_QPT_UC && !have(KERNEL_7_3))
			break;
		for (init.send_ops_flags = 1; init.send_ops_flags; init.send_ops_flags <<= 1)
			if (!(init.send_ops_flags & send_ops_of(init.qp_type)))
				assert_refused(ibv_create_qp_ex(dut.context, &init), EOPNOTSUPP);
	}
	init.qp_type = IBV_QPT_RC;
	init.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS;
	init.create_flags = IBV_QP_CREATE_SCATTER_FCS;
	assert_refused(ibv_create_qp_ex(dut.context, &init), EOPNOTSUPP);
	init.comp_mask = IBV_QP_INIT_ATTR_PD | 1 << 30;
	assert_null(ibv_create_qp_ex(dut.context, &init));
	init.comp_mask = IBV_QP_INIT_ATTR_PD;
	assert_null(ibv_qp_to_qp_ex(own(ibv_create_qp_ex(dut.context, &init))));
}

TEST(fields_that_a_cq_cannot_give_are_refused_at_creation, 0)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 4 };

	for (attr.wc_flags = 1; attr.wc_flags; attr.wc_flags <<= 1)
		if (!(attr.wc_flags & COMMON_WC_FIELDS))
			assert_refused(ibv_create_cq_ex(dut.context, &attr), EOPNOTSUPP);
	attr.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
	attr.flags = 1 << 9;
	assert_refused(ibv_create_cq_ex(dut.context, &attr), EOPNOTSUPP);
	attr.comp_mask = 1 << 9;
	assert_null(ibv_create_cq_ex(dut.context, &attr));
}
