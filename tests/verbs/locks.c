// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A kernel command may sleep, so none is made under a lock that posting or polling takes. These
 * tests hold commands up, and post and poll meanwhile.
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

TEST(errors_wake_ups_and_resets_leave_the_datapath_unlocked, MODEL | KERNEL_6_17)
{
	probed = make_pair(&(struct end_attr){ .channel = make_channel() });
	set_faults("send-error=0x207");
	post_many_recvs(probed, 0, 2);
	ledger_before_commands(run_probe);

	/* The poll moves the QP to ERR, and makes what it needs to wake the other CQ. */
	post_many(probed, IBV_WR_RDMA_WRITE, 0, 2);
	expect_wc(probed->send_cq, 0, IBV_WC_LOC_PROT_ERR);
	WAIT_UNTIL(probes_done > 1);
	expect_flushes(probed->recv_cq, 0, 2);
	reconnect(probed);
	move(probed, IBV_QPS_ERR);
	ledger_before_commands(NULL);
	assert_true(probes_done >= 10);
}

static _Thread_local bool in_session;
static atomic_uint commands_in_session;

static void note_command(void)
{
	commands_in_session += in_session;
}

TEST(no_command_is_made_between_start_poll_and_end_poll, MODEL | KERNEL_6_17)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq_ex *cq;
	struct end *a;

	set_variable("MANA_TEST_API", "extended");
	a = make_pair(&(struct end_attr){ .channel = make_channel() });
	cq = (struct ibv_cq_ex *)a->send_cq;
	set_pace(MANA_SIM_MANUAL_CLOCK);
	set_faults("send-error=0x207");
	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	post(a, IBV_WR_RDMA_WRITE, 1, 0, 100);
	ledger_before_commands(note_command);

	/* The error asks for a move to ERR, and the receive's flush for a wake-up. */
	in_session = true;
	assert_ok(ibv_start_poll(cq, &attr));
	assert_int_equal(cq->status, IBV_WC_LOC_PROT_ERR);
	post_recv(a, 2, 0, 100);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	in_session = false;
	ibv_end_poll(cq);

	ledger_before_commands(NULL);
	assert_int_equal(commands_in_session, 0);
	expect_cq_event(a->recv_cq);
	expect_flushes(a->recv_cq, 2, 1);
}

static void work_meanwhile(void)
{
	ledger_before_commands(NULL);
	expect_success(probed->send_cq, 0);
	post(probed, IBV_WR_SEND, 1, 0, 100);
	post_recv(probed, 2, 100, 100);
	mana_sim_fail_command(1, EPROTO);
}

TEST(what_is_posted_and_polled_during_a_reset_that_fails_is_not_lost, MODEL)
{
	probed = make_pair(NULL);
	set_pace(MANA_SIM_MANUAL_CLOCK);
	post_recv(probed->peer, 1, 0, 100);
	post(probed, IBV_WR_RDMA_WRITE, 0, 1000, 100);
	ledger_before_commands(work_meanwhile);
	assert_int_equal(try_move(probed, IBV_QPS_RESET), EPROTO);

	post(probed->peer, IBV_WR_SEND, 2, 100, 100);
	expect_success(probed->send_cq, 1);
	expect_success(probed->recv_cq, 2);
	expect_copied(probed, probed->peer, 0, 100);
	expect_copied(probed->peer, probed, 100, 100);
}

static pthread_t inviters[2];
static atomic_uint invitations;

/* Stands for a program that posts a receive, and then tells its peer to send. */
static void *invite(void *unused)
{
	uint64_t id = invitations++;
	size_t offset = slot_of(probed, id);

	if (!try_post_recv(probed, id, offset, SLOT_BYTES))
		try_post(probed->peer, IBV_WR_SEND, id, 0, SLOT_BYTES, IBV_SEND_SIGNALED);
	return NULL;
}

static void invite_meanwhile(void)
{
	ledger_before_commands(NULL);
	FOR_EACH(thread, inviters)
		assert_ok(pthread_create(thread, NULL, invite, NULL));
	WAIT_UNTIL(invitations == COUNT_OF(inviters));
	for (int i = 0; i < 100; i++)
		settle();
}

TEST(an_srq_can_receive_when_its_first_posts_return, MODEL)
{
	struct end *other = make_end(NULL);

	probed = make_unequal_pair(&(struct end_attr){ .srq = make_srq(4, 1) },
				   &(struct end_attr){ .impatient = true });
	ledger_before_commands(invite_meanwhile);
	move(other, IBV_QPS_INIT);
	FOR_EACH(thread, inviters)
		pthread_join(*thread, NULL);

	for (uint64_t id = 0; id < COUNT_OF(inviters); id++) {
		assert_int_equal(next_wc(probed->peer->send_cq).status, IBV_WC_SUCCESS);
		assert_int_equal(next_wc(probed->recv_cq).status, IBV_WC_SUCCESS);
	}
	for (uint64_t id = 0; id < COUNT_OF(inviters); id++)
		expect_pattern(probed->data + slot_of(probed, id), SLOT_BYTES, probed->peer->seed,
			       0);
	expect_carried(COUNT_OF(inviters), COUNT_OF(inviters) * SLOT_BYTES);
}
