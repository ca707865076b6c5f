// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes QPs on an SRQ, and checks what they receive. */
#include "tests/support/members.h"

#include "tests/support/support.h"

static struct end *connect_member(struct ibv_srq *srq, struct ibv_cq *recv_cq,
				  const struct end_attr *sender)
{
	return make_unequal_pair(&(struct end_attr){ .srq = srq, .recv_cq = recv_cq }, sender);
}

struct end *make_pool(uint32_t max_wr, const struct end_attr *sender)
{
	return connect_member(make_srq(max_wr, 3), make_cq(2 * max_wr, make_channel()), sender);
}

struct end *add_member(const struct end *pool, const struct end_attr *sender)
{
	return connect_member(pool->attr.srq, pool->recv_cq, sender);
}

void send_to(struct end *member, uint64_t first, uint32_t count)
{
	post_many(member->peer, IBV_WR_SEND, first, count);
	expect_successes(member->peer->send_cq, first, count);
}

void check_message(const struct end *pool, const struct ibv_wc *wc, const struct end *member,
		   uint64_t nth)
{
	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	assert_int_equal(wc->qp_num, member->qp->qp_num);
	assert_int_equal(wc->byte_len, SLOT_BYTES);
	expect_pattern(pool->data + slot_of(pool, wc->wr_id), SLOT_BYTES, member->peer->seed,
		       slot_of(member->peer, nth));
}

void expect_messages_at(struct place place, const struct end *pool, uint64_t first_wr,
			const struct end *member, uint64_t first, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_wc wc =
			expect_at(place, member->recv_cq, first_wr + i, 1, IBV_WC_SUCCESS);

		check_message(pool, &wc, member, first + i);
	}
}
