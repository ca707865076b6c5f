// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* While an SRQ has a WR for every message, no sender fails and nothing is dropped. */
#include "tests/support/members.h"
#include "tests/support/support.h"

#define WRS 600
#define QPS 24
#define RECV_DOORBELL 0x400

/* Returns a QP that stays in RESET, in whose buffer a new SRQ has all its WRs posted. */
static struct end *make_stocked_pool(void)
{
	struct end *pool;

	stop_the_clock();
	mana_sim_set_memlock(UINT64_MAX);
	pool = make_end(
		&(struct end_attr){ .srq = make_srq(WRS, 1), .recv_cq = make_cq(WRS, NULL) });
	post_many_recvs(pool, 0, WRS);
	return pool;
}

static struct end *make_member(const struct end *pool, struct end_attr attr)
{
	attr.srq = pool->attr.srq;
	attr.recv_cq = pool->recv_cq;
	return make_end(&attr);
}

static struct end *connect_sender(struct end *member, bool impatient)
{
	connect_ends(member,
		     make_end(&(struct end_attr){
			     .type = member->attr.type, .send_wr = WRS, .impatient = impatient }));
	return member;
}

/* No time passes while they are sent, unless one meets RNR. Their WRs are posted again. */
static void pass_burst(struct end *pool, uint64_t *next_wr, struct end *member, uint32_t count)
{
	post_many(member->peer, IBV_WR_SEND, 0, count);
	settle();
	expect_successes(member->peer->send_cq, 0, count);
	expect_messages(pool, *next_wr, member, 0, count);
	post_many_recvs(pool, *next_wr + WRS, count);
	*next_wr += count;
}

static void expect_whole_bursts(struct end_attr attr, bool create_all_first)
{
	struct end *pool = make_stocked_pool(), *members[QPS];
	uint64_t next_wr = 0;

	for (int i = 0; create_all_first && i < QPS; i++)
		members[i] = make_member(pool, attr);
	for (int i = 0; i < QPS; i++)
		members[i] = connect_sender(create_all_first ? members[i] : make_member(pool, attr),
					    true);
	for (int i = QPS - 1; i >= 0; i -= 7)
		pass_burst(pool, &next_wr, members[i], WRS);
	expect_carried(next_wr, next_wr * SLOT_BYTES);
}

TEST(any_qp_that_cannot_retry_takes_a_message_for_every_wr, MODEL | NO_FAULTS)
{
	expect_whole_bursts((struct end_attr){ .impatient = true }, false);
}

TEST(so_does_one_that_was_created_before_any_said_so, MODEL | NO_FAULTS)
{
	expect_whole_bursts((struct end_attr){ .impatient = true }, true);
}

TEST(so_does_a_uc_qp, MODEL | KERNEL_7_3 | NO_FAULTS)
{
	expect_whole_bursts((struct end_attr){ .type = IBV_QPT_UC }, false);
}

TEST(so_does_one_that_follows_qps_that_retry_for_ever, MODEL | NO_FAULTS | LARGE_CQS)
{
	struct end *pool = make_stocked_pool(), *late;
	uint64_t next_wr = 0;

	for (int i = 0; i < QPS; i++)
		connect_sender(make_member(pool, (struct end_attr){}), false);
	late = connect_sender(make_member(pool, (struct end_attr){ .impatient = true }), true);
	pass_burst(pool, &next_wr, late, WRS);
}

TEST(any_other_qp_always_has_32_receives_posted, MODEL | NO_FAULTS)
{
	struct end *pool = make_stocked_pool(), *late;
	uint64_t next_wr = 0;

	for (int i = 0; i < 100; i++)
		late = connect_sender(make_member(pool, (struct end_attr){}), true);
	for (uint32_t few = 1; few < 12; few++) {
		pass_burst(pool, &next_wr, late, few);
		pass_burst(pool, &next_wr, late, 32);
	}
}

TEST(a_late_qp_gets_more_buffers_when_it_is_busy, MODEL | NO_FAULTS)
{
	struct end *pool = make_stocked_pool(), *late;
	uint64_t naks_in_burst[5], next_wr = 0;

	for (int i = 0; i < 100; i++)
		late = connect_sender(make_member(pool, (struct end_attr){}), false);
	FOR_EACH(naks, naks_in_burst) {
		uint64_t before = counted("rnr_naks");

		pass_burst(pool, &next_wr, late, 128);
		mana_sim_advance(5 * NS_PER_MS);
		*naks = counted("rnr_naks") - before;
	}
	assert_int_not_equal(naks_in_burst[0], 0);
	assert_int_equal(naks_in_burst[COUNT_OF(naks_in_burst) - 1], 0);
}

TEST(a_qp_that_stays_in_rtr_makes_its_sender_wait_out_a_long_timer_only_once, MODEL | NO_FAULTS)
{
	struct end *pool = make_stocked_pool();
	struct end *member = make_member(pool, (struct end_attr){ .slow_rnr = true });
	uint64_t next_wr = 0;

	member->peer = make_end(&(struct end_attr){ .send_wr = WRS });
	member->peer->peer = member;
	bring_up(member, IBV_QPS_RTR);
	bring_up(member->peer, IBV_QPS_RTS);
	pass_burst(pool, &next_wr, member, WRS);
	pass_burst(pool, &next_wr, member, WRS);
	assert_int_equal(counted("rnr_naks"), 1);
}

static bool count_doorbell(const struct mana_sim_doorbell *doorbell, void *count)
{
	*(unsigned int *)count += doorbell->offset == RECV_DOORBELL;
	return true;
}

TEST(such_a_qp_gives_several_buffers_back_with_one_doorbell, MODEL | NO_FAULTS)
{
	static unsigned int doorbells;
	struct end *pool = make_stocked_pool(), *member;
	uint64_t next_wr = 0;

	mana_sim_observe_doorbells(count_doorbell, &doorbells);
	member = connect_sender(make_member(pool, (struct end_attr){}), false);
	doorbells = 0;
	while (next_wr < 400) {
		pass_burst(pool, &next_wr, member, 1);
		expect_empty(pool->recv_cq);
	}
	assert_in_range(doorbells, 1, 400 / 8);
}

TEST(a_sender_keeps_its_patience_and_no_qp_is_modified_for_that, MODEL | NO_FAULTS)
{
	struct end *pool, *members[QPS];
	uint64_t commands;

	stop_the_clock();
	mana_sim_set_memlock(UINT64_MAX);
	pool = make_end(&(struct end_attr){ .srq = make_srq(4096, 1) });
	post_many_recvs(pool, 0, 1);
	FOR_EACH(member, members) {
		struct end *ends[] = { make_end(&(struct end_attr){ .srq = pool->attr.srq,
								    .slow_rnr = true }),
				       make_end(NULL) };

		*member = ends[1]->peer = ends[0];
		ends[0]->peer = ends[1];
		FOR_EACH(end, ends) {
			struct ibv_qp_attr attr;
			int mask = transition_attr(*end, IBV_QPS_RTS, &attr);

			bring_up(*end, IBV_QPS_RTR);
			attr.rnr_retry = 2;
			assert_ok(ibv_modify_qp((*end)->qp, &attr, mask));
		}
	}
	commands = counted("firmware_commands");

	/* Two retries of 655 ms outlast this. */
	FOR_EACH(member, members)
		post_many((*member)->peer, IBV_WR_SEND, 0, 2);
	mana_sim_advance(1000 * NS_PER_MS);
	post_many_recvs(pool, 1, 2 * QPS - 1);
	FOR_EACH(member, members) {
		expect_successes((*member)->peer->send_cq, 0, 2);
		for (uint64_t nth = 0; nth < 2; nth++) {
			struct ibv_wc wc = next_wc((*member)->recv_cq);

			check_message(pool, &wc, *member, nth);
		}
	}
	assert_int_equal(counted("firmware_commands"), commands);
}

TEST(an_srq_takes_new_wrs_however_many_completions_are_unread, 0)
{
	struct end_attr attr = { .srq = make_srq(4, 1), .recv_cq = make_cq(64, NULL) };
	struct end *pool = make_unequal_pair(&attr, NULL);

	for (uint64_t first = 0; first < 40; first += 4) {
		post_many_recvs(pool, first, 4);
		assert_ok(ibv_modify_srq(attr.srq, &(struct ibv_srq_attr){ .srq_limit = 1 },
					 IBV_SRQ_LIMIT));
		send_to(pool, first, 4);
		expect_async_event(IBV_EVENT_SRQ_LIMIT_REACHED, attr.srq);
	}
	expect_messages(pool, 0, pool, 0, 40);
}
