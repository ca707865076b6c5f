// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's half of the cases that involve a user QP on adapter 1. The other half is
 * tests/vm/kernel/user_qp.c, and the two exchange numbers through debugfs.
 */
#include <linux/debugfs.h>

#include "test.h"

static u32 user_qpn, kernel_qpn, rkey;
static u64 address;

void user_init(struct dentry *dir)
{
	debugfs_create_u32("user_qpn", 0600, dir, &user_qpn);
	debugfs_create_u32("kernel_qpn", 0600, dir, &kernel_qpn);
	debugfs_create_u32("rkey", 0400, dir, &rkey);
	debugfs_create_u64("address", 0400, dir, &address);
}

/* The user READs our pattern, WRITEs it back, invalidates the key and tries it once more. */
static void user_invalidates_a_kernel_key(void)
{
	struct endpoint *e = endpoint_create(0, (struct endpoint_attr){});
	const struct ib_wc *wc;

	e->peer = e;
	qp_connect(e->qp, 0, user_qpn, 0);
	post_and_wait(e, IB_WR_REG_MR, 0);
	post_recvs(e, 2);
	rkey = e->mr->rkey;
	address = e->out_dma;
	/* The user waits for this, and then reads the two above. */
	smp_store_release(&kernel_qpn, e->qp->qp_num);

	wc = EXPECT(&e->recv, 0, IB_WC_SUCCESS);
	CHECK_EQ(wc->wc_flags, IB_WC_WITH_INVALIDATE);
	CHECK_EQ(wc->ex.invalidate_rkey, rkey);

	EXPECT(&e->recv, 1, IB_WC_REM_ACCESS_ERR);
	check_received(e, BUFFER_BYTES);
}

/* The kernel's modify passes no udata, whoever owns the QP. */
static void trap04_user_qp_is_modified_without_udata(void)
{
	struct mana_ib_qp *qp = qp_find(1, user_qpn);
	struct ib_recv_wr wr = {};
	struct ib_wc wc;

	qp_connect(&qp->ibqp, 1, user_qpn, 0);
	CHECK_EQ(ib_post_recv(&qp->ibqp, &wr, NULL), -EINVAL);
	CHECK_EQ(ib_poll_cq(qp->ibqp.send_cq, 1, &wc), -EINVAL);
	CHECK_EQ(qp_move(&qp->ibqp, IB_QPS_ERR), 0);
	CHECK_EQ(qp_move(&qp->ibqp, IB_QPS_RESET), 0);
}

const struct test_case user_cases[] = {
	CASE(user_invalidates_a_kernel_key, POLL_WORKQUEUE, .assisted = true),
	CASE(trap04_user_qp_is_modified_without_udata, POLL_DIRECT, .assisted = true),
	{},
};
