// SPDX-License-Identifier: GPL-2.0
/* Creating QPs and posting to them: opcodes, limits and the accounting of the rings. */
#include <linux/auxiliary_bus.h>

#include "test.h"

#define IMMEDIATE cpu_to_be32(0xa1b2c3d4)

/* Sends one message that takes a receive, and returns the receiver's WC. */
static const struct ib_wc *deliver(struct endpoint *e, enum ib_wr_opcode opcode, u32 length,
				   enum ib_wc_opcode sender_sees)
{
	u32 recv = post_recvs(e->peer, 1);
	const struct ib_wc *wc;
	struct send_wr wr;

	wr_init(e, &wr, opcode, length, IB_SEND_SIGNALED);
	if (opcode != IB_WR_SEND_WITH_INV)
		wr.wr.ex.imm_data = IMMEDIATE;
	CHECK_EQ(EXPECT(&e->send, post_wr(e, &wr), IB_WC_SUCCESS)->opcode, sender_sees);

	wc = EXPECT(&e->peer->recv, recv, IB_WC_SUCCESS);
	CHECK(wc->qp == e->peer->qp);
	CHECK_EQ(wc->byte_len, length);
	check_received(e->peer, length);
	return wc;
}

static void every_opcode_carries_its_data(void)
{
	static const u32 lengths[] = { 0, 1, PATH_MTU_BYTES, PATH_MTU_BYTES + 1, BUFFER_BYTES };
	struct endpoint *e = PAIR();
	const struct ib_wc *wc;

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		u32 length = lengths[i];

		wc = deliver(e, IB_WR_SEND, length, IB_WC_SEND);
		CHECK(wc->opcode == IB_WC_RECV && !wc->wc_flags);

		wc = deliver(e, IB_WR_SEND_WITH_IMM, length, IB_WC_SEND);
		CHECK(wc->opcode == IB_WC_RECV && wc->wc_flags == IB_WC_WITH_IMM);
		CHECK(wc->ex.imm_data == IMMEDIATE);

		wc = deliver(e, IB_WR_RDMA_WRITE_WITH_IMM, length, IB_WC_RDMA_WRITE);
		CHECK(wc->opcode == IB_WC_RECV_RDMA_WITH_IMM && wc->wc_flags == IB_WC_WITH_IMM);
		CHECK(wc->ex.imm_data == IMMEDIATE);

		post_and_wait(e, IB_WR_RDMA_WRITE, length);
		check_received(e->peer, length);

		wc = EXPECT(&e->send, post(e, IB_WR_RDMA_READ, length, IB_SEND_SIGNALED),
			    IB_WC_SUCCESS);
		CHECK(wc->opcode == IB_WC_RDMA_READ && wc->byte_len == length);
		check_received(e, length);
	}
}

static void check_key_is_dead(struct endpoint *e)
{
	EXPECT(&e->send, post(e, IB_WR_RDMA_WRITE, 64, 0), IB_WC_REM_ACCESS_ERR);
	check_received(e->peer, 0);
}

static void send_with_invalidate_kills_the_key(void)
{
	struct endpoint *e = PAIR();
	const struct ib_wc *wc = deliver(e, IB_WR_SEND_WITH_INV, 100, IB_WC_SEND);

	CHECK_EQ(wc->wc_flags, IB_WC_WITH_INVALIDATE);
	CHECK_EQ(wc->ex.invalidate_rkey, e->peer->mr->rkey);
	check_key_is_dead(e);
}

static void local_invalidate_kills_the_key(void)
{
	struct endpoint *e = PAIR();
	u32 invalidate = post(e->peer, IB_WR_LOCAL_INV, 0, IB_SEND_SIGNALED);

	CHECK_EQ(EXPECT(&e->peer->send, invalidate, IB_WC_SUCCESS)->opcode, IB_WC_LOCAL_INV);
	check_key_is_dead(e);
}

static void fences_order_the_two_send_queues(void)
{
	struct endpoint *e = PAIR(.signal_all = true);
	u32 first = post(e, IB_WR_REG_MR, 0, 0);
	struct send_wr wr;

	/* It uses the key just registered, and is held until the peer has a receive. */
	wr_init(e, &wr, IB_WR_SEND, 5000, IB_SEND_FENCE);
	wr.sge.lkey = e->mr->lkey;
	post_wr(e, &wr);
	post(e, IB_WR_LOCAL_INV, 0, IB_SEND_FENCE);

	EXPECT(&e->send, first, IB_WC_SUCCESS);
	EXPECT(&e->peer->recv, post_recvs(e->peer, 1), IB_WC_SUCCESS);
	EXPECT_RUN(&e->send, first + 1, 2, IB_WC_SUCCESS);
	check_received(e->peer, 5000);
}

static void long_receive_list_is_counted(void)
{
	const u32 count = 2 * U8_MAX + 1;
	struct endpoint *e = PAIR(.depth = count);
	struct ib_recv_wr *wrs = test_alloc(count * sizeof(*wrs));
	struct ib_sge sge;

	for (u32 i = 0; i < count; i++) {
		recv_init(e->peer, &wrs[i], &sge);
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
	}
	CHECK_EQ(ib_post_recv(e->peer->qp, wrs, NULL), 0);
	wrs[0].next = NULL;
	CHECK_EQ(ib_post_recv(e->peer->qp, wrs, NULL), -ENOMEM);

	for (u32 i = 0; i < count; i++)
		post(e, IB_WR_SEND, 8, 0);
	EXPECT_RUN(&e->peer->recv, 0, count, IB_WC_SUCCESS);
	check_received(e->peer, 8);
}

static void ud_completion_retires_unsignaled_sends(void)
{
	/* Without the address vector's SGE, this many WQEs would seem to fit one page. */
	struct endpoint *e = PAIR(.type = IB_QPT_UD, .depth = 64, .sges = 2);
	struct ib_ah *ah = ah_create(0, e->pd);
	const struct ib_wc *wc;
	struct send_wr wr;

	CHECK(driver_qp(e)->send.shadow.ring->queue_size > SZ_4K);
	for (int pass = 0; pass < 3; pass++) {
		u32 first = post_recvs(e->peer, 64), last;

		/* UD has no retry, so push those doorbells through to the adapter with a read. */
		mana_gd_r32(mdev_to_gc(driver_dev(1)), GDMA_REG_DB_PAGE_SIZE);
		for (int i = 1; i <= 64; i++) {
			wr_init(e, &wr, IB_WR_SEND, i - 1, i == 64 ? IB_SEND_SIGNALED : 0);
			wr.ud.ah = ah;
			wr.ud.remote_qpn = e->peer->qp->qp_num;
			wr.ud.remote_qkey = QKEY;
			last = post_wr(e, &wr);
		}
		EXPECT(&e->send, last, IB_WC_SUCCESS);
		wc = EXPECT_RUN(&e->peer->recv, first, 64, IB_WC_SUCCESS);
		CHECK(wc->src_qp == e->qp->qp_num && (wc->wc_flags & IB_WC_GRH));
		CHECK_EQ(wc->byte_len, sizeof(struct ib_grh) + 63);
		CHECK(!memcmp(e->peer->in + sizeof(struct ib_grh), e->out, 63));
	}
}

static void trap07_unsignaled_registrations_are_freed(void)
{
	struct endpoint *e = PAIR(.depth = 4);

	for (int round = 0; round < 20; round++) {
		u32 recv = post_recvs(e->peer, 1);

		/* Only the unsignaled SEND is fenced on them, and no MMQ CQE ever comes. */
		post(e, IB_WR_REG_MR, 0, 0);
		post(e, IB_WR_LOCAL_INV, 0, 0);
		post(e, IB_WR_SEND, 8, 0);
		post_and_wait(e, IB_WR_RDMA_WRITE, 8);
		EXPECT(&e->peer->recv, recv, IB_WC_SUCCESS);
	}
}

static void trap09_completions_cross_the_psn_wrap(void)
{
	struct endpoint *e = PAIR(.psn = 0xfffff0);

	for (int i = 0; i < 12; i++)
		check_send_works(e);
}

static void trap11_idle_rings_are_empty(void)
{
	struct endpoint *e = PAIR(.depth = 8, .sges = 3);

	/* Each ring is a page, and this takes every one round at least once. */
	for (int round = 0; round < 140; round++) {
		u32 recv = post_recvs(e, 1);

		post(e, round % 2 ? IB_WR_LOCAL_INV : IB_WR_REG_MR, 0, 0);
		post(e, IB_WR_RDMA_WRITE, 100, 0);
		post(e->peer, IB_WR_SEND, 100, IB_SEND_SIGNALED);
		post_and_wait(e, IB_WR_RDMA_READ, 100);
		EXPECT(&e->recv, recv, IB_WC_SUCCESS);
		CHECK_EQ(next_wc(&e->peer->send)->status, IB_WC_SUCCESS);
	}
	for (int i = 0; i < MANA_RC_QUEUE_TYPE_MAX; i++) {
		struct gdma_queue *ring = driver_qp(e)->rc_qp.queues[i].kmem;

		CHECK_EQ(ring->tail, ring->head);
		CHECK(i == MANA_RC_SEND_QUEUE_RESPONDER ||
		      ring->head * GDMA_WQE_BU_SIZE > ring->queue_size);
	}
}

/* Posts a WR with as many SGEs as are allowed, chained to one with an SGE more. */
static void check_sge_limit(struct endpoint *e, enum ib_wr_opcode opcode, int limit)
{
	struct ib_sge *sges = test_alloc((limit + 1) * sizeof(*sges));
	const struct ib_send_wr *bad_wr;
	struct send_wr good, bad;

	wr_init(e, &good, opcode, 10, IB_SEND_SIGNALED);
	for (int i = 0; i <= limit; i++) {
		sges[i] = good.sge;
		sges[i].addr += 10 * i;
	}
	good.wr.sg_list = sges;
	bad = good;
	good.wr.num_sge = limit;
	bad.wr.num_sge = limit + 1;
	good.wr.next = &bad.wr;

	CHECK_EQ(ib_post_send(e->qp, &good.wr, &bad_wr), -EINVAL);
	CHECK(bad_wr == &bad.wr);
	EXPECT(&e->send, e->send.posted - 1, IB_WC_SUCCESS);
	check_received(opcode == IB_WR_RDMA_READ ? e : e->peer, 10 * limit);
}

static void trap18_one_sge_too_many_is_refused(void)
{
	/* The most that each size of WQE holds. */
	static const int limits[] = { 1, 5, 13, 29 };

	for (int i = 0; i < ARRAY_SIZE(limits); i++) {
		struct endpoint *e = PAIR(.sges = limits[i]);

		check_sge_limit(e, IB_WR_RDMA_WRITE, limits[i]);
		check_sge_limit(e, IB_WR_RDMA_READ,
				min_t(int, limits[i], adapters[0]->attrs.max_sge_rd));
		check_send_works(e);
	}
}

static void bad_requests_leave_the_qp_usable(void)
{
	struct endpoint *e = PAIR(.depth = 2);
	struct send_wr wr;
	u32 first;

	wr_init(e, &wr, IB_WR_ATOMIC_FETCH_AND_ADD, 8, 0);
	CHECK_EQ(ib_post_send(e->qp, &wr.wr, NULL), -EOPNOTSUPP);
	wr_init(e, &wr, IB_WR_SEND, 8, IB_SEND_INLINE);
	CHECK_EQ(ib_post_send(e->qp, &wr.wr, NULL), -EINVAL);
	wr_init(e, &wr, IB_WR_RDMA_READ, SZ_16M + 1, 0);
	CHECK_EQ(ib_post_send(e->qp, &wr.wr, NULL), -EINVAL);

	first = post(e, IB_WR_RDMA_WRITE, 0, IB_SEND_SIGNALED);
	post(e, IB_WR_RDMA_WRITE, 0, IB_SEND_SIGNALED);
	wr_init(e, &wr, IB_WR_RDMA_READ, 8, 0);
	CHECK_EQ(ib_post_send(e->qp, &wr.wr, NULL), -ENOMEM);
	EXPECT_RUN(&e->send, first, 2, IB_WC_SUCCESS);

	/* The READs that were refused left no scatter list behind for this one to use. */
	post_and_wait(e, IB_WR_RDMA_READ, 2000);
	check_received(e, 2000);
}

static void trap19_only_roce_loses_an_sge(void)
{
	struct mana_ib_dev *raw = auxiliary_get_drvdata(mdev_to_gc(driver_dev(0))->mana.adev);

	CHECK_EQ(raw->ib_dev.attrs.max_send_sge, 30);
	CHECK(!(raw->ib_dev.attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS));
	CHECK_EQ(adapters[0]->attrs.max_send_sge, 29);
	CHECK(adapters[0]->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS);
}

static void trap19_no_wrs_counts_as_one(void)
{
	struct endpoint *e = PAIR();
	struct ib_qp_init_attr init = endpoint_qp_attr(e);

	endpoint_destroy_qp(e);
	init.cap = (struct ib_qp_cap){};
	e->qp = CHECK_PTR(ib_create_qp(e->pd, &init));
	CHECK(init.cap.max_send_wr == 1 && init.cap.max_recv_wr == 1);
	pair_reconnect(e);
	check_send_works(e);
	check_send_works(e->peer);
}

static void trap20_deepest_queue_holds_its_wrs(void)
{
	const struct ib_device_attr *max = &adapters[0]->attrs;
	struct endpoint *e = PAIR(.depth = max->max_qp_wr, .sges = max->max_send_sge);
	struct ib_qp_init_attr init = endpoint_qp_attr(e);
	u32 last;

	/* The SEND holds all the others in the ring until they are posted. */
	post(e, IB_WR_SEND, 0, 0);
	for (int i = 2; i <= max->max_qp_wr; i++)
		last = post(e, IB_WR_RDMA_WRITE, i, i == max->max_qp_wr ? IB_SEND_SIGNALED : 0);
	post_recvs(e->peer, 1);
	EXPECT(&e->send, last, IB_WC_SUCCESS);
	check_received(e->peer, max->max_qp_wr);

	/* Its ring's size in bytes would wrap to a page. */
	init.cap.max_send_wr = (1U << 23) + 8;
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_create_qp(e->pd, &init)), -EINVAL);
}

/* Registers the longest list of pages, each of which is the whole buffer at @dma. */
static struct ib_mr *register_repeated(struct endpoint *e, dma_addr_t dma)
{
	u32 pages = adapters[0]->attrs.max_fast_reg_page_list_len;
	struct scatterlist *sg = test_alloc((pages + 1) * sizeof(*sg));
	struct ib_mr *mr = mr_create(e, pages);
	struct send_wr wr;

	CHECK_EQ(PTR_ERR_OR_ZERO(ib_alloc_mr(e->pd, IB_MR_TYPE_MEM_REG, pages + 1)), -EINVAL);
	sg_init_table(sg, pages + 1);
	for (u32 i = 0; i <= pages; i++) {
		sg_dma_address(&sg[i]) = dma;
		sg_dma_len(&sg[i]) = BUFFER_BYTES;
	}
	CHECK_EQ(ib_map_mr_sg(mr, sg, pages + 1, NULL, BUFFER_BYTES), pages);

	wr_init(e, &wr, IB_WR_REG_MR, 0, IB_SEND_SIGNALED);
	wr.reg.mr = mr;
	wr.reg.key = mr->rkey;
	EXPECT(&e->send, post_wr(e, &wr), IB_WC_SUCCESS);
	return mr;
}

/* Posts a WRITE of 16 MiB, between the far ends of two such registrations. */
static u32 post_largest_write(struct endpoint *e, int flags)
{
	struct ib_mr *from, *to;
	struct send_wr wr;

	from = register_repeated(e, e->out_dma);
	to = register_repeated(e->peer, e->peer->in_dma);
	wr_init(e, &wr, IB_WR_SEND, SZ_16M, flags);
	wr.wr.opcode = IB_WR_RDMA_WRITE;
	wr.sge.addr = from->iova + from->length - SZ_16M;
	wr.sge.lkey = from->lkey;
	wr.rdma.remote_addr = to->iova + to->length - SZ_16M;
	wr.rdma.rkey = to->rkey;
	return post_wr(e, &wr);
}

static void trap20_largest_message_fits_largest_mr(void)
{
	struct endpoint *e = PAIR();

	EXPECT(&e->send, post_largest_write(e, IB_SEND_SIGNALED), IB_WC_SUCCESS);
	check_received(e->peer, BUFFER_BYTES);
}

static void trap25_unsignaled_message_costs_few_cqes(void)
{
	struct endpoint *e = PAIR();
	struct gdma_queue *cq = driver_cq(&e->send)->queue.kmem,
			  *sq = driver_qp(e)->send.shadow.ring;
	u32 start = cq->head;

	post_largest_write(e, 0);
	WAIT_FOR(READ_ONCE(sq->tail) == sq->head);
	/* One for the registration, one for the first of 16,384 packets and one for the last. */
	CHECK(READ_ONCE(cq->head) - start <= 3);
	check_received(e->peer, BUFFER_BYTES);
}

static void unsupported_qps_are_refused(void)
{
	struct endpoint *e = endpoint_create(0, (struct endpoint_attr){});
	struct ib_qp_init_attr init = endpoint_qp_attr(e);

	init.cap.max_inline_data = 1;
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_create_qp(e->pd, &init)), -EINVAL);
	init = endpoint_qp_attr(e);
	init.cap.max_send_sge = adapters[0]->attrs.max_send_sge + 1;
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_create_qp(e->pd, &init)), -EINVAL);
	init = endpoint_qp_attr(e);
	init.create_flags = IB_QP_CREATE_INTEGRITY_EN;
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_create_qp(e->pd, &init)), -EOPNOTSUPP);
	CHECK_EQ(PTR_ERR_OR_ZERO(ib_alloc_mr(e->pd, IB_MR_TYPE_SG_GAPS, 1)), -EOPNOTSUPP);
}

const struct test_case traffic_cases[] = {
	CASE(every_opcode_carries_its_data, POLL_EACH),
	CASE(send_with_invalidate_kills_the_key, POLL_DIRECT),
	CASE(local_invalidate_kills_the_key, POLL_DIRECT),
	CASE(fences_order_the_two_send_queues, POLL_DIRECT),
	CASE(long_receive_list_is_counted, POLL_WORKQUEUE),
	CASE(ud_completion_retires_unsignaled_sends, POLL_DIRECT),
	CASE(bad_requests_leave_the_qp_usable, POLL_DIRECT),
	CASE(unsupported_qps_are_refused, POLL_DIRECT),
	CASE(trap07_unsignaled_registrations_are_freed, POLL_DIRECT),
	CASE(trap09_completions_cross_the_psn_wrap, POLL_EACH),
	CASE(trap11_idle_rings_are_empty, POLL_DIRECT),
	CASE(trap18_one_sge_too_many_is_refused, POLL_DIRECT),
	CASE(trap19_only_roce_loses_an_sge, POLL_DIRECT),
	CASE(trap19_no_wrs_counts_as_one, POLL_DIRECT),
	CASE(trap20_deepest_queue_holds_its_wrs, POLL_DIRECT),
	CASE(trap20_largest_message_fits_largest_mr, POLL_DIRECT),
	CASE(trap25_unsignaled_message_costs_few_cqes, POLL_SOFTIRQ),
	{},
};
