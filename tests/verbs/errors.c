// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A failed WR gets the right status, after the successes before it; then both queues flush. */
#include "tests/support/support.h"

/* Without error CQEs the provider learns that the QP failed, but not why. */
static enum ibv_wc_status if_told(enum ibv_wc_status status)
{
	return have(KERNEL_6_17) ? status : IBV_WC_WR_FLUSH_ERR;
}

/* Posts @wr, unsignalled, among good WRs and with receives waiting. */
static void expect_failure(struct end *a, struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	post_many_recvs(a, 10, 2);
	post(a, IBV_WR_RDMA_WRITE, 0, 4096, 100);
	if (!have(KERNEL_6_17))
		expect_success(a->send_cq, 0);
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 99, 4196, 2000);
	wr->wr_id = 1;
	wr->send_flags = 0;
	assert_ok(submit(a, wr));
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 2, 8192, 100);
	post(a, IBV_WR_RDMA_READ, 3, 8192, 100);

	if (have(KERNEL_6_17))
		expect_success(a->send_cq, 0);
	wc = next_wc(a->send_cq);
	if (wc.wr_id == 99 && !have(KERNEL_6_17))
		wc = next_wc(a->send_cq);
	assert_int_equal(wc.wr_id, 1);
	assert_int_equal(wc.status, if_told(status));
	assert_int_equal(wc.qp_num, a->qp->qp_num);
	expect_flushes(a->send_cq, 2, 2);
	expect_flushes(a->recv_cq, 10, 2);
	expect_empty(a->send_cq);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	expect_copied(a, a->peer, 4096, 2100);
	expect_untouched(a->peer, 8192, 100);
}

TEST(a_bad_lkey_is_a_local_protection_error, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100)->sg_list->lkey ^= 0x5500;
	expect_failure(a, &send.wr, IBV_WC_LOC_PROT_ERR);
}

TEST(an_sge_past_its_mr_is_a_local_protection_error, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	send.sge[0] = sge_of(a, a->attr.buffer_bytes - 99, 100);
	expect_failure(a, &send.wr, IBV_WC_LOC_PROT_ERR);
}

TEST(a_key_of_another_pd_is_a_local_protection_error, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	send.sge[0].lkey = make_mr(make_pd(), a->data, 100, 0)->lkey;
	expect_failure(a, &send.wr, IBV_WC_LOC_PROT_ERR);
}

TEST(a_bad_rkey_fails_the_requester_and_blames_no_receive, 0)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };

	FOR_EACH(opcode, opcodes) {
		struct end *a = make_pair(NULL);
		struct send send;

		post_many_recvs(a->peer, 0, 3);
		build_send(&send, a, *opcode, 1, 0, 100)->wr.rdma.rkey ^= 0x5500;
		expect_failure(a, &send.wr, IBV_WC_REM_ACCESS_ERR);
		expect_flushes(a->peer->recv_cq, 0, 3);
		expect_untouched(a->peer, 0, 100);
	}
}

TEST(a_responder_with_no_receive_still_fails, 0)
{
	struct end *a = make_pair(NULL), *b = a->peer;
	struct send send;

	/* It waits for a receive that never comes. */
	post(b, IBV_WR_SEND, 7, 0, 100);
	build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	send.wr.wr.rdma.rkey = make_mr(dut.pd, b->data, 100, IBV_ACCESS_REMOTE_READ)->rkey;
	assert_ok(submit(a, &send.wr));
	expect_wc(a->send_cq, 1, if_told(IBV_WC_REM_ACCESS_ERR));
	expect_empty(b->recv_cq);
	expect_flushes(b->send_cq, 7, 1);
	assert_int_equal(state_of(b), IBV_QPS_ERR);
}

TEST(a_send_too_long_for_its_receive_is_an_invalid_request, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	post_recv(a->peer, 0, 0, 1500);
	post_recv(a->peer, 1, 0, 1500);
	expect_failure(a, build_send(&send, a, IBV_WR_SEND, 1, 0, 1501), IBV_WC_REM_INV_REQ_ERR);
	expect_wc(a->peer->recv_cq, 0, if_told(IBV_WC_LOC_LEN_ERR));
	expect_flushes(a->peer->recv_cq, 1, 1);
	expect_untouched(a->peer, 1500, 100);
}

TEST(a_receive_outside_its_mr_fails_both_ends, 0)
{
	struct end *a = make_pair(NULL);
	struct send send;

	post_recv(a->peer, 0, a->attr.buffer_bytes - 50, 100);
	expect_failure(a, build_send(&send, a, IBV_WR_SEND, 1, 0, 100), IBV_WC_REM_OP_ERR);
	expect_wc(a->peer->recv_cq, 0, if_told(IBV_WC_LOC_PROT_ERR));
}

TEST(a_read_into_a_bad_sge_takes_the_blame_itself, KERNEL_6_17)
{
	struct end *a = make_pair(NULL);
	struct send send;

	post(a, IBV_WR_RDMA_READ, 0, 1000, 3000);
	build_send(&send, a, IBV_WR_RDMA_READ, 1, 0, 100)->sg_list->lkey ^= 0x5500;
	assert_ok(submit(a, &send.wr));
	post(a, IBV_WR_RDMA_READ, 2, 0, 100);
	expect_success(a->send_cq, 0);
	expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_flushes(a->send_cq, 2, 1);
	expect_copied(a->peer, a, 1000, 3000);
}

TEST(a_peer_with_no_receive_exhausts_the_rnr_retries, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });

	post_many(a, IBV_WR_SEND, 0, 3);
	expect_wc(a->send_cq, 0, if_told(IBV_WC_RNR_RETRY_EXC_ERR));
	expect_flushes(a->send_cq, 1, 2);
}

TEST(a_query_shows_a_failure_that_has_not_been_polled, 0)
{
	struct ibv_cq *cq = make_cq(8, NULL);
	struct end_attr attr = { .send_cq = cq, .recv_cq = cq, .impatient = true };
	struct end *a = make_unequal_pair(&attr, NULL);

	post_many(a, IBV_WR_SEND, 0, 2);
	WAIT_UNTIL(state_of(a) == IBV_QPS_ERR);
	expect_wc(cq, 0, if_told(IBV_WC_RNR_RETRY_EXC_ERR));
	expect_flushes(cq, 1, 1);
}

TEST(a_silent_peer_exhausts_the_retries, 0)
{
	struct end *a = make_pair(&(struct end_attr){ .impatient = true });

	if (have(MODEL))
		set_pace(MANA_SIM_MANUAL_CLOCK);
	destroy(a->peer->qp);
	post_many(a, IBV_WR_RDMA_WRITE, 0, 3);
	expect_wc(a->send_cq, 0, if_told(IBV_WC_RETRY_EXC_ERR));
	expect_flushes(a->send_cq, 1, 2);
}

static const struct {
	enum ibv_wc_status status;
	uint16_t codes[20];
} meanings[] = {
	{ IBV_WC_LOC_LEN_ERR, { 0x005, 0x102, 0x10f } },
	{ IBV_WC_LOC_QP_OP_ERR,
	  { 0x109, 0x201, 0x205, 0x209, 0x20a, 0x20b, 0x210, 0x211, 0x215, 0x216, 0x217 } },
	{ IBV_WC_LOC_PROT_ERR,
	  { 0x143, 0x183, 0x1c3, 0x202, 0x203, 0x204, 0x206, 0x207, 0x208, 0x220, 0x221, 0x222,
	    0x223, 0x224, 0x225, 0x226, 0x227 } },
	{ IBV_WC_LOC_ACCESS_ERR, { 0x10b } },
	{ IBV_WC_REM_INV_REQ_ERR, { 0x003, 0x161 } },
	{ IBV_WC_REM_ACCESS_ERR, { 0x043, 0x083, 0x0c3, 0x162 } },
	{ IBV_WC_REM_OP_ERR, { 0x163 } },
	{ IBV_WC_RNR_RETRY_EXC_ERR, { 0x164 } },
	{ IBV_WC_RETRY_EXC_ERR, { 0x1c6 } },
	{ IBV_WC_WR_FLUSH_ERR, { 0x1c7 } },
	{ IBV_WC_FATAL_ERR,
	  { 0x108, 0x10a, 0x10c, 0x111, 0x145, 0x185, 0x1c5, 0x212, 0x213, 0x214, 0x218 } },
	{ IBV_WC_GENERAL_ERR, { 0x001, 0x228, 0x3ff } },
};

TEST(every_vendor_error_has_its_status, MODEL | KERNEL_6_17)
{
	struct end *a = make_pair(NULL);

	set_pace(MANA_SIM_MANUAL_CLOCK);
	FOR_EACH(meaning, meanings) {
		for (const uint16_t *code = meaning->codes; *code; code++) {
			struct ibv_wc wc;

			set_faults("send-error=%u@2", *code);
			post_many(a, IBV_WR_RDMA_WRITE, 0, 3);
			expect_success(a->send_cq, 0);
			wc = expect_wc(a->send_cq, 1, meaning->status);
			if (wc.status != IBV_WC_WR_FLUSH_ERR)
				assert_int_equal(wc.vendor_err, *code);
			assert_int_equal(expect_flushes(a->send_cq, 2, 1).vendor_err, 0xfff);
			reconnect(a);
		}
	}
}

TEST(a_receive_error_comes_after_the_receives_before_it, MODEL | KERNEL_6_17)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	set_faults("recv-error=0x143@3");
	post(b, IBV_WR_SEND, 9, 0, 1);
	post_many_recvs(b, 0, 5);
	post_many(a, IBV_WR_SEND, 0, 4);
	expect_successes(a->send_cq, 0, 2);
	expect_successes(b->recv_cq, 0, 2);
	expect_wc(b->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_flushes(b->send_cq, 9, 1);
	expect_flushes(b->recv_cq, 3, 2);
	expect_copied(a, b, 0, 2 * SLOT_BYTES);
}

TEST(a_uc_send_error_loses_no_wr, MODEL | KERNEL_7_3)
{
	static const char *const quirks[] = { "none", "uc-error-no-psn" };

	FOR_EACH(quirk, quirks) {
		struct end *a = make_pair(&(struct end_attr){ .type = IBV_QPT_UC });

		set_faults("send-error=0x207@3,%s", *quirk);
		post_many_recvs(a, 10, 2);
		post_many(a, IBV_WR_RDMA_WRITE, 0, 4);
		expect_successes(a->send_cq, 0, 2);
		expect_wc(a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
		expect_flushes(a->send_cq, 3, 1);
		expect_flushes(a->recv_cq, 10, 2);
		reconnect(a);
		expect_usable(a);
	}
}

/* However the adapter tells of an error, the program sees each WR once. */
TEST(every_way_of_reporting_an_error_gives_the_same_completions, MODEL | KERNEL_6_17)
{
	static const char *const ways[] = {
		"fatal-before-cqe", "fatal-after-cqe", "extra-error-cqes", "cqe-on-err",
		"fatal-before-cqe,extra-error-cqes,cqe-on-err,junk-bits"
	};

	FOR_EACH(way, ways) {
		struct end *a = make_pair(NULL);
		struct send send;

		set_faults("%s", *way);
		build_send(&send, a, IBV_WR_RDMA_WRITE, 1, 0, 100)->wr.rdma.rkey ^= 0x5500;
		expect_failure(a, &send.wr, IBV_WC_REM_ACCESS_ERR);
		expect_empty(a->recv_cq);
		reconnect(a);
		expect_usable(a);
	}
}

TEST(qp_fatal_flushes_whether_or_not_the_program_reads_it, MODEL)
{
	for (int reads_first = 0; reads_first < 2; reads_first++) {
		struct end *a = make_pair(NULL);

		set_faults("no-error-cqes,send-error=0x207");
		post_many_recvs(a, 0, 2);
		post_many(a, IBV_WR_RDMA_WRITE, 0, 3);
		if (reads_first)
			expect_async_event(IBV_EVENT_QP_FATAL, a->qp);
		expect_flushes(a->send_cq, 0, 3);
		expect_flushes(a->recv_cq, 0, 2);
		assert_int_equal(state_of(a), IBV_QPS_ERR);
		if (!reads_first)
			expect_async_event(IBV_EVENT_QP_FATAL, a->qp);
	}
}
