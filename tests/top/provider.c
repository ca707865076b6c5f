// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider puts in its status page, as mana-top shows it. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/members.h"
#include "tests/top/shell.h"
#include "tests/ud/fixture.h"
#include "tests/verbs/forked.h"

static uint32_t number_of(const struct end *end)
{
	return end->qp->qp_num;
}

TEST(a_qp_shows_its_state_its_peer_and_its_wrs, MODEL)
{
	struct end *a = make_pair(NULL), *idle = make_end(&(struct end_attr){ .type = IBV_QPT_UC });

	post_many_recvs(a, 0, 5);
	post_many(a, IBV_WR_SEND, 0, 3);
	eventually(reported("qp(%u) | .stuck and [.type, .state, .peer_address, .peer_qp_num,"
			    ".sends_outstanding, .receives_posted] =="
			    "[\"RC\", \"RTS\", \"127.0.0.1\", %u, 3, 5]",
			    number_of(a), number_of(a->peer)));
	expect_reported("qp(%u) | [.type, .state, .peer_address] == [\"UC\", \"RESET\", null]",
			number_of(idle));

	post_many_recvs(a->peer, 0, 3);
	expect_successes(a->send_cq, 0, 3);
	expect_successes(a->peer->recv_cq, 0, 3);
	destroy(idle->qp);
	eventually(reported("[.qps[] | [.sends_outstanding, .findings]] == [[0, []], [0, []]]"));
}

TEST(a_queue_that_moves_or_expects_no_completion_is_not_stuck, MODEL)
{
	struct end *busy = make_pair(NULL), *quiet = make_pair(NULL), *stuck = make_pair(NULL);
	uint64_t id = 0;

	post_unsignalled(quiet, IBV_WR_RDMA_WRITE, 0, 0, 8);
	post(stuck, IBV_WR_SEND, 0, 0, 8);
	post_many(busy, IBV_WR_SEND, 0, 2);
	do {
		post_recv(busy->peer, id, 0, SLOT_BYTES);
		expect_success(busy->peer->recv_cq, id);
		expect_success(busy->send_cq, id);
		post(busy, IBV_WR_SEND, id++ + 2, 0, 8);
	} while (!reported("qp(%u).stuck and qp(%u).sends_outstanding > 0 and "
			   "qp(%u).waiting_ms < qp(%u).waiting_ms",
			   number_of(stuck), number_of(busy), number_of(busy), number_of(stuck)) &&
		 id < 1000);
	assert_true(id < 1000);
	expect_reported("qp(%u) | .sends_outstanding == 1 and .findings == []", number_of(quiet));
}

TEST(pinned_memory_is_what_the_kernel_has_charged, MODEL)
{
	struct end *pool = make_pool(16, NULL);
	struct ibv_mr *mr = make_mr(dut.pd, (char *)make_memory(1 << 20, 0) + 4000, 500000, 0);
	const char *agrees = ".processes[0] | .pinned_bytes == %lu and .memlock_bytes == %d";

	mana_sim_set_memlock(64 << 20);
	post_many_recvs(pool, 0, 4);
	make_pair(&(struct end_attr){ .inline_bytes = 64 });
	make_ud(NULL);
	eventually(reported(agrees, mana_sim_counter("pinned_bytes"), 64 << 20));
	destroy(mr);
	destroy(pool->peer->qp);
	eventually(reported(agrees, mana_sim_counter("pinned_bytes"), 64 << 20));

	mana_sim_set_memlock(mana_sim_counter("pinned_bytes") + 4096);
	eventually(reported(".processes[0] | says(\"it has pinned\")"));
}

TEST(a_port_is_found_from_outside_the_model_and_from_inside, MODEL)
{
	struct end *a = make_pair(NULL);
	const char *moved =
		"first(.ports[] | select(.name == \"mana_0/1\")).counters.tx_bytes >= 9000";

	post(a, IBV_WR_RDMA_WRITE, 1, 0, 9000);
	expect_success(a->send_cq, 1);
	eventually(reported("(%s) and qp(%u).port == \"mana_0/1\"", moved, number_of(a)));
	assert_ok(shell("LD_PRELOAD=$PRELOAD mana-top -j -i 10ms $ME | jq -e '%s'", moved));
	/* Another run has a mana_0 of its own, which has carried nothing. */
	assert_ok(shell("'" TESTS "/on-model' -- mana-top -j -i 10ms $ME | jq -e '%s'", moved));
}

TEST(an_srq_shows_its_receives_and_what_its_qps_hold, MODEL)
{
	struct end *pool = make_pool(16, NULL), *other = add_member(pool, NULL);

	post_many_recvs(pool, 0, 2);
	eventually(reported("qp(%u) | .receives_posted == 2 and .srq.buffers > 0 and "
			    ".srq.buffer_bytes >= %d",
			    number_of(other), SLOT_BYTES));
	send_to(pool, 0, 2);
	send_to(other, 0, 2);
	eventually(reported("qp(%u).srq.messages_held == 0 and "
			    "(qp(%u) | .srq.messages_held == 2 and .receives_posted == 0)",
			    number_of(pool), number_of(other)));
	move(other, IBV_QPS_RESET);
	eventually(reported(".processes[0] | says(\"has discarded 2 messages\")"));
}

TEST(staged_wrs_are_counted, MODEL | LEGACY_WQES)
{
	struct end *a = make_pair(NULL);

	/* The READ waits behind a SEND that has no receive, and the fence waits for the READ. */
	post(a, IBV_WR_SEND, 0, 0, 8);
	post(a, IBV_WR_RDMA_READ, 1, 0, 8);
	assert_ok(try_post(a, IBV_WR_RDMA_WRITE, 2, 0, 8, IBV_SEND_FENCE | IBV_SEND_SIGNALED));
	post(a, IBV_WR_RDMA_WRITE, 3, 0, 8);
	eventually(
		reported("qp(%u) | .sends_outstanding == 4 and .sends_staged == 2", number_of(a)));
	post_recv(a->peer, 0, 0, 8);
	expect_successes(a->send_cq, 0, 4);
	eventually(reported("qp(%u).sends_staged == 0", number_of(a)));
}

TEST(ud_shows_its_traffic_and_its_drops, MODEL)
{
	struct end *a = make_ud_pair(NULL, NULL), *b = a->peer;
	struct ibv_ah *ah = make_ah();
	struct send send;

	post_recv(b, 0, 0, 200);
	post_recv(b, 1, 0, 200);
	build_datagram(&send, a, ah, 0, 0, 10)->wr.ud.remote_qkey = QKEY + 1;
	assert_ok(submit(a, &send.wr));
	expect_success(a->send_cq, 0);
	send_datagram(a, ah, 100);
	expect_datagram(b, 0, 100);
	eventually(reported(
		"[qp(%u).ud | .sent, .sent_bytes] == [2, 110] and (qp(%u) |"
		".receives_posted == 1 and says(\"Q_Key\") and (.ud |"
		"[.received, .received_bytes, .drops.qkey, (.drops | add)] == [1, 100, 1, 1]))",
		number_of(a), number_of(b)));
}

TEST(a_thread_that_hangs_while_posting_or_polling_does_not_stop_the_page, MODEL)
{
	struct ibv_cq_ex *cq =
		own(ibv_create_cq_ex(dut.context, &(struct ibv_cq_init_attr_ex){ .cqe = 64 }));
	struct ibv_poll_cq_attr poll_attr = { 0 };
	struct end *a;

	set_variable("MANA_TEST_API", "extended");
	a = make_pair(&(struct end_attr){ .send_cq = ibv_cq_ex_to_cq(cq) });
	post(a, IBV_WR_RDMA_WRITE, 0, 0, 8);
	post(a, IBV_WR_SEND, 1, 0, 8);
	WAIT_UNTIL(!ibv_start_poll(cq, &poll_attr));
	ibv_wr_start(ibv_qp_to_qp_ex(a->qp));
	eventually(reported("qp(%u).stuck", number_of(a)));
	ibv_wr_abort(ibv_qp_to_qp_ex(a->qp));
	ibv_end_poll(cq);
}

static void show_only_its_own_qp(void)
{
	struct end *own_end;

	assert_int_equal(shell("mana-top $ME"), 1);
	expect_output("has no device open");
	assert_ok(ibv_close_device(dut.context));
	dut.context = open_context();
	require(dut.context);
	dut.pd = make_pd();
	own_end = make_end(NULL);
	eventually(reported("[.qps[].qp_num] == [%u]", number_of(own_end)));
}

TEST(a_child_does_not_show_its_parents_qps, MODEL)
{
	make_pair(NULL);
	eventually(reported(".qps | length == 2"));
	run_forked(show_only_its_own_qp);
	expect_reported(".qps | length == 2");
	/* A program that it starts does not even get the descriptor. */
	assert_ok(shell("ls -l /proc/$ME/fd | grep -q libmana-status &&"
			"! ls -l /proc/$$/fd | grep libmana-status"));
}

static void *outlive_main(void *end)
{
	eventually(!shell("grep -q zombie /proc/$ME/status"));
	eventually(reported("qp(%u).state == \"RESET\"", number_of(end)));
	_exit(0);
}

static void end_main_thread(void)
{
	pthread_t thread;

	dut.context = open_context();
	require(dut.context);
	dut.pd = make_pd();
	assert_ok(pthread_create(&thread, NULL, outlive_main, make_end(NULL)));
	pthread_exit(NULL);
}

TEST(a_process_is_shown_after_its_main_thread_has_ended, MODEL)
{
	run_forked(end_main_thread);
}

static bool refuse_page;

/* Stands in front of the C library's, as a sandbox or a full table of descriptors would. */
int memfd_create(const char *name, unsigned int flags)
{
	errno = EMFILE;
	return refuse_page && !strcmp(name, "libmana-status") ?
		       -1 :
		       syscall(SYS_memfd_create, name, flags);
}

TEST(a_context_works_without_its_page, MODEL)
{
	refuse_page = true;
	reopen_device();
	refuse_page = false;
	expect_usable(make_pair(NULL));
	assert_int_equal(shell("mana-top $ME"), 1);
}

TEST(a_limit_on_the_size_of_files_only_cuts_the_page_short, MODEL)
{
	struct end *a = make_pair(NULL);
	struct rlimit old, tight;

	assert_ok(getrlimit(RLIMIT_FSIZE, &old));
	tight = (struct rlimit){ 2048, old.rlim_max };
	for (int i = 0; i < 20; i++)
		make_end(NULL);
	assert_ok(setrlimit(RLIMIT_FSIZE, &tight));
	eventually(
		reported("(.qps | length) < 22 and (.processes[0] | says(\"fit in the status\"))"));
	assert_ok(setrlimit(RLIMIT_FSIZE, &old));
	expect_usable(a);
	eventually(reported("(.qps | length) == 22 and .processes[0].findings == []"));
}
