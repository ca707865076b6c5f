// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* CQEs that are odd, repeated, stale or overwritten. Most are written by the test itself. */
#include "tests/support/forge.h"
#include "tests/support/support.h"

#define PSN 0x100

static struct forged_cq *forged;
static struct ibv_cq *cq;

/* It has four one-packet WRITEs outstanding, with ids from 0, and four receives from 10. */
static struct end *make_muted(enum ibv_qp_type type)
{
	struct end *a;

	forged = make_forged_cq(32, 0);
	cq = forged->cq;
	a = make_unequal_pair(
		&(struct end_attr){ .type = type, .send_cq = cq, .recv_cq = cq, .psn = PSN },
		&(struct end_attr){ .type = type });
	mute_adapter();
	post_many(a, IBV_WR_RDMA_WRITE, 0, 4);
	post_many_recvs(a, 10, 4);
	return a;
}

TEST(a_cqe_of_an_unknown_type_or_queue_is_skipped, MODEL | NO_FAULTS)
{
	struct end *a = make_muted(IBV_QPT_RC);
	struct cqe cqe = recv_cqe(a, 0, 1);

	for (cqe.word[0] = 0; cqe.word[0] < 256; cqe.word[0]++) {
		if ((cqe.word[0] >= CQE_RECV && cqe.word[0] <= CQE_ARMED) ||
		    cqe.word[0] == CQE_ERROR)
			continue;
		forge(forged, cqe);
		assert_int_equal(poll_cq(cq, 1, &(struct ibv_wc){}), 0);
	}
	cqe = recv_cqe(a, 0, 1);
	for (cqe.queue = 0; cqe.queue <= CQE_QUEUE_MASK; cqe.queue += 0x3ffffc)
		forge(forged, cqe);
	expect_empty(cq);
	forge(forged, recv_cqe(a, 0, 7));
	assert_int_equal(expect_success(cq, 10).byte_len, 7);
}

TEST(a_receive_cqe_out_of_place_is_dropped, MODEL | NO_FAULTS)
{
	struct end *a = make_muted(IBV_QPT_RC);

	forge(forged, recv_cqe(a, 1, 1));
	forge(forged, recv_cqe(a, 0, 2));
	forge(forged, recv_cqe(a, 0, 3));
	assert_int_equal(expect_success(cq, 10).byte_len, 2);
	expect_empty(cq);
	for (uint32_t nth = 1; nth < 6; nth++)
		forge(forged, recv_cqe(a, nth, 1));
	expect_successes(cq, 11, 3);
	expect_empty(cq);
}

TEST(an_invalidated_key_is_not_swapped_but_an_immediate_is, MODEL | NO_FAULTS)
{
	struct end *a = make_muted(IBV_QPT_RC);

	for (uint32_t nth = 0; nth < 2; nth++) {
		struct cqe cqe = recv_cqe(a, nth, 1);

		cqe.word[0] = nth ? CQE_RECV_IMM : CQE_RECV_INV;
		cqe.word[3] = 0x11223344;
		forge(forged, cqe);
	}
	assert_int_equal(expect_success(cq, 10).invalidated_rkey, 0x11223344);
	assert_int_equal(be32toh(expect_success(cq, 11).imm_data), 0x11223344);
}

TEST(a_psn_that_is_old_repeated_or_not_yet_used_completes_nothing, MODEL)
{
	struct end *a = make_muted(IBV_QPT_RC);

	forge(forged, armed_cqe(a, PSN - 1));
	forge(forged, armed_cqe(a, PSN + 4));
	expect_empty(cq);
	forge(forged, armed_cqe(a, PSN + 1));
	forge(forged, armed_cqe(a, PSN + 1));
	forge(forged, armed_cqe(a, PSN));
	expect_successes(cq, 0, 2);
	expect_empty(cq);
}

TEST(a_psn_inside_a_message_does_not_complete_it, MODEL)
{
	struct end *a = make_muted(IBV_QPT_RC);

	post(a, IBV_WR_RDMA_READ, 4, 0, 2049);
	forge(forged, armed_cqe(a, PSN + 5));
	expect_successes(cq, 0, 4);
	expect_empty(cq);
	forge(forged, armed_cqe(a, PSN + 6));
	expect_success(cq, 4);
}

TEST(sends_go_on_after_an_armed_cqe_with_a_naks_syndrome, MODEL)
{
	struct end *a = make_pair(NULL);

	set_faults("nak-cqes");
	for (int i = 0; i < 40; i++)
		expect_usable(a);
}

/* Each move to ERR asks the adapter how far it has come, so the same PSN is reported twice. */
TEST(a_nak_that_repeats_an_acknowledged_psn_takes_nothing_back, MODEL)
{
	struct end *a = make_pair(NULL);

	set_faults("nak-cqes");
	for (uint64_t id = 0; id < 40; id++) {
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
		expect_carried(id + 1, (id + 1) * SLOT_BYTES);
		mana_sim_fail_command(1, EPROTO);
		assert_int_equal(try_move(a, IBV_QPS_ERR), EPROTO);
		expect_success(a->send_cq, id);
		expect_empty(a->send_cq);
		reconnect(a);
	}
	expect_copied(a, a->peer, 0, 40 * SLOT_BYTES);
}

TEST(a_uc_send_cqe_is_matched_by_its_position, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	const uint32_t wqe_bytes = 64;

	make_muted(IBV_QPT_UC);
	forge(forged, (struct cqe){ { CQE_UC_SEND, 9 * wqe_bytes }, last_send_queue() });
	expect_empty(cq);
	forge(forged, (struct cqe){ { CQE_UC_SEND, 0 }, last_send_queue() });
	forge(forged, (struct cqe){ { CQE_UC_SEND, 0 }, last_send_queue() });
	expect_success(cq, 0);
	expect_empty(cq);
}

TEST(several_error_cqes_blame_one_wr, MODEL)
{
	struct end *a = make_muted(IBV_QPT_RC);
	uint64_t next_send = 2, next_recv = 10;

	forge(forged, error_cqe(last_send_queue(), 0x162, PSN + 1));
	forge(forged, error_cqe(a->qp->qp_num + 1, 0x1c6, PSN + 3));
	forge(forged, error_cqe(last_send_queue(), 0x162, PSN + 3));
	expect_success(cq, 0);
	for (int i = 0; i < 7; i++) {
		struct ibv_wc wc = next_wc(cq);

		assert_int_equal(wc.status,
				 wc.wr_id == 1 ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR);
		if (wc.wr_id != 1)
			assert_int_equal(wc.wr_id, wc.wr_id < 10 ? next_send++ : next_recv++);
	}
	assert_int_equal(next_send, 4);
	expect_empty(cq);
}

TEST(an_overflow_is_reported_after_the_completions_before_it, MODEL | NO_FAULTS)
{
	struct end *a = make_muted(IBV_QPT_RC);
	struct ibv_wc wc[4];

	forge(forged, recv_cqe(a, 0, 1));
	forged->next += forged->entries;
	forge(forged, recv_cqe(a, 1, 1));
	assert_int_equal(poll_cq(cq, 4, wc), 1);
	assert_int_equal(wc[0].wr_id, 10);
	assert_true(poll_cq(cq, 4, wc) < 0);
	assert_true(poll_cq(cq, 4, wc) < 0);
	expect_async_event(IBV_EVENT_CQ_ERR, cq);
	expect_no_async_event();
}

TEST(a_program_that_overruns_its_cq_loses_nothing, MODEL)
{
	struct end *a;

	a = make_unequal_pair(&(struct end_attr){ .send_wr = 200 },
			      &(struct end_attr){ .recv_wr = 200, .recv_cq = make_cq(4, NULL) });
	post_many_recvs(a->peer, 0, 200);
	post_many(a, IBV_WR_SEND, 0, 200);
	expect_successes(a->send_cq, 0, 200);
	expect_successes(a->peer->recv_cq, 0, 200);
	expect_no_async_event();
}
