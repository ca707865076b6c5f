// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Datagrams arrive, with their data, their immediate and a GRH that leads back. */
#include "tests/ud/fixture.h"

#include <netinet/ip.h>

#define IPV6_GID_INDEX 0

TEST(every_length_up_to_the_mtu_arrives_without_the_adapter, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	const uint32_t lengths[] = { 0, 1, 63, 64, 1000, mtu_bytes() - 1, mtu_bytes() };
	struct ibv_ah *ah = make_ah();

	FOR_EACH(bytes, lengths) {
		post_recv(b, *bytes, 0, GRH_BYTES + *bytes);
		send_datagram(a, ah, *bytes);
		assert_int_equal(expect_datagram(b, *bytes, *bytes).wc_flags, IBV_WC_GRH);
		expect_untouched(b, GRH_BYTES + *bytes, 100);
	}
	expect_carried(0, 0);
}

TEST(a_long_run_to_one_peer_arrives_over_either_family, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah *const ahs[] = { make_ah(),
				       make_ah_to(IPV6_GID_INDEX, gid_at(IPV6_GID_INDEX)) };

	FOR_EACH(ah, ahs) {
		for (uint32_t i = 0; i < 100; i++) {
			uint32_t bytes = i % 2 ? i : mtu_bytes();

			post_recv(a->peer, i, 0, 8000);
			send_datagram(a, *ah, bytes);
			assert_int_equal(expect_datagram(a->peer, i, bytes).sl, ah == ahs ? 2 : 0);
		}
	}
}

TEST(an_immediate_arrives, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct send send;
	struct ibv_wc wc;

	post_recv(a->peer, 1, 0, 200);
	build_datagram(&send, a, make_ah(), 2, 0, 100)->opcode = IBV_WR_SEND_WITH_IMM;
	send.wr.imm_data = immediate_of(2);
	assert_ok(submit(a, &send.wr));
	assert_int_equal(expect_success(a->send_cq, 2).opcode, IBV_WC_SEND);
	wc = expect_datagram(a->peer, 1, 100);
	assert_int_equal(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	assert_int_equal(wc.imm_data, immediate_of(2));
}

TEST(data_is_gathered_and_scattered_even_through_the_grh, 0)
{
	struct end *a = make_ud_pair(&(struct end_attr){ .send_sge = MAX_SEND_SGE },
				     &(struct end_attr){ .recv_sge = 4 });
	struct end *b = a->peer;
	struct recv recv;
	struct send send;

	build_recv(&recv, b, 1, 1000, 30)->num_sge = 4;
	recv.sge[1] = (struct ibv_sge){};
	recv.sge[2] = sge_of(b, 2000, 10 + 25);
	recv.sge[3] = sge_of(b, 3000, 1000);
	assert_ok(ibv_post_recv(b->qp, &recv.wr, &(struct ibv_recv_wr *){ NULL }));
	build_datagram(&send, a, make_ah(), 2, 0, 0)->num_sge = MAX_SEND_SGE;
	for (size_t i = 0; i < MAX_SEND_SGE; i++)
		send.sge[i] = sge_of(a, 100 * i, 25);
	assert_ok(submit(a, &send.wr));

	assert_int_equal(expect_success(b->recv_cq, 1).byte_len, GRH_BYTES + MAX_SEND_SGE * 25);
	expect_pattern(b->data + 2010, 25, a->seed, 0);
	for (size_t i = 1; i < MAX_SEND_SGE; i++)
		expect_pattern(b->data + 3000 + 25 * (i - 1), 25, a->seed, 100 * i);
	expect_untouched(b, 1030, 970);
	expect_untouched(b, 2035, 965);
	expect_untouched(b, 3000 + 25 * (MAX_SEND_SGE - 1), 1000);
}

TEST(inline_data_needs_no_key_and_is_free_once_posted, 0)
{
	struct end *a = make_ud_pair(&(struct end_attr){ .inline_bytes = MAX_INLINE_BYTES }, NULL);
	uint8_t data[MAX_INLINE_BYTES + 1];
	struct send send;

	fill_pattern(data, sizeof(data), a->seed);
	post_recv(a->peer, 1, 0, 1000);
	build_datagram(&send, a, make_ah(), 2, 0, 0)->send_flags |= IBV_SEND_INLINE;
	send.wr.num_sge = 2;
	send.sge[0] = (struct ibv_sge){ (uintptr_t)data, 6, 0 };
	send.sge[1] = (struct ibv_sge){ (uintptr_t)data + 6, MAX_INLINE_BYTES - 5, 0 };
	assert_int_equal(submit(a, &send.wr), EINVAL);
	send.sge[1].length--;
	assert_ok(submit(a, &send.wr));
	memset(data, 0, sizeof(data));
	expect_datagram(a->peer, 1, MAX_INLINE_BYTES);
}

TEST(a_send_may_come_from_read_only_memory_with_an_iova, 0)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_mr *mr = own(ibv_reg_mr_iova(dut.pd, a->data, 4096, 0x7000, 0));
	struct send send;

	post_recv(a->peer, 1, 0, 200);
	build_datagram(&send, a, make_ah(), 2, 0, 0);
	send.sge[0] = (struct ibv_sge){ 0x7000, 100, mr->lkey };
	assert_ok(submit(a, &send.wr));
	expect_datagram(a->peer, 1, 100);
}

static void expect_reply_by_grh(struct end *b, struct ibv_wc *wc)
{
	struct ibv_ah *back = own(ibv_create_ah_from_wc(dut.pd, wc, (void *)b->data, dut.port));
	struct end *a = b->peer;

	fill_pattern(b->data, 100, b->seed);
	post_recv(a, 2, 0, 200);
	send_datagram(b, back, 100);
	expect_datagram(a, 2, 100);
}

TEST(an_ipv4_grh_is_an_ip_header_that_leads_back, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	const struct iphdr *ip = (void *)(b->data + 20);
	static const uint8_t zeros[20];
	struct ibv_wc wc;
	uint32_t sum = 0;

	post_recv(b, 1, 0, 200);
	send_datagram(a, make_ah(), 100);
	wc = expect_datagram(b, 1, 100);
	assert_int_equal(wc.sl, 2);
	assert_memory_equal(b->data, zeros, sizeof(zeros));
	assert_int_equal(ip->version, 4);
	assert_int_equal(ip->ttl, HOP_LIMIT);
	assert_int_equal(ip->tos, TRAFFIC_CLASS);
	assert_memory_equal(&ip->saddr, dut.gid.raw + 12, 4);
	assert_memory_equal(&ip->daddr, dut.gid.raw + 12, 4);
	for (size_t i = 0; i < 10; i++)
		sum += ((const uint16_t *)ip)[i];
	assert_int_equal(sum % 0xffff, 0);
	expect_reply_by_grh(b, &wc);
}

TEST(an_ipv6_grh_leads_back, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	const struct ibv_grh *grh = (void *)b->data;
	union ibv_gid gid = gid_at(IPV6_GID_INDEX);
	struct ibv_wc wc;

	post_recv(b, 1, 0, 200);
	send_datagram(a, make_ah_to(IPV6_GID_INDEX, gid), 100);
	wc = expect_datagram(b, 1, 100);
	assert_int_equal(ntohl(grh->version_tclass_flow), 6U << 28 | TRAFFIC_CLASS << 20);
	assert_int_equal(grh->hop_limit, HOP_LIMIT);
	assert_memory_equal(&grh->sgid, &gid, sizeof(gid));
	assert_memory_equal(&grh->dgid, &gid, sizeof(gid));
	expect_reply_by_grh(b, &wc);
}

TEST(only_the_right_q_key_gets_in_and_a_controlled_one_means_the_senders_own, 0)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	struct ibv_qp_attr attr = { .qkey = QKEY + 1 };
	struct ibv_ah *ah = make_ah();
	struct send send;

	post_recv(b, 0, 0, 200);
	build_datagram(&send, a, ah, 1, 0, 100)->wr.ud.remote_qkey = QKEY + 1;
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 1);
	expect_all_dropped(b);

	assert_ok(ibv_modify_qp(a->qp, &attr, IBV_QP_QKEY));
	assert_ok(ibv_modify_qp(b->qp, &attr, IBV_QP_QKEY));
	post_recv(b, 2, 0, 200);
	send.wr.wr.ud.remote_qkey = 0x80000000;
	assert_ok(submit(a, &send.wr));
	expect_datagram(b, 2, 100);
}

TEST(only_signalled_sends_complete_unless_the_qp_signals_all, 0)
{
	struct end *a = make_ud_pair(NULL, &(struct end_attr){ .signal_all = true });
	struct end *const senders[] = { a, a->peer };
	struct ibv_ah *ah = make_ah();
	struct send send;

	FOR_EACH(sender, senders) {
		fill_pattern((*sender)->data, 100, (*sender)->seed);
		post_recv((*sender)->peer, 1, 0, 200);
		build_datagram(&send, *sender, ah, 2, 0, 100)->send_flags = 0;
		assert_ok(submit(*sender, &send.wr));
		expect_datagram((*sender)->peer, 1, 100);
	}
	expect_empty(a->send_cq);
	expect_success(a->peer->send_cq, 2);
}

TEST(a_full_queue_of_full_datagrams_waits_for_a_late_poller, 0)
{
	enum {
		COUNT = 40
	};
	const uint32_t bytes = mtu_bytes(), slot = GRH_BYTES + bytes;
	struct end_attr attr = { .recv_wr = COUNT, .buffer_bytes = (size_t)COUNT * slot };
	struct end *a = make_ud_pair(NULL, &attr), *b = a->peer;
	struct ibv_ah *ah = make_ah();

	for (size_t i = 0; i < COUNT; i++)
		post_recv(b, i, i * slot, slot);
	for (size_t i = 0; i < COUNT; i++)
		send_datagram(a, ah, bytes - i);
	for (size_t i = 0; i < COUNT; i++) {
		assert_int_equal(expect_success(b->recv_cq, i).byte_len, slot - i);
		expect_pattern(b->data + i * slot + GRH_BYTES, bytes - i, a->seed, 0);
	}
}

TEST(ud_and_rc_qps_share_a_cq, 0)
{
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq };
	struct end *rc = make_pair(&attr), *ud = make_ud_pair(&attr, &attr);
	unsigned int seen = 0;
	struct send send;

	post_recv(rc->peer, 0, 0, 100);
	post_recv(ud->peer, 1, 0, 200);
	post(rc, IBV_WR_SEND, 2, 0, 100);
	assert_ok(submit(ud, build_datagram(&send, ud, make_ah(), 3, 0, 100)));
	for (int i = 0; i < 4; i++) {
		const struct end *const owners[] = { rc->peer, ud->peer, rc, ud };
		struct ibv_wc wc = next_wc(cq);

		assert_int_equal(wc.status, IBV_WC_SUCCESS);
		assert_int_equal(wc.qp_num, owners[wc.wr_id]->qp->qp_num);
		seen |= 1U << wc.wr_id;
	}
	assert_int_equal(seen, 0xf);
	expect_copied(rc, rc->peer, 0, 100);
	expect_pattern(ud->peer->data + GRH_BYTES, 100, ud->seed, 0);
	expect_carried(1, 100);
}

TEST(many_qps_on_one_cq_all_receive, 0)
{
	struct ibv_cq *cq = make_cq(64, NULL);
	struct end *sender = make_ud(NULL), *receivers[40];
	struct ibv_ah *ah = make_ah();
	uint64_t seen = 0;

	for (size_t i = 0; i < COUNT_OF(receivers); i++) {
		sender->peer = receivers[i] = make_ud(&(struct end_attr){ .recv_cq = cq });
		post_recv(receivers[i], i, 0, 200);
		send_datagram(sender, ah, 100);
	}
	for (size_t i = 0; i < COUNT_OF(receivers); i++)
		seen |= UINT64_C(1) << next_wc(cq).wr_id;
	assert_int_equal(seen, (UINT64_C(1) << COUNT_OF(receivers)) - 1);
	FOR_EACH(receiver, receivers)
		expect_pattern((*receiver)->data + GRH_BYTES, 100, sender->seed, 0);
}
