// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* VERBS_LOG_LEVEL and VERBS_LOG_FILE. They are read once, so each case is a process of its own. */
#include "tests/support/support.h"
#include "tests/verbs/child.h"

#include <stdio.h>

static void ask_for_ud(void)
{
	struct ibv_cq *cq = make_cq(1, NULL);
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_DRIVER };

	assert_refused(ibv_create_qp(dut.pd, &init), EOPNOTSUPP);
}

TEST(refusals_show_from_level_2, MODEL)
{
	static const char *const quiet[] = { NULL, "", "0", "1" }, *const loud[] = { "2", "4",
										     "warn" };

	if (is_child()) {
		ask_for_ud();
		return;
	}
	FOR_EACH(level, quiet) {
		run_child(__func__, *level, NULL);
		assert_string_equal(log_text, "");
		assert_null(strstr(stderr_text, "libmana"));
	}
	FOR_EACH(level, loud) {
		run_child(__func__, *level, NULL);
		expect_mention(log_text, "create QP");
		assert_null(strstr(stderr_text, "libmana"));
	}
	run_child(__func__, "2", "");
	expect_mention(stderr_text, "create QP");
	run_child(__func__, "2", "/nonexistent/log");
	expect_mention(stderr_text, "/nonexistent/log");
	expect_mention(stderr_text, "create QP");
	run_child(__func__, "loud", NULL);
	expect_mention(stderr_text, "VERBS_LOG_LEVEL=loud");
}

/* Checks that the log has gained a line, and that it has these words. */
static void expect_logged(const char *words)
{
	static size_t seen;
	FILE *file = fopen(getenv("VERBS_LOG_FILE"), "re");

	require(file);
	log_text[fread(log_text, 1, sizeof(log_text) - 1, file)] = '\0';
	fclose(file);
	expect_mention(log_text + seen, words);
	seen = strlen(log_text);
}

#define REFUSED(failed, words)                                                                     \
	do {                                                                                       \
		assert_true(failed);                                                               \
		expect_logged(words);                                                              \
	} while (0)

static void make_posting_mistakes(void)
{
	struct end *a = make_end(&(struct end_attr){ .send_wr = 1, .recv_wr = 1 });
	struct ibv_send_wr *bad;
	struct send send;

	REFUSED(try_post(a, IBV_WR_SEND, 0, 0, 1, 0), "RTS");
	REFUSED(try_post_recv(a, 0, 0, 1), "RESET");
	REFUSED(try_move(a, IBV_QPS_RTS), "RTS");
	bring_up(a, IBV_QPS_RTS);
	REFUSED(try_post(a, IBV_WR_SEND, 0, 0, 1, 1 << 20), "flag");
	REFUSED(try_post(a, IBV_WR_SEND, 0, 0, 1, IBV_SEND_INLINE), "inline");
	REFUSED(try_post(a, IBV_WR_SEND, 0, 0, MAX_MESSAGE_BYTES + 1, 0), "MiB");
	build_send(&send, a, IBV_WR_ATOMIC_CMP_AND_SWP, 0, 0, 8);
	REFUSED(ibv_post_send(a->qp, &send.wr, &bad), "opcode");
	build_send(&send, a, IBV_WR_SEND, 0, 0, 8)->num_sge = MAX_SEND_SGE + 1;
	REFUSED(submit(a, &send.wr), "SGE");
	post_recv(a, 0, 0, 1);
	REFUSED(try_post_recv(a, 0, 0, 1), "full");
	post_unsignalled(a, IBV_WR_RDMA_WRITE, 0, 0, 0);
	REFUSED(try_post(a, IBV_WR_SEND, 0, 0, 1, 0), "full");
}

TEST(each_refusal_names_its_cause, MODEL)
{
	struct ibv_srq_init_attr srq = { .attr = { 1, 99, 0 } };

	if (!is_child()) {
		run_child(__func__, "2", NULL);
		return;
	}
	make_posting_mistakes();
	REFUSED(!ibv_create_cq(dut.context, 1 << 30, NULL, NULL, 0), "CQ");
	REFUSED(!ibv_create_cq(dut.context, 1, NULL, NULL, 9999), "vector");
	REFUSED(!ibv_create_srq(dut.pd, &srq), "SGE");
	REFUSED(!ibv_reg_mr(dut.pd, NULL, 4096, 0), "Bad address");
	REFUSED(ibv_dealloc_pd(dut.pd), "busy");
}

TEST(an_error_completion_names_its_vendor_code_and_success_is_silent,
     MODEL | KERNEL_6_17 | NO_FAULTS)
{
	struct end *a;

	if (!is_child()) {
		run_child(__func__, "2", NULL);
		expect_mention(log_text, "RX_REMOTE_ACCESS_NAK");
		assert_int_equal(strchr(log_text, '\n') + 1 - log_text, strlen(log_text));
		return;
	}
	a = make_pair(NULL);
	expect_usable(a);
	set_faults("send-error=0x162");
	post_many(a, IBV_WR_RDMA_WRITE, 0, 3);
	expect_wc(a->send_cq, 0, IBV_WC_REM_ACCESS_ERR);
	expect_flushes(a->send_cq, 1, 2);
}
