// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a good post or poll may not do. It needs the provider that ships. */
#include "tests/support/forge.h"
#include "tests/support/support.h"
#include "tests/verbs/ledger.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Enough for every ring to wrap, and for the CQ to need doorbells. */
#define ROUNDS 200

static volatile sig_atomic_t system_calls, last_system_call;

static void note_system_call(int number, siginfo_t *info, void *context)
{
	system_calls++;
	last_system_call = info->si_syscall;
}

/* From here on the calling thread can only exit. Anything else is counted and not done. */
static bool forbid_system_calls(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

struct workload {
	struct forged_cq *forged;
	struct end *end;
	uint32_t psn;
	unsigned int completions;
	bool watched;
};

static void run_round(struct workload *load, uint32_t round)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						      IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
						      IBV_WR_RDMA_READ };
	struct ibv_cq *cq = load->forged->cq;
	struct end *a = load->end;
	struct ibv_wc wc[3];
	int count;

	load->psn += !try_post(a, IBV_WR_SEND, 0, 0, 64, IBV_SEND_INLINE);
	FOR_EACH(opcode, opcodes)
		load->psn += !try_post(a, *opcode, 0, 0, 100, IBV_SEND_SIGNALED);
	try_post_recv(a, 0, 0, 100);
	if (round % 64 == 0)
		ibv_req_notify_cq(cq, 0);
	forge(load->forged, armed_cqe(a, load->psn - 1));
	forge(a->attr.srq ? load->forged->added : load->forged, recv_cqe(a, round, 100));
	while ((count = poll_cq(cq, COUNT_OF(wc), wc)) > 0)
		while (count--)
			load->completions += wc[count].status == IBV_WC_SUCCESS;
}

static void *run_workload(void *argument)
{
	struct workload *load = argument;

	if (!forbid_system_calls())
		return NULL;
	syscall(SYS_getppid);
	load->watched = system_calls == 1;
	system_calls = 0;
	for (uint32_t round = 0; round < ROUNDS; round++)
		run_round(load, round);
	syscall(SYS_exit, 0);
	return NULL;
}

static struct workload make_workload(bool lock_free, bool shared)
{
	struct end_attr attr = { .inline_bytes = 64 };
	struct workload load = {};

	ledger_plain_doorbells = true;
	set_variable("MANA_CQ_SPARE", "100");
	reopen_device();
	ledger_plain_doorbells = false;
	load.forged = make_forged_cq(16, lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0);
	attr.send_cq = attr.recv_cq = load.forged->cq;
	attr.pd = lock_free ? make_thread_domain() : NULL;
	attr.srq = shared ? make_srq(4, 1) : NULL;
	load.end = make_unequal_pair(&attr, NULL);
	/* An SRQ's first WR sizes the private buffers, which are made then. */
	post_recv(load.end, 0, 0, 100);
	return load;
}

static void expect_no_cost(bool lock_free, bool shared)
{
	struct sigaction action = { .sa_sigaction = note_system_call, .sa_flags = SA_SIGINFO }, old;
	struct workload load = make_workload(lock_free, shared);
	unsigned long requests = ledger_requests();
	pthread_t thread;

	system_calls = 0;
	sigaction(SIGSYS, &action, &old);
	assert_ok(pthread_create(&thread, NULL, run_workload, &load));
	pthread_join(thread, NULL);
	sigaction(SIGSYS, &old, NULL);
	assert_true(load.watched);
	if (system_calls)
		stop("%d system calls; the last was number %d", system_calls, last_system_call);
	assert_int_equal(ledger_requests(), requests);
	assert_int_equal(load.completions, 6 * ROUNDS);
}

TEST(posting_and_polling_stay_in_user_space, MODEL)
{
	expect_no_cost(false, false);
}

TEST(so_they_do_without_locks, MODEL)
{
	expect_no_cost(true, false);
}

TEST(so_they_do_through_an_srq, MODEL)
{
	expect_no_cost(false, true);
}

#ifdef __x86_64__
#define TRAP_FLAG 0x100
#define LOCK_PREFIX 0xf0

static volatile sig_atomic_t stepping, atomic_instructions;

/* Starts or stops single-stepping, and looks at the instruction to come. */
static void note_instruction(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const uint8_t *code = (const uint8_t *)registers[REG_RIP];

	registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (stepping ? TRAP_FLAG : 0);
	/* Passes over the operand-size and REX prefixes. */
	while (*code == 0x66 || (*code & 0xf0) == 0x40)
		code++;
	/* An exchange with memory is atomic without the prefix. */
	atomic_instructions += *code == LOCK_PREFIX || ((*code & 0xfe) == 0x86 && code[1] < 0xc0);
}

static int count_atomic_instructions(bool lock_free)
{
	struct sigaction action = { .sa_sigaction = note_instruction, .sa_flags = SA_SIGINFO }, old;
	struct workload load = make_workload(lock_free, false);

	/* The first round also binds symbols and arms the CQ. */
	run_round(&load, 0);
	sigaction(SIGTRAP, &action, &old);
	atomic_instructions = 0;
	stepping = true;
	raise(SIGTRAP);
	run_round(&load, 1);
	stepping = false;
	sigaction(SIGTRAP, &old, NULL);
	assert_int_equal(load.completions, 12);
	return atomic_instructions;
}

/* A round has six posts of sends and one ACK CQE. Each is one side of the arm's handshake. */
TEST(a_thread_domain_has_no_atomic_instructions_but_the_handshake, MODEL)
{
	assert_true(count_atomic_instructions(false) > 6 + 1);
	assert_int_equal(count_atomic_instructions(true), 6 + 1);
}
#endif
