// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the adapter. The caller's thread does so at a doorbell or an empty poll, which costs no
 * wake-up. A thread of our own serves timers, and peers while the program is not looking. It
 * does not spin beside a program that does: on two cores there is no room for that.
 */
#include "worker.h"

#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include "model.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"
#include "sim/host/os/thread.h"
#include "sim/host/wire/wire.h"

#define NS_PER_S 1000000000ULL
#define NS_PER_MS 1000000ULL

#define PACKETS_PER_ROUND 32
#define ROUNDS_PER_CALL 8
/* After this many calls with no CQ armed, the program counts as polling for one light sleep. */
#define POLLS_TO_COUNT_AS_POLLING 16
/* Longer than a kernel tick, so that setting it seldom reprograms the hardware timer. */
#define LIGHT_SLEEP_NS (5 * NS_PER_MS)
#define MOVE_PERIOD_NS (20 * NS_PER_MS)
#define SPIN_NS 20000
#define BLOCKED_SLEEP_NS NS_PER_MS
/* Pollers outnumber cores under MPI, and the one with work to do may be waiting for ours. */
#define IDLE_POLLS_PER_YIELD 512
/* A peer can die between filling a ring and waking us. */
#define LONGEST_SLEEP_NS (250 * NS_PER_MS)
#define MANUAL_CLOCK_START_NS NS_PER_S

/* The atomic members are read without the model's lock. */
static struct {
	_Atomic enum mana_sim_pace pace;
	atomic_bool unfinished;
	atomic_uint polls;

	bool online;
	bool program_rang;
	bool stopping;
	uint64_t manual_now_ns;
	uint64_t polling_until_ns;
	uint64_t next_move_ns;
	int polling_cpu;
	uint64_t sleep_ends_ns;
} worker;

static uint64_t real_now_ns(void)
{
	struct timespec now;

	libc()->clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The adapter's clock runs on from where the last change of pace left it. */
static uint64_t real_to_adapter_ns;

uint64_t worker_now_ns(void)
{
	if (worker.pace == MANA_SIM_REAL_TIME)
		return real_now_ns() + real_to_adapter_ns;
	return worker.manual_now_ns;
}

bool worker_clock_is_manual(void)
{
	return worker.pace != MANA_SIM_REAL_TIME;
}

void worker_set_online(bool online)
{
	worker.online = online;
}

static void wake_thread(void)
{
	if (worker.online)
		wire_wake(&node_own_file()->header, NODE_LIGHT_SLEEP);
}

static void publish_results(void)
{
	model_catch_up();
	model_counters();
	wire_wake_peers();
}

/* Returns nic_run_flags. */
static unsigned int run_round(void)
{
	unsigned int flags;

	/* The peers can start on the last round's packets while we make more. */
	model_wake_now();
	flags = wire_receive(model_nic());
	flags |= nic_run(model_nic(), PACKETS_PER_ROUND);
	if (!(flags & (NIC_RUN_MORE | NIC_RUN_BLOCKED)))
		wire_note_all_sent();
	if (wire_has_input())
		flags |= NIC_RUN_MORE;
	atomic_store_explicit(&worker.unfinished, flags & (NIC_RUN_MORE | NIC_RUN_BLOCKED),
			      memory_order_relaxed);
	if (flags != NIC_RUN_BLOCKED)
		publish_results();
	return flags;
}

static void run_until_idle(void)
{
	unsigned int flags;

	do
		flags = run_round();
	while (flags & NIC_RUN_MORE || (flags & NIC_RUN_BLOCKED && flags & NIC_RUN_WORKED));
}

/* Does a bounded share, so that a verb returns in good time, and leaves the rest to the thread. */
static unsigned int run_here(void)
{
	unsigned int flags = NIC_RUN_MORE, any = 0;

	for (int round = 0; flags & NIC_RUN_MORE && round < ROUNDS_PER_CALL; round++)
		any |= flags = run_round();
	if (nic_deadline(model_nic()) < worker.sleep_ends_ns)
		wake_thread();
	else if (flags & (NIC_RUN_MORE | NIC_RUN_BLOCKED))
		wire_wake(&node_own_file()->header, NODE_DEEP_SLEEP);
	return any;
}

/* Returns whether it got anything done. */
static bool progress(bool here)
{
	struct nic *nic = model_nic();

	if (worker.online && worker.pace == MANA_SIM_MANUAL_CLOCK) {
		run_until_idle();
		return true;
	}
	if (worker.online && worker.pace == MANA_SIM_REAL_TIME) {
		if (here && host_config()->doorbell != HOST_DOORBELL_DEFER)
			return run_here() & NIC_RUN_WORKED;
		if (nic_has_work(nic) || nic_deadline(nic) < worker.sleep_ends_ns)
			wake_thread();
	}
	publish_results();
	return false;
}

void worker_progress(bool here)
{
	progress(here);
}

void worker_note_doorbell(bool arms_cq)
{
	unsigned int light_sleep = NODE_LIGHT_SLEEP;

	worker.program_rang = true;
	if (!arms_cq || !worker.online)
		return;
	/* The program is about to sleep, so peers must wake us for everything. */
	worker.polls = 0;
	worker.polling_until_ns = 0;
	atomic_compare_exchange_strong(&node_own_file()->header.sleep, &light_sleep,
				       NODE_DEEP_SLEEP);
}

/* An idle poll takes no lock: a thread preempted with it would hold up the model's. */
static bool lock_if_there_is_work(void)
{
	if (host_config()->doorbell == HOST_DOORBELL_DEFER || worker.pace == MANA_SIM_MANUAL_STEP)
		return false;
	/* Threads may overwrite each other's count, which only delays a light sleep. */
	atomic_store_explicit(&worker.polls, worker.polls + 1, memory_order_relaxed);
	return (worker.unfinished || wire_has_input()) && model_try_lock();
}

bool worker_poll(void)
{
	static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned int idle_polls;
	int saved_errno = errno;
	bool worked = false;

	if (lock_if_there_is_work()) {
		worker.polling_cpu = sched_getcpu();
		worked = progress(true);
		if (worked)
			idle_polls = 0;
		model_unlock();
	}
	if (++idle_polls % IDLE_POLLS_PER_YIELD == 0 && worker.pace == MANA_SIM_REAL_TIME)
		sched_yield();
	errno = saved_errno;
	return worked;
}

/*
 * With no core idle, the kernel wakes our thread on the core where it last ran. If the program is
 * polling there, each wake-up costs the sender an interrupt and preempts the very thread that waits
 * for our work. So move to another core, and then allow all again.
 */
static void leave_the_programs_core(void)
{
	uint64_t now_ns = worker_now_ns();
	cpu_set_t allowed, others;

	if (sched_getcpu() != worker.polling_cpu || now_ns < worker.next_move_ns)
		return;
	worker.next_move_ns = now_ns + MOVE_PERIOD_NS;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2)
		return;
	others = allowed;
	CPU_CLR(worker.polling_cpu, &others);
	model_unlock();
	if (!sched_setaffinity(0, sizeof(others), &others))
		sched_setaffinity(0, sizeof(allowed), &allowed);
	model_lock();
}

/* Sets when the sleep ends, and returns how deep it is. */
static enum node_sleep plan_sleep(void)
{
	uint64_t now_ns = worker_now_ns(), deadline_ns = nic_deadline(model_nic());
	bool polling;

	if (worker.polls >= POLLS_TO_COUNT_AS_POLLING) {
		worker.polls = 0;
		worker.polling_until_ns = now_ns + LIGHT_SLEEP_NS;
	}
	if (now_ns >= worker.polling_until_ns)
		worker.polling_until_ns = 0;
	polling = worker.polling_until_ns;
	if (polling)
		worker.sleep_ends_ns = worker.polling_until_ns;
	else
		worker.sleep_ends_ns =
			now_ns + (worker.unfinished ? BLOCKED_SLEEP_NS : LONGEST_SLEEP_NS);
	if (deadline_ns < worker.sleep_ends_ns)
		worker.sleep_ends_ns = deadline_ns;
	return polling ? NODE_LIGHT_SLEEP : NODE_DEEP_SLEEP;
}

/* Drops the lock meanwhile. With a manual pace, only a change of pace ends the sleep for good. */
static void sleep_until_needed(void)
{
	atomic_uint *futex = &node_own_file()->header.sleep;
	bool timed = worker.pace == MANA_SIM_REAL_TIME;
	enum node_sleep depth = timed ? plan_sleep() : NODE_DEEP_SLEEP;
	uint64_t end_ns = worker.sleep_ends_ns - real_to_adapter_ns;
	struct timespec end = { .tv_sec = end_ns / NS_PER_S, .tv_nsec = end_ns % NS_PER_S };

	/* The program may exit as soon as it has the lock, and must leave no peer asleep. */
	model_wake_now();
	/* Sequentially consistent, to pair with wire_wake(). */
	*futex = depth;
	if (!timed || !wire_has_input()) {
		model_unlock();
		libc()->syscall(SYS_futex, futex, FUTEX_WAIT_BITSET, depth, timed ? &end : NULL,
				NULL, FUTEX_BITSET_MATCH_ANY);
		model_lock();
	}
	*futex = NODE_AWAKE;
	worker.sleep_ends_ns = 0;
}

/*
 * The target of a stream of WRITEs or READs does nothing, so its core is ours. Waiting there a
 * moment saves the peer a wake-up for each message. Returns whether it waited.
 */
static bool spin_for_more(void)
{
	uint64_t end_ns = real_now_ns() + SPIN_NS;
	bool passive = !worker.program_rang && !worker.polls && !worker.polling_until_ns;

	worker.program_rang = false;
	if (!passive || worker.unfinished)
		return false;
	model_unlock();
	while (!wire_has_input() && real_now_ns() < end_ns)
		;
	model_lock();
	return true;
}

/* From Linux 6.12, asking for short time slices lets a waking thread preempt a spinning one. */
static void ask_to_run_promptly(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = { 0 };

	if (libc()->syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime_ns = NS_PER_MS / 10;
	libc()->syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* The lock is not fair, and a long transfer must not shut verbs out. */
static void yield_lock(void)
{
	if (!model_lock_is_wanted())
		return;
	model_unlock();
	for (int tries = 0; tries < 16 && model_lock_is_wanted(); tries++)
		sched_yield();
	model_lock();
}

static void serve(void)
{
	ask_to_run_promptly();
	model_lock();
	while (!worker.stopping) {
		unsigned int flags = worker.pace == MANA_SIM_REAL_TIME ? run_round() : 0;

		if (flags & NIC_RUN_MORE) {
			yield_lock();
		} else if (!(flags & NIC_RUN_WORKED) || !spin_for_more()) {
			sleep_until_needed();
			if (worker.polling_until_ns)
				leave_the_programs_core();
		}
	}
	model_unlock();
}

static void ask_to_stop(void)
{
	model_lock();
	worker.stopping = true;
	wake_thread();
	model_unlock();
}

static struct host_thread thread = { .name = "mana-sim", .run = serve, .ask_to_stop = ask_to_stop };

int worker_start(void)
{
	int error;

	worker.stopping = false;
	error = host_thread_start(&thread);
	return error ? log_failure(error, "cannot start the adapter's thread") : 0;
}

void worker_stop(void)
{
	host_thread_stop(&thread);
}

void worker_after_fork(void)
{
	memset(&worker, 0, sizeof(worker));
}

void worker_set_pace(enum mana_sim_pace pace, bool restart_clock)
{
	worker.manual_now_ns = restart_clock ? MANUAL_CLOCK_START_NS : worker_now_ns();
	real_to_adapter_ns = worker.manual_now_ns - real_now_ns();
	worker.polling_until_ns = 0;
	worker.pace = pace;
	wake_thread();
}

uint64_t worker_advance(uint64_t ns)
{
	uint64_t end_ns =
		ns < NIC_NEVER - worker.manual_now_ns ? worker.manual_now_ns + ns : NIC_NEVER - 1;
	uint64_t deadline_ns = NIC_NEVER;

	if (worker.pace == MANA_SIM_REAL_TIME) {
		log_line("mana_sim_advance() needs a manual pace");
		abort();
	}
	while (worker.online) {
		run_until_idle();
		deadline_ns = nic_deadline(model_nic());
		if (deadline_ns > end_ns)
			break;
		if (deadline_ns > worker.manual_now_ns)
			worker.manual_now_ns = deadline_ns;
	}
	worker.manual_now_ns = end_ns;
	return deadline_ns == NIC_NEVER ? UINT64_MAX : deadline_ns - end_ns;
}
