// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Firmware may give a key to one thread while another has yet to return from deregistering it. */
#include "tests/support/members.h"
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

static struct {
	pthread_t thread;
	struct end pool; /* With memory and an MR of its own. */
	int error;
	atomic_bool done;
} rival;

static void *register_and_post(void *unused)
{
	rival.pool.mr = ibv_reg_mr(dut.pd, rival.pool.data, 2 * SLOT_BYTES, ALL_ACCESS);
	rival.error = rival.pool.mr ? try_post_recv(&rival.pool, 0, 0, SLOT_BYTES) : errno;
	rival.done = true;
	return NULL;
}

/* The provider may as well make the rival wait, so this gives up after a while. */
static void run_rival(void)
{
	ledger_after_commands(NULL);
	assert_ok(pthread_create(&rival.thread, NULL, register_and_post, NULL));
	for (int i = 0; i < 500 && !rival.done; i++)
		settle();
}

TEST(deregistering_spares_the_wrs_of_the_keys_next_owner, MODEL)
{
	struct end *pool;
	struct ibv_mr *old;
	uint32_t key;

	set_faults("reuse-ids");
	pool = make_pool(4, NULL);
	expect_usable(pool->peer);
	old = pool->mr;
	key = old->lkey;
	rival.pool = *pool;
	rival.pool.data = make_memory(2 * SLOT_BYTES, 0);

	ledger_after_commands(run_rival);
	destroy(old);
	pthread_join(rival.thread, NULL);
	assert_ok(rival.error);
	pool->mr = own(rival.pool.mr);
	assert_int_equal(pool->mr->lkey, key);

	post_many_recvs(&rival.pool, 1, 1);
	send_to(pool, 0, 2);
	expect_messages(&rival.pool, 0, pool, 0, 2);
}
