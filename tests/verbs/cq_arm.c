// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Arms a CQ from another thread, at each kernel command that giving it a new QP takes. */
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

static struct {
	struct ibv_cq *cq;
	unsigned int hooks_to_go;
	pthread_t thread;
	int error;
	atomic_bool done;
} armer;

static void *arm(void *unused)
{
	armer.error = ibv_req_notify_cq(armer.cq, 0);
	armer.done = true;
	return NULL;
}

static void arm_when_due(void)
{
	if (!armer.hooks_to_go || --armer.hooks_to_go)
		return;
	armer.done = false;
	assert_ok(pthread_create(&armer.thread, NULL, arm, NULL));
	WAIT_UNTIL(armer.done);
	pthread_join(armer.thread, NULL);
	assert_ok(armer.error);
}

/* Returns false if making the QP reached fewer than @nth hooks. */
static bool wakes_when_armed_at(unsigned int nth, bool on_srq)
{
	struct end_attr attr = { .recv_wr = 500, .srq = on_srq ? make_srq(500, 1) : NULL };
	struct end *b;

	armer.cq = attr.recv_cq = attr.send_cq = make_cq(4, make_channel());
	armer.hooks_to_go = nth;
	ledger_before_commands(arm_when_due);
	ledger_after_commands(arm_when_due);
	b = make_end(&attr);
	ledger_before_commands(NULL);
	ledger_after_commands(NULL);
	if (armer.hooks_to_go)
		return false;

	connect_ends(b, make_end(NULL));
	post_many_recvs(b, 0, 1);
	post_many(b->peer, IBV_WR_SEND, 0, 1);
	expect_cq_event(armer.cq);
	expect_success(armer.cq, 0);
	expect_copied(b->peer, b, 0, SLOT_BYTES);
	return true;
}

TEST(an_arm_in_the_middle_of_making_a_qp_is_not_lost, MODEL)
{
	for (int on_srq = 0; on_srq < 2; on_srq++) {
		unsigned int nth = 1;

		while (wakes_when_armed_at(nth, on_srq))
			nth++;
		/* The MR, a ring for the CQ, and the QP. */
		assert_true(nth > 2 * 3);
	}
}
