// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fails each allocation, and each kernel command, of a program that uses every kind of object. The
 * program tries again whatever fails. It must get to its end, and leave nothing behind.
 */
#include "tests/support/folder.h"
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#define INJECTED_ERRNO ENOSPC

static unsigned int failures;

static void note_failure(const char *call, int error)
{
	if (!error || ++failures > 1)
		stop("%s: failure %u, with error %d", call, failures, error);
}

#define MAKE(call)                                                                                 \
	({                                                                                         \
		__typeof__(call) made;                                                             \
                                                                                                   \
		while (errno = 0, !(made = (call)))                                                \
			note_failure(#call, errno);                                                \
		made;                                                                              \
	})
#define DO(call)                                                                                   \
	do {                                                                                       \
		for (int error; (error = (call));)                                                 \
			note_failure(#call, error);                                                \
	} while (0)

static uint8_t memory[4096];

static void connect_to_self(struct end *end)
{
	end->peer = end;
	end->data = memory;
	end->attr.type = end->qp->qp_type;
	end->attr.mtu = IBV_MTU_1024;
	end->attr.srq = end->qp->srq;
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		DO(try_move(end, state));
}

/* Sends, flushes with a wake-up, and resets. */
static void use_qp(struct ibv_pd *pd, struct ibv_qp_init_attr init, struct ibv_mr *mr)
{
	struct end end = { .qp = MAKE(ibv_create_qp(pd, &init)), .mr = mr };
	struct ibv_cq *cq = init.send_cq;

	connect_to_self(&end);
	fill_pattern(memory, 200, init.qp_type);
	if (!init.srq)
		post_recv(&end, 1, 100, 100);
	assert_ok(try_post(&end, IBV_WR_SEND, 1, 0, 60, IBV_SEND_INLINE | IBV_SEND_SIGNALED));
	expect_success(cq, 1);
	expect_success(cq, 1);
	expect_pattern(memory + 100, 60, init.qp_type, 0);

	assert_ok(ibv_req_notify_cq(cq, 0));
	DO(try_move(&end, IBV_QPS_ERR));
	post(&end, IBV_WR_SEND, 2, 0, 0);
	/* The wake-up may have been left to the provider's thread, for which a query waits. */
	assert_int_equal(state_of(&end), IBV_QPS_ERR);
	if (!take_cq_events(cq->channel))
		note_failure("the wake-up", ENOMEM);
	expect_flushes(cq, 2, 1);
	DO(try_move(&end, IBV_QPS_RESET));
	DO(ibv_destroy_qp(end.qp));
}

static void use_queues(struct ibv_pd *pd, struct ibv_mr *mr)
{
	struct ibv_comp_channel *channel = MAKE(ibv_create_comp_channel(pd->context));
	struct ibv_cq *cq = MAKE(ibv_create_cq(pd->context, 16, NULL, channel, 0));
	struct ibv_srq_init_attr srq = { .attr = { 4, 1, 0 } };
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1, 64 }, .qp_type = IBV_QPT_RC
	};
	struct end pool = { .data = memory, .mr = mr };

	pool.attr.srq = init.srq = MAKE(ibv_create_srq(pd, &srq));
	post_recv(&pool, 1, 100, 100);
	use_qp(pd, init, mr);
	DO(ibv_destroy_srq(init.srq));
	init.srq = NULL;
	use_qp(pd, init, mr);
	init.qp_type = IBV_QPT_UC;
	use_qp(pd, init, mr);
	DO(ibv_destroy_cq(cq));
	DO(ibv_destroy_comp_channel(channel));
}

static void use_other_objects(struct ibv_pd *pd)
{
	struct ibv_ah_attr ah_attr = { .grh.dgid = dut.gid, .is_global = 1, .port_num = dut.port };
	struct ibv_alloc_dm_attr dm_attr = { .length = 4096 };
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 4 };
	struct ibv_cq_ex *cq = MAKE(ibv_create_cq_ex(pd->context, &cq_attr));
	struct ibv_ah *ah = MAKE(ibv_create_ah(pd, &ah_attr));
	struct ibv_mw *mw = have(WINDOWS) ? MAKE(ibv_alloc_mw(pd, IBV_MW_TYPE_1)) : NULL;
	struct ibv_dm *dm = MAKE(ibv_alloc_dm(pd->context, &dm_attr));
	struct ibv_mr *mr = MAKE(ibv_reg_dm_mr(pd, dm, 0, 4096, IBV_ACCESS_ZERO_BASED));

	DO(ibv_dereg_mr(mr));
	DO(ibv_free_dm(dm));
	if (mw)
		DO(ibv_dealloc_mw(mw));
	DO(ibv_destroy_ah(ah));
	DO(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
}

static unsigned int kernel_objects(void)
{
	return mana_sim_live_objects(MANA_SIM_ANY_OBJECT);
}

static void run_program(void)
{
	struct ibv_context *context = MAKE(ibv_open_device(dut.context->device));
	unsigned int objects = kernel_objects();
	struct ibv_td_init_attr td_attr = {};
	struct ibv_parent_domain_init_attr domain = { .pd = MAKE(ibv_alloc_pd(context)),
						      .td = MAKE(ibv_alloc_td(context, &td_attr)) };
	struct ibv_pd *pd = MAKE(ibv_alloc_parent_domain(context, &domain));
	struct ibv_mr *mr = MAKE(ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));

	use_queues(pd, mr);
	use_other_objects(pd);
	DO(ibv_dereg_mr(mr));
	DO(ibv_dealloc_pd(pd));
	DO(ibv_dealloc_td(domain.td));
	DO(ibv_dealloc_pd(domain.pd));
	assert_int_equal(kernel_objects(), objects);
	assert_ok(ibv_close_device(context));
}

/* @arrange makes the nth step fail, and says whether the last such step never came. */
static void fail_each_in_turn(bool (*arrange)(unsigned int nth), unsigned int at_least)
{
	unsigned int nth = 0, noticed = 0;

	set_variable("MANA_TEST_API", "classic");
	set_pace(MANA_SIM_MANUAL_CLOCK);
	do {
		unsigned int held = ledger_held(), objects = kernel_objects();
		unsigned int descriptors = count_entries("/proc/self/fd");

		failures = 0;
		arrange(++nth);
		run_program();
		noticed += failures;
		if (ledger_held() != held || kernel_objects() != objects ||
		    count_entries("/proc/self/fd") != descriptors)
			stop("failing step %u leaks", nth);
	} while (!arrange(0));
	print_message("failed %u steps in turn, of which the program saw %u\n", nth - 1, noticed);
	assert_true(noticed >= at_least);
}

TEST(any_allocation_may_fail, MODEL | KERNEL_7_3)
{
	fail_each_in_turn(ledger_fail, 20);
}

static bool fail_command(unsigned int nth)
{
	return mana_sim_fail_command(nth, INJECTED_ERRNO);
}

TEST(any_kernel_command_may_fail, MODEL | KERNEL_7_3)
{
	fail_each_in_turn(fail_command, 30);
}
