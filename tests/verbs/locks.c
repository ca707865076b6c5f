// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A kernel command may sleep, so none is made under a lock that posting or polling takes. Each is
 * held up here until another thread has been through all of those locks.
 */
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#include <pthread.h>
#include <stdatomic.h>

static struct end *probed;
static atomic_uint probes_done;
static unsigned int probes_begun;

static void *probe(void *unused)
{
	/* Being bad, they take the queues' locks and change nothing. */
	struct ibv_send_wr send = { .num_sge = -1 }, *bad_send;
	struct ibv_recv_wr recv = { .num_sge = -1 }, *bad_recv;

	ibv_post_send(probed->qp, &send, &bad_send);
	ibv_post_recv(probed->qp, &recv, &bad_recv);
	ibv_req_notify_cq(probed->send_cq, 0);
	ibv_req_notify_cq(probed->recv_cq, 0);
	probes_done++;
	return NULL;
}

static void run_probe(void)
{
	pthread_t thread;

	probes_begun++;
	assert_ok(pthread_create(&thread, NULL, probe, NULL));
	WAIT_UNTIL(probes_done == probes_begun);
	pthread_join(thread, NULL);
}

TEST(errors_wake_ups_and_resets_leave_the_datapath_unlocked, MODEL | KERNEL_7_3)
{
	probed = make_pair(&(struct end_attr){ .channel = make_channel() });
	set_faults("send-error=0x207");
	post_many_recvs(probed, 0, 2);
	ledger_requests();
	ledger_before_command = run_probe;

	/* The poll moves the QP to ERR, and makes what it needs to wake the other CQ. */
	post_many(probed, IBV_WR_RDMA_WRITE, 0, 2);
	expect_wc(probed->send_cq, 0, IBV_WC_LOC_PROT_ERR);
	WAIT_UNTIL(probes_done > 1);
	expect_flushes(probed->recv_cq, 0, 2);
	reconnect(probed);
	move(probed, IBV_QPS_ERR);
	ledger_before_command = NULL;
	assert_true(probes_done >= 10);
}
