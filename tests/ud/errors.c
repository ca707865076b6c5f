// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Bad WRs, flushing and draining on a UD QP. */
#include "tests/ud/fixture.h"

#include <infiniband/drain.h>

static void count_flush(const struct ibv_wc *wc, void *flushes)
{
	*(unsigned int *)flushes += wc->status == IBV_WC_WR_FLUSH_ERR;
}

TEST(a_drain_returns_every_receive_whenever_it_posts_its_markers, 0)
{
	const uint32_t flags[] = { 0, IBV_DRAIN_MARKERS_FIRST };

	FOR_EACH(flag, flags) {
		struct end *a = make_ud_pair(NULL, NULL);
		unsigned int flushes = 0;
		struct ibv_drain_attr attr = { .flags = *flag,
					       .on_wc = count_flush,
					       .context = &flushes };
		struct send send;

		post_many_recvs(a, 1, 5);
		assert_ok(submit(a, build_datagram(&send, a, make_ah(), 9, 0, 100)));
		assert_ok(ibv_drain_qp(a->qp, &attr));
		assert_int_equal(flushes, 5);
		expect_empty(a->send_cq);
		expect_empty(a->recv_cq);
	}
}

TEST(a_bad_send_is_refused_and_those_before_it_are_sent, CLASSIC_API)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah_attr attr = { .grh = { .dgid = dut.gid, .sgid_index = dut.gid_index },
				    .is_global = 1,
				    .port_num = dut.port };
	struct ibv_ah *ah = make_ah();
	struct send good, bad[6];

	FOR_EACH(send, bad)
		build_datagram(send, a, ah, 9, 0, 50);
	bad[0].wr.opcode = IBV_WR_RDMA_WRITE;
	bad[1].wr.wr.ud.ah = NULL;
	bad[2].wr.wr.ud.ah = own(ibv_create_ah(make_pd(), &attr));
	bad[3].wr.num_sge = a->cap.max_send_sge + 1;
	bad[4].wr.num_sge = -1;
	bad[5].wr.send_flags |= IBV_SEND_IP_CSUM;
	FOR_EACH(send, bad) {
		struct ibv_send_wr *bad_wr = NULL;

		post_recv(a->peer, 1, 0, 200);
		build_datagram(&good, a, ah, 2, 0, 100)->next = &send->wr;
		assert_int_equal(ibv_post_send(a->qp, &good.wr, &bad_wr), EINVAL);
		assert_ptr_equal(bad_wr, &send->wr);
		expect_success(a->send_cq, 2);
		expect_datagram(a->peer, 1, 100);
	}
	expect_empty(a->send_cq);
}

TEST(an_aborted_or_refused_batch_sends_nothing, 0)
{
	struct end *b = make_ud(NULL);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = make_cq(8, NULL),
		.recv_cq = b->send_cq,
		.cap = { .max_send_wr = 2 },
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = dut.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct end a = { .qp = own(ibv_create_qp_ex(dut.context, &attr)) };
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);
	struct send send;

	bring_ud_up(&a);
	b->peer = make_ud(NULL);
	b->peer->peer = b;
	post_recv(b, 0, 0, 200);
	build_datagram(&send, b->peer, make_ah(), 1, 0, 100);

	ibv_wr_start(qp);
	add_extended(qp, &send.wr);
	ibv_wr_abort(qp);

	ibv_wr_start(qp);
	add_extended(qp, &send.wr);
	ibv_wr_send(qp); /* With no address. */
	assert_int_equal(ibv_wr_complete(qp), EINVAL);

	ibv_wr_start(qp);
	for (uint32_t i = 0; i <= attr.cap.max_send_wr; i++)
		add_extended(qp, &send.wr);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);

	expect_empty(attr.send_cq);
	expect_all_dropped(b);
}

TEST(a_queue_is_full_until_its_completions_are_polled, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct send send;

	build_datagram(&send, a, make_ah(), 1, 0, 100);
	for (uint32_t i = 0; i < a->cap.max_send_wr; i++)
		assert_ok(submit(a, &send.wr));
	assert_int_equal(submit(a, &send.wr), ENOMEM);
	expect_success(a->send_cq, 1);
	assert_ok(submit(a, &send.wr));

	post_many_recvs(a, 0, a->cap.max_recv_wr);
	assert_int_equal(try_post_recv(a, 99, 0, 100), ENOMEM);
}

/* The send fails and the next is flushed. The QP still receives, and can return to RTS. */
static void expect_send_error(struct end *a, struct ibv_sge sge, enum ibv_wc_status status)
{
	struct ibv_ah *ah = make_ah();
	struct send bad, next;

	post_recv(a->peer, 0, 0, 8000);
	build_datagram(&bad, a, ah, 1, 0, 0)->next = build_datagram(&next, a, ah, 2, 0, 100);
	bad.sge[0] = sge;
	bad.wr.send_flags = next.wr.send_flags = 0;
	assert_ok(submit(a, &bad.wr));
	expect_wc(a->send_cq, 1, status);
	expect_flushes(a->send_cq, 2, 1);
	assert_int_equal(state_of(a), IBV_QPS_SQE);

	post_recv(a, 3, 1000, 200);
	send_datagram(a->peer, ah, 0);
	expect_success(a->recv_cq, 3);
	move_ud(a, IBV_QPS_RTS);
	expect_all_dropped(a->peer);
}

TEST(a_send_beyond_the_mtu_stops_the_send_side, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);

	expect_send_error(a, sge_of(a, 0, mtu_bytes() + 1), IBV_WC_LOC_LEN_ERR);
}

enum {
	BAD_SGES = 5
};

static void make_bad_sges(struct end *end, struct ibv_sge sges[BAD_SGES])
{
	struct ibv_mr *foreign = make_mr(make_pd(), end->data, 4096, ALL_ACCESS);
	struct ibv_mr *gone = make_mr(dut.pd, end->data, 4096, ALL_ACCESS);

	for (int i = 0; i < BAD_SGES; i++)
		sges[i] = sge_of(end, 0, 200);
	sges[0].lkey = foreign->lkey;
	sges[1].lkey = gone->lkey;
	sges[2].addr--;
	sges[3].addr += end->attr.buffer_bytes - 199;
	sges[4].addr = UINT64_MAX - 100;
	destroy(gone);
}

TEST(a_send_outside_its_mr_is_a_protection_error, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_sge sges[BAD_SGES];

	make_bad_sges(a, sges);
	FOR_EACH(sge, sges)
		expect_send_error(a, *sge, IBV_WC_LOC_PROT_ERR);
}

static void post_recv_of(struct end *end, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 }, *bad_wr;

	assert_ok(ibv_post_recv(end->qp, &wr, &bad_wr));
}

/* Receive 1 is bad. */
static void expect_receive_error(struct end *b)
{
	post_recv(b, 2, 0, 200);
	send_datagram(b->peer, make_ah(), 100);
	expect_wc(b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_flushes(b->recv_cq, 2, 1);
	assert_int_equal(state_of(b), IBV_QPS_ERR);
	expect_untouched(b, 0, b->attr.buffer_bytes);
	move_ud(b, IBV_QPS_RESET);
	bring_ud_up(b);
}

TEST(a_receive_outside_a_writable_mr_fails_the_qp_and_writes_nothing, 0)
{
	struct end *b = make_ud_pair(NULL, NULL);
	struct ibv_mr *read_only = make_mr(dut.pd, b->data, 4096, 0);
	struct ibv_mr *doomed = make_mr(dut.pd, b->data, 4096, ALL_ACCESS);
	struct ibv_sge sges[BAD_SGES];

	make_bad_sges(b, sges);
	FOR_EACH(sge, sges) {
		post_recv_of(b, 1, *sge);
		expect_receive_error(b);
	}
	post_recv_of(b, 1, (struct ibv_sge){ (uintptr_t)b->data, 200, read_only->lkey });
	expect_receive_error(b);
	post_recv_of(b, 1, (struct ibv_sge){ (uintptr_t)b->data, 200, doomed->lkey });
	destroy(doomed);
	expect_receive_error(b);
}

TEST(err_flushes_after_earlier_completions_and_takes_later_posts, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct send send;

	assert_ok(submit(a, build_datagram(&send, a, make_ah(), 1, 0, 100)));
	post_many_recvs(a, 1, 5);
	move_ud(a, IBV_QPS_ERR);
	post_many_recvs(a, 6, 2);
	build_datagram(&send, a, NULL, 2, 0, 100)->send_flags = 0;
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 1);
	expect_flushes(a->send_cq, 2, 1);
	expect_flushes(a->recv_cq, 1, 7);
	expect_empty(a->recv_cq);
}

TEST(removing_the_device_flushes, MODEL)
{
	struct end *a = make_ud(NULL);

	post_many_recvs(a, 1, 3);
	mana_sim_remove_device();
	expect_flushes(a->recv_cq, 1, 3);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
}
