// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which WQE format a QP gets, and what only the extended one can do. */
#include "tests/support/support.h"

static void expect_format(bool extended)
{
	uint64_t legacy_before = counted("legacy_wqes"), extended_before = counted("extended_wqes");

	expect_usable(make_pair(NULL));
	assert_int_equal(counted("extended_wqes") > extended_before, extended);
	assert_int_equal(counted("legacy_wqes") > legacy_before, !extended);
}

TEST(the_format_follows_the_kernel, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_send_wr *bad;
	struct send send;

	/* Without the model, only the opcodes that it takes show a QP's format. */
	move(a, IBV_QPS_ERR);
	build_send(&send, a, IBV_WR_SEND_WITH_INV, 1, 0, 8);
	assert_int_equal(ibv_post_send(a->qp, &send.wr, &bad), have(EXTENDED_WQES) ? 0 : EINVAL);
	if (have(MODEL))
		expect_format(have(EXTENDED_WQES));
}

TEST(the_environment_chooses_the_format, MODEL | EXTENDED_WQES)
{
	static const struct {
		const char *value;
		bool extended;
	} choices[] = { { "legacy", false }, { "LEGACY", false }, { "extended", true },
			{ "auto", true },    { "", true },	  { NULL, true } };

	set_variable("MANA_TEST_API", "classic");
	FOR_EACH(choice, choices) {
		set_variable("MANA_WQE_FORMAT", choice->value);
		reopen_device();
		expect_format(choice->extended);
	}
}

TEST(a_refused_extended_qp_is_retried_as_legacy, MODEL | EXTENDED_WQES | CLASSIC_API)
{
	set_faults("no-extended-wqes");
	expect_format(false);
	reopen_device();
	expect_format(false);
}

TEST(a_legacy_qp_talks_to_an_extended_one, MODEL | EXTENDED_WQES | CLASSIC_API)
{
	struct end *extended = make_end(NULL), *legacy;

	set_faults("refuse=create-qp@1");
	legacy = make_end(NULL);
	connect_ends(extended, legacy);
	expect_usable(extended);
	expect_usable(legacy);
	assert_int_equal(counted("extended_wqes"), 1);
	assert_int_equal(counted("legacy_wqes"), 1);
}

static void expect_fence_waits(void)
{
	struct end *a = make_pair(NULL), *b = a->peer;

	if (have(MODEL))
		set_pace(MANA_SIM_MANUAL_STEP);
	post_recv(b, 1, 8192, 8192);
	post(a, IBV_WR_RDMA_READ, 1, 0, 8192);
	assert_ok(try_post(a, IBV_WR_SEND, 2, 0, 8192, IBV_SEND_SIGNALED | IBV_SEND_FENCE));
	expect_successes(a->send_cq, 1, 2);
	expect_success(b->recv_cq, 1);
	expect_pattern(b->data + 8192, 8192, b->seed, 0);
}

TEST(a_fenced_send_carries_what_the_read_before_it_brought, EXTENDED_WQES)
{
	expect_fence_waits();
}

TEST(a_legacy_fence_reaches_the_adapter, MODEL | LEGACY_WQES)
{
	set_faults("legacy-fence-waits");
	expect_fence_waits();
}

static uint32_t spare_key(struct end *end)
{
	return make_mr(dut.pd, end->data, 4096, ALL_ACCESS)->rkey;
}

static void invalidate(struct end *a, enum ibv_wr_opcode opcode, uint64_t id, uint32_t key,
		       unsigned int flags)
{
	struct send send;

	build_send(&send, a, opcode, id, 0, 100)->num_sge = opcode == IBV_WR_SEND_WITH_INV;
	send.wr.invalidate_rkey = key;
	send.wr.send_flags = flags;
	assert_ok(submit(a, &send.wr));
}

static void expect_dead_key(struct end *a, uint32_t key)
{
	struct send send;

	build_send(&send, a, IBV_WR_RDMA_WRITE, 99, 1000, 8)->wr.rdma.rkey = key;
	assert_ok(submit(a, &send.wr));
	expect_wc(a->send_cq, 99, IBV_WC_REM_ACCESS_ERR);
}

TEST(a_send_with_invalidate_kills_and_reports_the_key, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);
	uint32_t key = spare_key(a->peer);
	struct ibv_wc wc;

	set_faults("invalidate-any");
	post_recv(a->peer, 1, 0, 100);
	invalidate(a, IBV_WR_SEND_WITH_INV, 1, key, IBV_SEND_SIGNALED);
	wc = expect_success(a->peer->recv_cq, 1);
	assert_int_equal(wc.wc_flags, IBV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, key);
	assert_int_equal(expect_success(a->send_cq, 1).opcode, IBV_WC_SEND);
	expect_copied(a, a->peer, 0, 100);
	expect_dead_key(a, key);
}

TEST(a_local_invalidate_kills_the_key, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);
	uint32_t key = spare_key(a);

	set_faults("invalidate-any");
	invalidate(a, IBV_WR_LOCAL_INV, 1, key, IBV_SEND_SIGNALED);
	assert_int_equal(expect_success(a->send_cq, 1).opcode, IBV_WC_LOCAL_INV);
	assert_int_equal(counted("mmq_wqes"), 1);
	expect_dead_key(a->peer, key);
}

TEST(an_ordinary_key_cannot_be_invalidated, EXTENDED_WQES | NO_FAULTS)
{
	struct end *a = make_pair(NULL);

	post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	invalidate(a, IBV_WR_LOCAL_INV, 2, spare_key(a), IBV_SEND_FENCE);
	post(a, IBV_WR_RDMA_WRITE, 3, 100, 100);
	expect_success(a->send_cq, 1);
	expect_wc(a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_flushes(a->send_cq, 3, 1);
	expect_untouched(a->peer, 100, 100);
}

TEST(an_invalidate_that_overtakes_a_send_completes_after_it, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);

	set_faults("invalidate-any");
	post(a, IBV_WR_SEND, 1, 0, 100);
	invalidate(a, IBV_WR_LOCAL_INV, 2, spare_key(a), IBV_SEND_SIGNALED);
	WAIT_UNTIL(counted("mmq_wqes"));
	expect_empty(a->send_cq);
	post_recv(a->peer, 1, 0, 100);
	expect_successes(a->send_cq, 1, 2);
}

TEST(a_fenced_invalidate_waits_for_the_send_that_uses_its_key, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);
	uint32_t key = spare_key(a);
	struct send send;

	set_faults("invalidate-any");
	build_send(&send, a, IBV_WR_SEND, 1, 0, 100)->sg_list->lkey = key;
	assert_ok(submit(a, &send.wr));
	invalidate(a, IBV_WR_LOCAL_INV, 2, key, IBV_SEND_SIGNALED | IBV_SEND_FENCE);
	expect_empty(a->send_cq);
	post_recv(a->peer, 1, 0, 100);
	expect_successes(a->send_cq, 1, 2);
	expect_copied(a, a->peer, 0, 100);
}

TEST(the_two_send_queues_interleave_in_posting_order, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(&(struct end_attr){ .send_wr = 4 });

	set_faults("invalidate-any");
	/* Every mix of four WRs. The last is signalled, the others in every second round. */
	for (unsigned int round = 0; round < 32; round++) {
		uint64_t first_signalled = round & 16 ? 0 : 3;

		for (uint64_t id = 0; id < 4; id++) {
			unsigned int flags = id >= first_signalled ? IBV_SEND_SIGNALED : 0;

			if (round & 1 << id)
				invalidate(a, IBV_WR_LOCAL_INV, id, spare_key(a), flags);
			else
				assert_ok(try_post(a, IBV_WR_RDMA_WRITE, id, 0, 100, flags));
		}
		expect_successes(a->send_cq, first_signalled, 4 - first_signalled);
	}
	expect_carried(64, 6400);
}

TEST(invalidates_are_flushed_in_their_place, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);

	post(a, IBV_WR_SEND, 0, 0, 100);
	invalidate(a, IBV_WR_LOCAL_INV, 1, spare_key(a), IBV_SEND_FENCE);
	post(a, IBV_WR_SEND, 2, 0, 100);
	move(a, IBV_QPS_ERR);
	invalidate(a, IBV_WR_LOCAL_INV, 3, spare_key(a), 0);
	expect_flushes(a->send_cq, 0, 4);
	expect_empty(a->send_cq);
}

TEST(a_failed_invalidate_is_blamed_though_an_earlier_send_is_stuck, MODEL | EXTENDED_WQES)
{
	struct end *a = make_pair(NULL);

	set_faults("invalidate-any,mmq-error=0x224");
	post(a, IBV_WR_SEND, 1, 0, 100);
	invalidate(a, IBV_WR_LOCAL_INV, 2, spare_key(a), 0);
	expect_flushes(a->send_cq, 1, 1);
	expect_wc(a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
}
