// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives the adapter its life cycle, and joins its callbacks to the rest of the stand-in. */
#include "model.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#include "doorbell.h"
#include "worker.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"
#include "sim/host/os/memory.h"
#include "sim/host/wire/capture.h"
#include "sim/host/wire/wire.h"

#define MAX_ERRORS_PRINTED 100

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
/* Covers users and running, and is taken before the lock. */
static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	atomic_uint waiters;
	unsigned int depth;
	int cancel_state;
	atomic_uint *to_wake;

	atomic_uint users;
	bool running;

	struct nic *nic;
	bool faults_chosen;
	struct nic_faults faults;
	uint64_t seed;

	struct counters unshared_counters;
	struct counters *counters;
	struct nic_stats earlier_adapters;
	const char *last_driver_error;
	unsigned int errors_printed;
} model;

/* Some of what runs under the lock is a cancellation point. */
static void locked(void)
{
	if (!model.depth++)
		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &model.cancel_state);
}

bool model_try_lock(void)
{
	if (pthread_mutex_trylock(&lock))
		return false;
	locked();
	return true;
}

void model_lock(void)
{
	if (model_try_lock())
		return;
	model.waiters++;
	pthread_mutex_lock(&lock);
	model.waiters--;
	locked();
}

static void wake(atomic_uint *futex)
{
	if (futex)
		syscall(SYS_futex, futex, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void model_wake_after_unlock(atomic_uint *futex)
{
	wake(model.to_wake);
	model.to_wake = futex;
}

void model_wake_now(void)
{
	model_wake_after_unlock(NULL);
}

void model_unlock(void)
{
	atomic_uint *to_wake = model.to_wake;
	int cancel_state = model.cancel_state;
	bool outermost = !--model.depth;

	model.to_wake = NULL;
	pthread_mutex_unlock(&lock);
	wake(to_wake);
	if (outermost)
		pthread_setcancelstate(cancel_state, NULL);
}

bool model_is_wanted(void)
{
	return model.waiters;
}

static uint64_t now(void *context)
{
	return worker_now_ns();
}

static void driver_error(void *context, enum nic_driver_error error, uint32_t id,
			 const char *detail)
{
	model.last_driver_error = nic_driver_error_name(error);
	if (model.errors_printed == MAX_ERRORS_PRINTED)
		return;
	log_line("driver error %s: %s (queue %#x, process %d)", model.last_driver_error, detail, id,
		 getpid());
	if (++model.errors_printed == MAX_ERRORS_PRINTED)
		log_line("further driver errors of process %d are only counted", getpid());
}

const char *model_last_driver_error(void)
{
	return model.last_driver_error;
}

static int parse_faults(const char *spec, uint64_t seed)
{
	struct nic_faults faults = { 0 };
	char mistake[256];

	if (!nic_faults_parse(&faults, host_profile_faults(host_config()), mistake,
			      sizeof(mistake)) ||
	    !nic_faults_parse(&faults, spec, mistake, sizeof(mistake))) {
		log_line("faults: %s", mistake);
		return EINVAL;
	}
	model.faults = faults;
	model.seed = seed;
	model.faults_chosen = true;
	return 0;
}

static void power_up(void)
{
	static const struct nic_ops ops = {
		.now = now,
		.tx_reserve = wire_reserve,
		.tx_commit = wire_commit,
		.peer_busy = wire_peer_is_busy,
		.cq_event = uverbs_cq_event,
		.qp_fatal = uverbs_qp_fatal,
		.driver_error = driver_error,
		.eth_transmit = wire_send_frame,
	};
	const struct host_config *config = host_config();
	struct nic_config setup = { .ops = &ops, .features = NIC_FEATURES_ALL };

	if (!config) {
		log_line("this program must run under mana-sim");
		abort();
	}
	/* Fresh pages, of which the adapter touches few. */
	model.nic = memory_map(model.nic, sizeof(*model.nic), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | (model.nic ? MAP_FIXED : 0), -1, 0);
	if (!model.nic) {
		log_failure(errno, "cannot make the adapter");
		abort();
	}
	if (!model.faults_chosen)
		parse_faults(config->faults, config->seed);
	setup.seed = model.seed;
	nic_init(model.nic, &setup);
	nic_enable_error_cqes(model.nic, config->kernel != HOST_KERNEL_6_12);
	nic_set_faults(model.nic, &model.faults);
}

struct nic *model_nic(void)
{
	if (!model.nic)
		power_up();
	return model.nic;
}

void model_restart(void)
{
	model.earlier_adapters = model_counters()->nic;
	power_up();
	uverbs_restart_ids();
	doorbell_forget_contexts();
}

int model_set_faults(const char *spec, uint64_t seed)
{
	int error = parse_faults(spec, seed);

	if (!error) {
		nic_seed(model_nic(), seed);
		nic_set_faults(model_nic(), &model.faults);
	}
	return error;
}

void model_spare_device(void)
{
	model.faults.remove_nth = 0;
	model.faults.remove_after_ns = 0;
}

struct counters *model_counters(void)
{
	struct counters *counters = model.counters ? model.counters : &model.unshared_counters;

	if (model.nic)
		counters_add_nic(&counters->nic, &model.earlier_adapters, nic_stats(model.nic));
	return counters;
}

static int share_counters(void)
{
	char path[PATH_MAX + sizeof(COUNTERS_FILE_PREFIX "XXXXXX")];
	const size_t bytes = sizeof(*model.counters);
	int fd, error = 0;

	if (model.counters)
		return 0;
	snprintf(path, sizeof(path), "%s/" COUNTERS_FILE_PREFIX "XXXXXX", host_config()->run);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return log_failure(errno, host_config()->run);
	if (libc()->write(fd, &model.unshared_counters, bytes) == (ssize_t)bytes)
		model.counters = memory_share(NULL, bytes, fd, 0);
	if (!model.counters)
		error = log_failure(errno, path);
	libc()->close(fd);
	return error;
}

static void leave_fabric(void)
{
	model_lock();
	worker_set_online(false);
	capture_close();
	model_unlock();
	node_leave();
}

static int start(void)
{
	int error = node_join();

	if (error)
		return error;
	model_lock();
	wire_reset();
	model_nic();
	error = share_counters();
	if (!error)
		error = capture_open();
	worker_set_online(!error);
	model_unlock();
	if (!error)
		error = worker_start();
	if (error)
		leave_fabric();
	return error;
}

int model_get(void)
{
	int error = 0, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&users_lock);
	model.users++;
	if (!model.running)
		error = start();
	model.running = !error;
	model.users -= !!error;
	pthread_mutex_unlock(&users_lock);
	pthread_setcancelstate(cancel_state, NULL);
	return error;
}

static bool caller_holds_lock(void)
{
	bool holds;

	model_lock();
	holds = model.depth > 1;
	model_unlock();
	return holds;
}

void model_put(void)
{
	int cancel_state;

	/* The thread cannot be joined from under the lock, and does no harm by staying. */
	if (--model.users || caller_holds_lock())
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&users_lock);
	if (!model.users && model.running) {
		worker_stop();
		leave_fabric();
		model.running = false;
	}
	pthread_mutex_unlock(&users_lock);
	pthread_setcancelstate(cancel_state, NULL);
}

/* The child has no adapter. What the parent's was made of is abandoned, unread. */
static void after_fork(void)
{
	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	pthread_mutex_init(&users_lock, NULL);
	if (!model.nic && !model.depth && !model.users)
		return;
	memset(&model, 0, sizeof(model));
	capture_close();
	node_after_fork();
	worker_after_fork();
	doorbell_forget_contexts();
	uverbs_after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork);
}

/*
 * The program may exit as soon as it sees a completion. This lets the thread that wrote it finish
 * its round, in which it updates the counters and wakes the peer.
 */
__attribute__((destructor)) static void finish_round(void)
{
	model_lock();
	model_unlock();
}
