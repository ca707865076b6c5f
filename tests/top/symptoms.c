// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stages each row of docs/troubleshooting.md, and runs the command of that row's section. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/support/members.h"
#include "tests/top/shell.h"
#include "tests/ud/fixture.h"

#define PAGE TESTS "/../docs/troubleshooting.md"
#define ON_ME "$COMMAND --interval=300ms $ME"

/* Runs @how, in which $COMMAND is that of the section which has a row for @words. */
static bool says(const char *how, const char *words)
{
	int status = shell("COMMAND=$(awk -v row='| `%s` |' '/^```sh/ { getline command }"
			   "index($0, row) == 1 { print command }' '" PAGE "')\n"
			   "[ -n \"$COMMAND\" ] || exit 99; %s",
			   words, how);

	if (status == 99)
		stop("the page has no row for '%s'", words);
	return strstr(output(), words);
}

#define expect_told(words) eventually(says(ON_ME, words))

TEST(every_row_is_staged_here, MODEL)
{
	assert_ok(shell(
		"sed -n 's/^| `\\([^`]*\\)` |.*/\"\\1\"/p' '" PAGE "' | while read -r words;"
		"do grep -qF \"$words\" '" TESTS "/top/symptoms.c' || echo \"$words\"; done"));
	assert_string_equal(output(), "");
}

TEST(it_hangs_on_a_peer_with_no_receive, MODEL)
{
	post_many(make_pair(NULL), IBV_WR_SEND, 0, 3);
	expect_told("the peer has no receive posted");
	expect_output("3 sends waiting for");
}

/* Unless it is still trying, starts a WRITE that gets eight tries of a second each. */
static void keep_trying(struct end *end)
{
	struct ibv_qp_attr attr;
	int mask;

	if (state_of(end) == IBV_QPS_RTS)
		return;
	move(end, IBV_QPS_RESET);
	bring_up(end, IBV_QPS_RTR);
	mask = transition_attr(end, IBV_QPS_RTS, &attr);
	attr.timeout = 18;
	assert_ok(ibv_modify_qp(end->qp, &attr, mask));
	post(end, IBV_WR_RDMA_WRITE, 0, 0, 8);
}

TEST(it_hangs_on_a_peer_that_is_gone, MODEL)
{
	struct end *a = make_end(NULL);

	a->peer = make_end(NULL);
	set_faults("dead-peer");
	eventually((keep_trying(a), says(ON_ME, "the peer does not answer")));
}

TEST(it_hangs_without_polling, MODEL)
{
	post(make_pair(NULL), IBV_WR_RDMA_WRITE, 0, 0, 8);
	expect_told("the program is not polling");
	eventually(reported(
		"(.qps[0] | says(\"not polling\")) and (.processes[0] | says(\"not polling\"))"));
}

TEST(it_hangs_on_a_queue_full_of_unsignalled_sends, MODEL)
{
	struct end *a = make_pair(NULL);

	while (!try_post(a, IBV_WR_RDMA_WRITE, 0, 0, 8, 0))
		;
	expect_told("none of the sends is signalled");
}

TEST(it_hangs_on_an_empty_srq, MODEL)
{
	struct end *pool = make_pool(16, NULL), *other = add_member(pool, NULL);

	post_many_recvs(pool, 0, 1);
	send_to(pool, 0, 1);
	send_to(other, 0, 1);
	expect_told("its SRQ has no receive posted");
}

TEST(it_hangs_for_a_datagram_that_came_too_soon, MODEL)
{
	struct end *a = make_ud_pair(NULL, NULL);

	send_datagram(a, make_ah(), 8);
	eventually((expect_empty(a->peer->recv_cq), says(ON_ME, "dropped: no receive was posted")));
}

TEST(it_hangs_asleep_on_a_cq, MODEL)
{
	struct end *a = make_pair(&(struct end_attr){ .channel = make_channel() });

	post_recv(a, 0, 0, 8);
	mana_sim_set_memlock(mana_sim_counter("pinned_bytes"));
	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	move(a, IBV_QPS_ERR);
	expect_told("cannot be woken");

	mana_sim_restore_memlock();
	expect_cq_event(a->recv_cq);
	/* The provider's own QP is not among the program's. */
	eventually(reported("(.qps | length) == 2 and "
			    "(.processes[0] | .failed_wakeups > 0 and (says(\"woken\") | not))"));
}

static void *hang_in_allocator(struct ibv_pd *pd, void *told, size_t bytes, size_t alignment,
			       uint64_t resource)
{
	for (uint64_t since = 0; !*(bool *)told && keep_waiting(&since);)
		*(bool *)told = says(ON_ME, "a verb has not returned");
	return IBV_ALLOCATOR_USE_DEFAULT;
}

static void free_nothing(struct ibv_pd *pd, void *told, void *memory, uint64_t resource)
{
}

TEST(it_hangs_in_a_verb, MODEL)
{
	static bool told;

	make_pair(NULL);
	eventually(reported(".qps | length == 2"));
	make_end(&(struct end_attr){
		.pd = make_allocating_domain(hang_in_allocator, free_nothing, &told) });
	assert_true(told);
	expect_output("RTS");
}

TEST(it_hangs_because_it_is_stopped, MODEL)
{
	eventually(says("kill -STOP $ME; " ON_ME "; kill -CONT $ME", "it is stopped"));
}

TEST(it_is_slow_over_ud, MODEL)
{
	struct end *a = make_ud_pair(NULL, NULL);
	struct ibv_ah *ah = make_ah();

	for (uint32_t bytes = 0; bytes < 16 << 20; bytes += mtu_bytes())
		send_datagram(a, ah, mtu_bytes());
	expect_told("bulk data is going over UD");
}

TEST(it_is_slow_for_want_of_receives, MODEL)
{
	struct end *a = make_pair(NULL);
	uint64_t id = 0, since = 0;
	bool told;

	do {
		post(a, IBV_WR_SEND, id, 0, 8);
		told = says(ON_ME, "runs out of receives");
		post_recv(a->peer, id, 0, 8);
		expect_success(a->peer->recv_cq, id);
		expect_success(a->send_cq, id++);
	} while (!told && keep_waiting(&since));
	expect_output("runs out of receives");
}

static atomic_bool enough;

static void *keep_writing(void *argument)
{
	struct end *end = argument;
	struct ibv_wc wc;

	while (!enough) {
		try_post(end, IBV_WR_RDMA_WRITE, 0, 0, 8192, IBV_SEND_SIGNALED);
		poll_cq(end->send_cq, 1, &wc);
		settle();
	}
	return NULL;
}

TEST(it_is_slow_on_a_lossy_path, MODEL)
{
	struct end *a = make_pair(NULL);
	pthread_t writer;

	set_faults("loss=2%%");
	assert_ok(pthread_create(&writer, NULL, keep_writing, a));
	for (uint64_t since = 0;
	     !says(ON_ME, "packets are being sent again") && keep_waiting(&since);)
		;
	enough = true;
	pthread_join(writer, NULL);
	expect_output("packets are being sent again");
}

static void expect_told_on(const char *machine, const char *words)
{
	char how[1024];

	snprintf(how, sizeof(how), "'" TESTS "/on-model' %s $COMMAND --timeout=1m", machine);
	says(how, words);
	expect_output(words);
}

TEST(it_will_not_start, MODEL)
{
	expect_told_on("--profile=azure --fault=no-guest-rdma --", "Guest RDMA");
	expect_told_on("--memlock=16K --", "lockable memory");
	expect_told_on("-- env MANA_UD=perhaps", "MANA_ variables");
}

TEST(it_broke_when_its_own_vm_moved, MODEL)
{
	post_recv(make_pair(NULL), 0, 0, 8);
	mana_sim_remove_device();
	mana_sim_restore_device();
	expect_told("was removed");
}

TEST(it_broke_when_the_peers_vm_moved, MODEL)
{
	struct end *polled = make_pair(&(struct end_attr){ .impatient = true });
	struct end *unpolled = make_pair(&(struct end_attr){ .impatient = true });

	set_faults("dead-peer");
	post(polled, IBV_WR_RDMA_WRITE, 0, 0, 8);
	post(unpolled, IBV_WR_RDMA_WRITE, 0, 0, 8);
	expect_wc(polled->send_cq, 0, IBV_WC_RETRY_EXC_ERR);
	expect_told("the peer stopped answering");
	eventually(reported(
		"[.qps[] | select(.state == \"ERR\" and .vendor_err == 454)] | length == 2"));
}
