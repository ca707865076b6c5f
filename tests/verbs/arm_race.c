// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Races a poster and a poller for the PSN's arm. With at most two WRs outstanding, nearly every
 * post meets a poll that is about to leave the SQ unarmed. If both leave the arm to the other, a WR
 * never completes.
 */
#include "tests/support/support.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define SPINS_BEFORE_YIELD 2000

static struct {
	struct end *end;
	uint32_t wrs;
	unsigned int flags;
	atomic_uint completed;
	atomic_bool stopping;
} race;

/* With fences, every other WR is a READ, so a legacy QP is staged again and again. */
static enum ibv_wr_opcode opcode_of(uint32_t id)
{
	return (race.flags & IBV_SEND_FENCE) && id % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
}

static void *post_all(void *unused)
{
	unsigned int seed = 1;

	for (uint32_t id = 0; id < race.wrs && !race.stopping; id++) {
		/* A later post would arm for a lost WR, so every other waits for all before it. */
		for (unsigned int spins = 1; race.completed < (id & ~1U) && !race.stopping; spins++)
			if (spins % SPINS_BEFORE_YIELD == 0)
				sched_yield();
		for (volatile int delay = rand_r(&seed) % 64; delay; delay--)
			;
		if (try_post(race.end, opcode_of(id), id, 0, SLOT_BYTES, race.flags))
			return &race;
	}
	return NULL;
}

static bool poll_all(void)
{
	uint64_t since = 0;
	struct ibv_wc wc;

	for (unsigned int spins = 1; race.completed < race.wrs; spins++) {
		if (poll_cq(race.end->send_cq, 1, &wc)) {
			if (wc.status != IBV_WC_SUCCESS || wc.wr_id != race.completed++)
				return false;
			since = 0;
		} else if (spins % SPINS_BEFORE_YIELD == 0 && !keep_waiting(&since)) {
			return false;
		}
	}
	return true;
}

static void run_race(bool single_threaded, unsigned int flags)
{
	const char *wrs = getenv("MANA_TEST_RACE_WRS");
	struct end_attr attr = { .pd = single_threaded ? make_thread_domain() : NULL };
	pthread_t poster;
	void *refused;
	bool finished;

	attr.send_cq = make_cq_in(attr.pd, 16, NULL,
				  single_threaded ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	race.end = make_unequal_pair(&attr, NULL);
	race.wrs = wrs ? strtoul(wrs, NULL, 0) : 500;
	race.flags = IBV_SEND_SIGNALED | flags;
	race.completed = 0;
	race.stopping = false;
	assert_ok(pthread_create(&poster, NULL, post_all, NULL));
	finished = poll_all();
	race.stopping = true;
	assert_ok(pthread_join(poster, &refused));
	assert_null(refused);
	if (!finished)
		stop("WR %u was lost or failed", race.completed);
	expect_copied(race.end, race.end->peer, 0, SLOT_BYTES);
	expect_carried(race.wrs, (uint64_t)race.wrs * SLOT_BYTES);
}

TEST(no_arm_is_lost_under_locks, 0)
{
	run_race(false, 0);
}

TEST(no_arm_is_lost_on_a_thread_domain, 0)
{
	run_race(true, 0);
}

TEST(no_arm_is_lost_between_fences, 0)
{
	run_race(true, IBV_SEND_FENCE);
}
