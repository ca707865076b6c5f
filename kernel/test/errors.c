// SPDX-License-Identifier: GPL-2.0
/* Error CQEs, the work that follows them, and commands that the firmware refuses. */
#include "test.h"

#define VENDOR_REMOTE_ACCESS_NAK 0x162
#define VENDOR_SGE_ADDR_RIGHT 0x183
#define VENDOR_NOT_EMPTY_ON_DISABLE 0x1c7

/* Fails a SEND and polls its WC, which queues the driver's error work. */
static void fail_send(struct endpoint *e)
{
	post_recvs(e->peer, 1);
	EXPECT(&e->send, post_bad_send(e), IB_WC_LOC_PROT_ERR);
}

static void send_error_flushes_both_sides_in_order(void)
{
	struct endpoint *e = PAIR(.split_cqs = true);
	u32 recv = post_recvs(e, 3);
	u32 good = post(e, IB_WR_SEND, 3000, IB_SEND_SIGNALED);
	u32 bad = post_bad_send(e);

	/* All are posted before anything runs, and the fence keeps the MMQ from overtaking. */
	post(e, IB_WR_REG_MR, 0, IB_SEND_FENCE);
	post(e, IB_WR_RDMA_READ, 8, 0);
	post(e, IB_WR_LOCAL_INV, 0, 0);
	post_recvs(e->peer, 2);

	EXPECT(&e->send, good, IB_WC_SUCCESS);
	EXPECT(&e->send, bad, IB_WC_LOC_PROT_ERR);
	CHECK_EQ(EXPECT_RUN(&e->send, bad + 1, 3, IB_WC_WR_FLUSH_ERR)->vendor_err, 0xfff);
	EXPECT_RUN(&e->recv, recv, 3, IB_WC_WR_FLUSH_ERR);
	CHECK_EQ(qp_move(e->qp, IB_QPS_RTS), -EINVAL);

	pair_reconnect(e);
	check_send_works(e);
}

static void receive_error_flushes_both_sides(void)
{
	struct endpoint *e = PAIR(.split_cqs = true);
	u32 held = post(e, IB_WR_SEND, 8, 0);
	struct ib_recv_wr wr;
	struct ib_sge sge;

	recv_init(e, &wr, &sge);
	sge.length = 10;
	CHECK_EQ(ib_post_recv(e->qp, &wr, NULL), 0);
	post_recvs(e, 1);

	EXPECT(&e->peer->send, post(e->peer, IB_WR_SEND, 11, 0), IB_WC_REM_INV_REQ_ERR);
	EXPECT(&e->recv, 0, IB_WC_LOC_LEN_ERR);
	EXPECT(&e->recv, 1, IB_WC_WR_FLUSH_ERR);
	EXPECT(&e->send, held, IB_WC_WR_FLUSH_ERR);
}

static void register_read_only(struct endpoint *e)
{
	struct send_wr wr;

	wr_init(e, &wr, IB_WR_REG_MR, 0, IB_SEND_SIGNALED);
	wr.reg.access = IB_ACCESS_REMOTE_READ;
	EXPECT(&e->send, post_wr(e, &wr), IB_WC_SUCCESS);
}

static void expect_write_protection(struct endpoint *e, struct wr_log *log, u32 number)
{
	CHECK_EQ(EXPECT(log, number, IB_WC_LOC_PROT_ERR)->vendor_err, VENDOR_SGE_ADDR_RIGHT);
	check_received(e, 0);
}

static void read_into_a_read_only_mr_is_a_protection_error(void)
{
	struct endpoint *e = PAIR();
	struct send_wr wr;

	register_read_only(e);
	wr_init(e, &wr, IB_WR_RDMA_READ, 64, 0);
	wr.sge.lkey = e->mr->lkey;
	expect_write_protection(e, &e->send, post_wr(e, &wr));
}

static void receive_into_a_read_only_mr_is_a_protection_error(void)
{
	struct endpoint *e = PAIR();
	struct ib_recv_wr wr;
	struct ib_sge sge;

	register_read_only(e);
	recv_init(e, &wr, &sge);
	sge.lkey = e->mr->lkey;
	CHECK_EQ(ib_post_recv(e->qp, &wr, NULL), 0);
	EXPECT(&e->peer->send, post(e->peer, IB_WR_SEND, 64, 0), IB_WC_REM_OP_ERR);
	expect_write_protection(e, &e->recv, 0);
}

/* An event, or an error on the other CQ, can cause that move. */
static void error_outlives_a_move_to_the_error_state(void)
{
	struct endpoint *e = PAIR();
	u32 good = post(e, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);

	/* Only the first gets a CQE of its own. The error CQE vouches for the second. */
	wait_for_cqes(&e->send, 1);
	post(e, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);
	post_recvs(e->peer, 1);
	post_bad_send(e);
	wait_for_cqes(&e->send, 2);

	CHECK_EQ(qp_move(e->qp, IB_QPS_ERR), 0);
	EXPECT_RUN(&e->send, good, 2, IB_WC_SUCCESS);
	EXPECT(&e->send, good + 2, IB_WC_LOC_PROT_ERR);
}

static void mmq_error_blames_its_own_wr(void)
{
	struct endpoint *e = PAIR();
	u32 good = post(e, IB_WR_RDMA_WRITE, 8, IB_SEND_SIGNALED);
	struct send_wr wr;

	post(e, IB_WR_REG_MR, 0, 0);
	wr_init(e, &wr, IB_WR_LOCAL_INV, 0, IB_SEND_FENCE);
	wr.wr.ex.invalidate_rkey = ib_inc_rkey(e->mr->rkey);
	post_wr(e, &wr);
	post(e, IB_WR_RDMA_WRITE, 8, 0);

	EXPECT(&e->send, good, IB_WC_SUCCESS);
	EXPECT(&e->send, good + 2, IB_WC_LOC_PROT_ERR);
	EXPECT(&e->send, good + 3, IB_WC_WR_FLUSH_ERR);
}

static void trap12_failed_send_spares_its_registration(void)
{
	struct endpoint *e = PAIR();

	/* It is unsignaled, so only a flush would give it a WC. */
	post(e, IB_WR_REG_MR, 0, 0);
	fail_send(e);
	CHECK(log_is_idle(&e->send));
}

/* The error workqueue is ordered, so a work item that waits holds up all behind it. */
struct roadblock {
	struct work_struct work;
	struct completion lifted;
};

static void roadblock_work(struct work_struct *work)
{
	wait_for_completion(&container_of(work, struct roadblock, work)->lifted);
}

static void roadblock_lift(void *data)
{
	complete_all(&((struct roadblock *)data)->lifted);
	flush_workqueue(driver_dev(0)->error_wq);
}

static struct roadblock *hold_error_work(void)
{
	struct roadblock *block = test_alloc(sizeof(*block));

	init_completion(&block->lifted);
	INIT_WORK(&block->work, roadblock_work);
	test_defer(roadblock_lift, block);
	queue_work(driver_dev(0)->error_wq, &block->work);
	return block;
}

static void trap15_late_error_work_spares_a_reused_qp(void)
{
	struct endpoint *e = PAIR();
	struct roadblock *block = hold_error_work();

	fail_send(e);
	CHECK(work_pending(&driver_qp(e)->error_work));
	pair_reconnect(e);
	roadblock_lift(block);
	check_send_works(e);
}

static void trap16_destroy_cancels_error_work(void)
{
	struct endpoint *e = PAIR();
	struct roadblock *block = hold_error_work();
	struct list_head *entry = &driver_qp(e)->error_work.entry, *queue;

	fail_send(e);
	CHECK(work_pending(&driver_qp(e)->error_work));
	queue = entry->next;
	endpoint_destroy_qp(e);

	/* Work that stayed queued would run on freed memory now, or after an unload. */
	CHECK(queue->prev != entry);
	roadblock_lift(block);
}

static void trap17_refused_error_state_still_flushes(void)
{
	struct endpoint *e = PAIR(.split_cqs = true);
	u32 recv = post_recvs(e, 2);

	test_fault(0, "refuse=modify-qp");
	CHECK(qp_move(e->qp, IB_QPS_ERR));
	/* Nothing has stopped the adapter, so nothing may be flushed. */
	CHECK(log_is_idle(&e->recv));
	check_send_works(e);

	fail_send(e);
	EXPECT_RUN(&e->recv, recv, 2, IB_WC_WR_FLUSH_ERR);
	/* Its RESET is refused too. */
	endpoint_destroy_qp(e);
}

/* The caller makes a MAD fail on adapter 0. */
static void trap17_gsi_error_stops_the_qp(void)
{
	struct mana_ib_qp *gsi = qp_find(0, MANA_GSI_QPN);

	WAIT_FOR(READ_ONCE(gsi->state) == IB_QPS_ERR);
	WAIT_FOR(READ_ONCE(gsi->recv.shadow.cons_idx) == READ_ONCE(gsi->recv.shadow.prod_idx));
}

struct destroyer {
	struct work_struct work;
	struct endpoint *e;
};

static void destroyer_work(struct work_struct *work)
{
	endpoint_destroy_qp(container_of(work, struct destroyer, work)->e);
}

static void free_workqueue(void *wq)
{
	destroy_workqueue(wq);
}

/* The kernel warns if a reclaim workqueue waits for one that is not, and the job sees that. */
static void trap23_destroy_from_reclaim_waits_for_error_work(void)
{
	struct endpoint *e = PAIR();
	struct destroyer *destroyer = test_alloc(sizeof(*destroyer));
	struct workqueue_struct *wq = alloc_ordered_workqueue("mana_ib_test", WQ_MEM_RECLAIM);
	struct mana_ib_qp *qp = driver_qp(e);
	bool waited;

	CHECK(wq);
	test_defer(free_workqueue, wq);
	destroyer->e = e;
	INIT_WORK(&destroyer->work, destroyer_work);
	post_recvs(e->peer, 1);
	post_bad_send(e);
	wait_for_cqes(&e->send, 1);

	/* The error work starts, and then stands at this mutex. */
	mutex_lock(&qp->state_mutex);
	ib_process_cq_direct(e->send.cq, -1);
	while (work_pending(&qp->error_work))
		usleep_range(100, 200);
	queue_work(wq, &destroyer->work);
	msleep(20);
	waited = READ_ONCE(e->qp);
	mutex_unlock(&qp->state_mutex);

	flush_work(&destroyer->work);
	CHECK(waited && !e->qp);
	EXPECT(&e->send, 0, IB_WC_LOC_PROT_ERR);
}

/* Has the driver handle an error CQE of the requester RQ next, as if it had just read one. */
static void forge_read_error(struct endpoint *e, u32 vendor_error, u32 psn)
{
	struct mana_ib_cq *cq = driver_cq(&e->send);
	struct mana_rdma_cqe cqe = {
		.error = { .cqe_type = MANA_CQE_ERROR, .vendor_error = vendor_error, .seq = psn },
	};

	CHECK(!cq->cqe_held);
	memcpy(cq->cur_cqe.cqe_data, &cqe, sizeof(cq->cur_cqe.cqe_data));
	cq->cur_cqe.wq_num = driver_qp(e)->rc_qp.queues[MANA_RC_RECV_QUEUE_REQUESTER].id;
	cq->cur_cqe.is_sq = false;
	cq->cqe_held = true;
}

static void trap24_abandoned_read_vouches_for_no_send(void)
{
	struct endpoint *e = PAIR();
	u32 held = post(e, IB_WR_SEND, 8, IB_SEND_SIGNALED);

	post(e, IB_WR_RDMA_READ, 8, IB_SEND_SIGNALED);
	forge_read_error(e, VENDOR_NOT_EMPTY_ON_DISABLE, e->attr.psn + 1);
	EXPECT_RUN(&e->send, held, 2, IB_WC_WR_FLUSH_ERR);
}

static void trap24_second_error_blames_nobody(void)
{
	struct endpoint *e = PAIR();
	u32 bad = post_bad_send(e);

	post(e, IB_WR_SEND, 8, IB_SEND_SIGNALED);
	post(e, IB_WR_RDMA_READ, 8, IB_SEND_SIGNALED);
	post_recvs(e->peer, 1);
	EXPECT(&e->send, bad, IB_WC_LOC_PROT_ERR);
	forge_read_error(e, VENDOR_REMOTE_ACCESS_NAK, e->attr.psn + 2);
	EXPECT_RUN(&e->send, bad + 1, 2, IB_WC_WR_FLUSH_ERR);
}

/* Whatever this leaves in the adapter is counted as a leak when the machine stops. */
static void refused_creation_unwinds(void)
{
	struct endpoint *e = PAIR();
	struct ib_qp_init_attr init = endpoint_qp_attr(e);

	/* One command for each ring, and one for the QP. */
	for (int command = 1; command <= MANA_RC_QUEUE_TYPE_MAX + 1; command++) {
		char spec[24];

		snprintf(spec, sizeof(spec), "refuse=%d", command);
		test_fault(0, spec);
		CHECK(IS_ERR(ib_create_qp(e->pd, &init)));
	}
	test_fault(0, "refuse=create-qp");
	init.qp_type = IB_QPT_UD;
	CHECK(IS_ERR(ib_create_qp(e->pd, &init)));
	test_fault(0, "refuse=reg-mr");
	CHECK(IS_ERR(ib_alloc_mr(e->pd, IB_MR_TYPE_MEM_REG, 8)));
	check_send_works(e);
}

const struct test_case error_cases[] = {
	CASE(send_error_flushes_both_sides_in_order, POLL_EACH),
	CASE(receive_error_flushes_both_sides, POLL_EACH),
	CASE(read_into_a_read_only_mr_is_a_protection_error, POLL_DIRECT),
	CASE(receive_into_a_read_only_mr_is_a_protection_error, POLL_DIRECT),
	CASE(error_outlives_a_move_to_the_error_state, POLL_DIRECT),
	CASE(mmq_error_blames_its_own_wr, POLL_DIRECT),
	CASE(refused_creation_unwinds, POLL_DIRECT),
	CASE(trap12_failed_send_spares_its_registration, POLL_DIRECT),
	CASE(trap15_late_error_work_spares_a_reused_qp, POLL_DIRECT),
	CASE(trap16_destroy_cancels_error_work, POLL_DIRECT),
	CASE(trap17_refused_error_state_still_flushes, POLL_DIRECT | POLL_SOFTIRQ),
	CASE(trap17_gsi_error_stops_the_qp, POLL_DIRECT, .assisted = true),
	CASE(trap23_destroy_from_reclaim_waits_for_error_work, POLL_DIRECT),
	CASE(trap24_abandoned_read_vouches_for_no_send, POLL_DIRECT),
	CASE(trap24_second_error_blames_nobody, POLL_DIRECT),
	{},
};
