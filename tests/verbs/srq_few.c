// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An SRQ with only a few WRs, where each post must reach the QPs that can use it, and no other.
 * Senders give up at the first RNR.
 */
#include "tests/support/members.h"
#include "tests/support/support.h"

#define MAX_WR 8

static const struct end_attr impatient = { .impatient = true };

static void pass_message(struct end *pool, uint64_t wr, struct end *member, uint64_t nth)
{
	send_to(member, nth, 1);
	expect_messages(pool, wr, member, nth, 1);
}

static struct end *make_nearly_empty_pool(uint32_t wrs)
{
	struct end *pool;

	stop_the_clock();
	pool = make_pool(MAX_WR, &impatient);
	post_many_recvs(pool, 0, wrs);
	return pool;
}

TEST(a_lone_qp_gets_back_each_wr_that_is_posted_and_no_more, MODEL | KERNEL_6_17)
{
	struct end *pool = make_nearly_empty_pool(1);
	unsigned short seed[3] = { 1, 2, 3 };
	uint32_t posted = 1, used = 0;

	/* This is several laps of the CQ's ring. */
	while (used < 500) {
		for (long more = nrand48(seed) % 4; more && posted - used < MAX_WR; more--)
			post_many_recvs(pool, posted++, 1);
		for (long more = nrand48(seed) % 4; more && used < posted; more--, used++)
			pass_message(pool, used, pool, used);
	}
	for (; used < posted; used++)
		pass_message(pool, used, pool, used);
	post_many(pool->peer, IBV_WR_SEND, used, 1);
	expect_wc(pool->peer->send_cq, used, IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST(any_qp_can_use_a_wr_whichever_used_the_last, MODEL)
{
	struct end *pool = make_nearly_empty_pool(1);
	struct end *members[] = { pool, add_member(pool, &impatient),
				  add_member(pool, &impatient) };
	uint32_t sent[COUNT_OF(members)] = { 0 }, posted = 1, used = 0;
	unsigned short seed[3] = { 4, 5, 6 };

	while (used < 500) {
		for (long more = nrand48(seed) % 3; more && posted - used < MAX_WR; more--)
			post_many_recvs(pool, posted++, 1);
		for (long more = nrand48(seed) % 4; more && used < posted; more--) {
			size_t which = nrand48(seed) % COUNT_OF(members);

			pass_message(pool, used++, members[which], sent[which]++);
		}
	}
}

TEST(so_can_one_that_joins_between_a_message_and_a_post, MODEL)
{
	struct end *pool = make_nearly_empty_pool(1), *late;

	pass_message(pool, 0, pool, 0);
	late = add_member(pool, &impatient);
	post_many_recvs(pool, 1, 1);
	pass_message(pool, 1, late, 0);
}

TEST(a_held_message_gets_the_wr_before_the_qp_that_used_the_last, MODEL)
{
	struct end *pool = make_nearly_empty_pool(1), *other = add_member(pool, &impatient);
	struct ibv_wc wc;

	pass_message(pool, 0, pool, 0);
	send_to(other, 0, 1);
	assert_int_equal(poll_cq(pool->recv_cq, 1, &wc), 0);
	post_many_recvs(pool, 1, 1);
	expect_messages(pool, 1, other, 0, 1);
}

TEST(a_post_leaves_a_qp_alone_that_has_gone_since_its_message, MODEL)
{
	struct end *pool = make_nearly_empty_pool(1), *other = add_member(pool, &impatient);

	pass_message(pool, 0, other, 0);
	destroy(other->qp);
	post_many_recvs(pool, 1, 1);
	pass_message(pool, 1, pool, 0);
}

TEST(a_qp_that_has_more_receives_than_there_are_wrs_gets_no_more, MODEL | KERNEL_6_17)
{
	struct end *pool = make_nearly_empty_pool(4), *other = add_member(pool, &impatient);

	pass_message(pool, 0, other, 0);
	pass_message(pool, 1, other, 1);
	pass_message(pool, 2, pool, 0);
	pass_message(pool, 3, pool, 1);
	/* It has two of its four receives left, so this post is not for it. */
	post_many_recvs(pool, 4, 1);
	send_to(pool, 2, 2);
	post_many(pool->peer, IBV_WR_SEND, 4, 1);
	expect_wc(pool->peer->send_cq, 4, IBV_WC_RNR_RETRY_EXC_ERR);
	post_many_recvs(pool, 5, 1);
	expect_messages(pool, 4, pool, 2, 2);
}
