// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the provider says on stderr without being asked, and what it keeps to itself. */
#include "tests/support/members.h"
#include "tests/support/support.h"
#include "tests/verbs/child.h"

#include <sys/wait.h>

#define MEMLOCK_BYTES (1 << 20)

static unsigned int count_lines(const char *text)
{
	unsigned int count = 0;

	while ((text = strstr(text, "libmana: "))) {
		count++;
		text++;
	}
	return count;
}

static void expect_lines(unsigned int count)
{
	if (count_lines(stderr_text) != count)
		stop("not %u lines of libmana's in:\n%s", count, stderr_text);
}

/* In the parent, runs the child and returns true if it said just one line, with these words. */
static bool child_says(const char *test, const char *words)
{
	if (is_child())
		return false;
	run_child(test, NULL, NULL);
	expect_lines(1);
	expect_mention(stderr_text, words);
	return true;
}

static struct ibv_qp *try_qp(struct ibv_cq *cq, enum ibv_qp_type type, uint32_t send_wr,
			     uint32_t inline_bytes)
{
	struct ibv_qp_init_attr init = { .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { send_wr, 1, 1, 1, inline_bytes },
					 .qp_type = type };

	return ibv_create_qp(dut.pd, &init);
}

TEST(a_limit_is_told_once_unless_the_level_is_0, MODEL)
{
	static const char *const silent[] = { "0", "none" }, *const unset[] = { NULL, "" };

	if (is_child()) {
		for (int i = 0; i < 3; i++)
			assert_refused(try_qp(make_cq(1, NULL), IBV_QPT_RC, 1 << 30, 0), EINVAL);
		return;
	}
	FOR_EACH(level, unset) {
		run_child(__func__, *level, NULL);
		expect_lines(1);
		expect_mention(stderr_text, "max_send_wr is 1073741824; ask for");
	}
	FOR_EACH(level, silent) {
		run_child(__func__, *level, NULL);
		expect_lines(0);
	}
	run_child(__func__, "error", "");
	expect_lines(1);
	run_child(__func__, "warning", NULL);
	expect_lines(0);
	assert_int_equal(count_lines(log_text), 3);
}

TEST(an_mr_beyond_the_lockable_memory_names_the_limit_and_the_cure, MODEL)
{
	const size_t bytes = 2 * MEMLOCK_BYTES;

	if (child_says(__func__, "RLIMIT_MEMLOCK allows 1024 KiB")) {
		expect_mention(stderr_text, "ulimit -l");
		return;
	}
	mana_sim_set_memlock(MEMLOCK_BYTES);
	for (int i = 0; i < 2; i++)
		assert_refused(ibv_reg_mr(dut.pd, make_memory(bytes, 0), bytes, 0), ENOMEM);
}

TEST(a_limit_of_no_lockable_memory_is_named_too, MODEL)
{
	if (child_says(__func__, "RLIMIT_MEMLOCK allows 0 KiB"))
		return;
	mana_sim_set_memlock(0);
	assert_refused(ibv_reg_mr(dut.pd, make_memory(4096, 0), 4096, 0), EPERM);
}

TEST(a_qp_beyond_the_lockable_memory_names_the_limit, MODEL)
{
	struct ibv_cq *cq;

	if (child_says(__func__, "RLIMIT_MEMLOCK"))
		return;
	cq = make_cq(1, NULL);
	mana_sim_set_memlock(4096);
	assert_refused(try_qp(cq, IBV_QPT_RC, 16, 0), ENOMEM);
}

TEST(a_vm_without_guest_rdma_is_told_so, MODEL)
{
	struct end *a;

	if (child_says(__func__, "Guest RDMA"))
		return;
	set_faults("no-guest-rdma");
	a = make_end(NULL);
	a->peer = a;
	move(a, IBV_QPS_INIT);
	assert_int_equal(try_move(a, IBV_QPS_RTR), EPROTO);
}

TEST(a_refusal_to_connect_a_qp_to_itself_is_quiet, MODEL)
{
	struct end *a;

	if (!is_child()) {
		run_child(__func__, NULL, NULL);
		expect_lines(0);
		return;
	}
	set_faults("no-self-connect");
	a = make_pair(&(struct end_attr){ .channel = make_channel() });
	post_recv(a, 1, 0, 1);
	assert_ok(ibv_req_notify_cq(a->recv_cq, 0));
	move(a, IBV_QPS_ERR);
	expect_cq_event(a->recv_cq);

	/* That wake-up tried it, and now the program does. */
	a = make_end(NULL);
	a->peer = a;
	move(a, IBV_QPS_INIT);
	assert_int_equal(try_move(a, IBV_QPS_RTR), EPROTO);
}

/* What UCX, libfabric and perftest try as they start. */
static void probe(struct ibv_cq *cq)
{
	struct ibv_cq_init_attr_ex timestamps = { .cqe = 1,
						  .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };

	assert_null(ibv_reg_mr(dut.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND));
	assert_null(ibv_create_cq_ex(dut.context, &timestamps));
	assert_null(try_qp(cq, IBV_QPT_XRC_SEND, 1, 0));
	assert_null(try_qp(cq, IBV_QPT_RC, 1, 2 * MAX_INLINE_BYTES));
}

TEST(probes_are_quiet, MODEL)
{
	if (is_child()) {
		probe(make_cq(1, NULL));
		return;
	}
	run_child(__func__, NULL, NULL);
	expect_lines(0);
}

TEST(a_program_that_fails_right_after_a_probe_is_told_of_it, MODEL)
{
	if (is_child()) {
		probe(make_cq(1, NULL));
		device_teardown(state);
		exit(3);
	}
	assert_int_equal(WEXITSTATUS(try_child(__func__, NULL, NULL)), 3);
	expect_lines(1);
	expect_mention(stderr_text, "max_inline_data is 512; ask for 256 at most");
	try_child(__func__, "0", NULL);
	expect_lines(0);
}

TEST(a_probe_is_forgotten_once_a_qp_has_been_made, MODEL)
{
	if (is_child()) {
		probe(make_cq(1, NULL));
		make_end(NULL);
		device_teardown(state);
		exit(3);
	}
	assert_int_equal(WEXITSTATUS(try_child(__func__, NULL, NULL)), 3);
	expect_lines(0);
}
