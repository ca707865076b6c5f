// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which doorbells a post or poll rings. On an adapter they cost more than all else. */
#include "tests/support/support.h"

#define PSN 0x100
#define LIST_WRS 300

enum offset {
	SEND_DOORBELL = 0x000,
	RECV_DOORBELL = 0x400,
	PSN_DOORBELL = 0x408,
};

static struct {
	unsigned int sends, reads, arms;
	uint32_t read_counts[2];
	uint32_t armed_psn;
} rung;

static bool note_doorbell(const struct mana_sim_doorbell *doorbell, void *context)
{
	rung.sends += doorbell->offset == SEND_DOORBELL;
	if (doorbell->offset == RECV_DOORBELL)
		rung.read_counts[rung.reads++ % 2] = doorbell->value >> 24 & 0xff;
	if (doorbell->offset == PSN_DOORBELL) {
		rung.arms++;
		rung.armed_psn = doorbell->value >> 32;
	}
	return true;
}

/* Its first arm is used up, and its next PSN is PSN. */
static struct end *make_unarmed(void)
{
	struct end *a = make_pair(&(struct end_attr){ .send_wr = LIST_WRS, .psn = PSN - 1 });

	post_many(a, IBV_WR_RDMA_WRITE, 0, 1);
	expect_success(a->send_cq, 0);
	memset(&rung, 0, sizeof(rung));
	mana_sim_observe_doorbells(note_doorbell, NULL);
	return a;
}

/* Only the last is signalled. */
static void post_list(struct end *a, enum ibv_wr_opcode opcode, uint32_t count)
{
	struct send *sends = own(calloc(count, sizeof(*sends)));

	for (uint32_t i = 0; i < count; i++) {
		build_send(&sends[i], a, opcode, i, slot_of(a, i), SLOT_BYTES);
		if (i) {
			sends[i - 1].wr.send_flags = 0;
			sends[i - 1].wr.next = &sends[i].wr;
		}
	}
	assert_ok(submit(a, &sends->wr));
}

TEST(a_signalled_wr_is_armed_by_its_post_and_not_by_its_poll, MODEL | NO_FAULTS)
{
	struct end *a = make_unarmed();

	for (uint32_t i = 0; i < 100; i++) {
		post_many(a, IBV_WR_RDMA_WRITE, i, 1);
		assert_int_equal(rung.armed_psn, PSN + i);
		assert_int_equal(mana_sim_unflushed_doorbells(), 0);
		expect_success(a->send_cq, i);
		assert_int_equal(rung.arms, i + 1);
	}
	expect_copied(a, a->peer, 0, 100 * SLOT_BYTES);
}

TEST(unsignalled_wrs_arm_nothing, MODEL | NO_FAULTS)
{
	struct end *a = make_unarmed();

	for (uint32_t i = 0; i < 10; i++)
		post_unsignalled(a, IBV_WR_RDMA_WRITE, i, slot_of(a, i), SLOT_BYTES);
	expect_carried(11, 11 * SLOT_BYTES);
	expect_empty(a->send_cq);
	assert_int_equal(rung.arms, 0);
	expect_copied(a, a->peer, 0, 10 * SLOT_BYTES);
}

TEST(a_list_rings_once_and_arms_its_signalled_wr, MODEL | NO_FAULTS)
{
	struct end *a = make_unarmed();

	post_list(a, IBV_WR_RDMA_WRITE, 32);
	expect_success(a->send_cq, 31);
	assert_int_equal(rung.sends, 1);
	assert_int_equal(rung.arms, 1);
	assert_int_equal(rung.armed_psn, PSN + 31);
	expect_copied(a, a->peer, 0, 32 * SLOT_BYTES);
}

TEST(a_list_of_reads_rings_the_requester_rq_once_for_every_255, MODEL | NO_FAULTS | LEGACY_WQES)
{
	struct end *a = make_unarmed();

	post_list(a, IBV_WR_RDMA_READ, LIST_WRS);
	expect_success(a->send_cq, LIST_WRS - 1);
	assert_int_equal(rung.reads, 2);
	assert_int_equal(rung.read_counts[0], 255);
	assert_int_equal(rung.read_counts[1], LIST_WRS - 255);
	expect_copied(a->peer, a, SLOT_BYTES, (LIST_WRS - 1) * SLOT_BYTES);
}

TEST(a_wr_does_not_wait_for_a_later_one_that_is_stuck, 0)
{
	struct end *a = make_pair(NULL);

	for (uint64_t id = 0; id < 20; id += 2) {
		post_many(a, IBV_WR_RDMA_WRITE, id, 1);
		post_many(a, IBV_WR_SEND, id + 1, 1);
		expect_success(a->send_cq, id);
		post_many_recvs(a->peer, id + 1, 1);
		expect_success(a->send_cq, id + 1);
		expect_success(a->peer->recv_cq, id + 1);
	}
	expect_copied(a, a->peer, 0, 20 * SLOT_BYTES);
}

TEST(polls_make_room_on_a_queue_that_is_full_of_unsignalled_wrs, 0)
{
	struct end *a = make_pair(NULL);
	struct ibv_wc wc;

	for (uint32_t i = 0; i < 100; i++)
		WAIT_UNTIL(!try_post(a, IBV_WR_RDMA_WRITE, i, slot_of(a, i), SLOT_BYTES, 0) ||
			   poll_cq(a->send_cq, 1, &wc));
	expect_carried(100, 100 * SLOT_BYTES);
	expect_empty(a->send_cq);
}
