// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Flags that rdma-core has added since release 44. They are spelled as numbers here, so that the
 * tests run with every release.
 */
#include "tests/support/support.h"

enum {
	ACCESS_FLUSH_GLOBAL = 1 << 8,
	ACCESS_FLUSH_PERSISTENT = 1 << 9,
	PARENT_DOMAIN_ALLOW_CC_UNPROTECTED_ALLOC = 1 << 2,
	QP_EX_WITH_FLUSH = 1 << 11,
};

static void expect_write_lands(struct end *a, uint32_t rkey)
{
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100)->wr.rdma.rkey = rkey;
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 1);
	expect_copied(a, a->peer, 0, 100);
	expect_carried(1, 100);
}

TEST(a_qp_takes_the_flush_rights_and_reports_them, NO_FAULTS)
{
	const unsigned int access = ALL_ACCESS | ACCESS_FLUSH_GLOBAL | ACCESS_FLUSH_PERSISTENT |
				    IBV_ACCESS_RELAXED_ORDERING;
	struct ibv_qp_attr attr = { .qp_access_flags = access };
	struct end *a = make_pair(NULL);
	struct ibv_qp_init_attr init;

	assert_ok(ibv_modify_qp(a->peer->qp, &attr, IBV_QP_ACCESS_FLAGS));
	attr.qp_access_flags = 1 << 10;
	assert_int_equal(ibv_modify_qp(a->peer->qp, &attr, IBV_QP_ACCESS_FLAGS), EINVAL);
	assert_ok(ibv_query_qp(a->peer->qp, &attr, IBV_QP_ACCESS_FLAGS, &init));
	assert_int_equal(attr.qp_access_flags, access);
	expect_write_lands(a, a->peer->mr->rkey);
}

TEST(an_mr_takes_every_right_and_hint, 0)
{
	const unsigned int access = ALL_ACCESS | ACCESS_FLUSH_GLOBAL | ACCESS_FLUSH_PERSISTENT |
				    IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB;
	struct end *a = make_pair(NULL);

	expect_write_lands(a, make_mr(dut.pd, a->peer->data, 4096, access)->rkey);
}

TEST(a_parent_domain_takes_the_permission_for_unprotected_memory, 0)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = dut.pd,
		.comp_mask = PARENT_DOMAIN_ALLOW_CC_UNPROTECTED_ALLOC,
	};
	struct ibv_pd *pd = own(ibv_alloc_parent_domain(dut.context, &attr));

	expect_usable(make_pair(&(struct end_attr){ .pd = pd }));
}

TEST(flush_requests_are_not_supported, CLASSIC_API)
{
	struct end *a = make_pair(NULL);
	struct ibv_qp_init_attr_ex init = {
		.send_cq = a->send_cq,
		.recv_cq = a->recv_cq,
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = dut.pd,
		.send_ops_flags = QP_EX_WITH_FLUSH,
	};

	assert_refused(ibv_create_qp_ex(dut.context, &init), EOPNOTSUPP);
	expect_usable(a);
}
