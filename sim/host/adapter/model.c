// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Gives the adapter its life cycle, and joins its callbacks to the rest of the stand-in. */
#include "model.h"

#include <string.h>

#include "doorbell.h"
#include "worker.h"
#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/log.h"
#include "sim/host/os/memory.h"
#include "sim/host/wire/capture.h"
#include "sim/host/wire/partition.h"
#include "sim/host/wire/wire.h"

#define MAX_ERRORS_PRINTED 100

static const struct kernel_ops *kernel;
/* Covers users and running, and is taken before the model's lock. */
static struct host_mutex users_lock = HOST_MUTEX_INITIALIZER;

static struct {
	atomic_uint users;
	bool running;

	bool online;
	struct nic *nic;
	bool faults_chosen;
	struct nic_faults faults;
	uint64_t seed;

	unsigned int network_version, port_events;

	struct counters unshared_counters;
	struct counters *counters;
	struct nic_stats earlier_adapters;
	const char *last_driver_error;
	unsigned int errors_printed;
} model;

void model_set_kernel(const struct kernel_ops *ops)
{
	kernel = ops;
}

const struct kernel_ops *model_kernel(void)
{
	return kernel;
}

static void cq_event(void *context, struct nic_cq *cq)
{
	kernel->cq_event(context, cq);
}

static void qp_fatal(void *context, struct nic_qp *qp)
{
	kernel->qp_fatal(context, qp);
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
		.cq_event = cq_event,
		.qp_fatal = qp_fatal,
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

void model_catch_up(void)
{
	const struct host_network_file *network = host_network_file();
	unsigned int version, events;

	if (nic_removed(model_nic()))
		kernel->device_removed();
	/* A change is published before its events, so read them the other way round. */
	events = network->event_count;
	version = network->version;
	if (version != model.network_version && model.online) {
		model.network_version = version;
		node_own_file()->header.host = host_network();
	}
	if (events - model.port_events > HOST_EVENTS_KEPT)
		model.port_events = events - HOST_EVENTS_KEPT;
	while (model.port_events != events)
		kernel->port_event(network->events[model.port_events++ % HOST_EVENTS_KEPT]);
}

void model_restart(void)
{
	model.earlier_adapters = model_counters()->nic;
	power_up();
	kernel->adapter_replaced();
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

void model_clear_removal_fault(void)
{
	model.faults.remove_nth = 0;
	model.faults.remove_after_ns = 0;
}

struct counters *model_counters(void)
{
	struct counters *counters = model.counters ? model.counters : &model.unshared_counters;

	if (model.nic)
		nic_stats_add(&counters->nic, &model.earlier_adapters, nic_stats(model.nic));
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
	model.online = false;
	worker_set_online(false);
	capture_close();
	model_unlock();
	node_leave();
}

static int start(void)
{
	int error = partitions_open(host_config());

	if (error)
		return log_failure(error, host_config()->fabric);
	error = node_join();
	if (error)
		return error;
	model_lock();
	wire_reset();
	model_nic();
	error = share_counters();
	if (!error)
		error = capture_open();
	model.online = !error;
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
	int error = 0;

	host_mutex_lock(&users_lock);
	model.users++;
	if (!model.running)
		error = start();
	model.running = !error;
	model.users -= !!error;
	host_mutex_unlock(&users_lock);
	return error;
}

void model_put(void)
{
	/* The thread cannot be joined from under the lock, and does no harm by staying. */
	if (--model.users || model_lock_is_held_by_caller())
		return;
	host_mutex_lock(&users_lock);
	if (!model.users && model.running) {
		worker_stop();
		leave_fabric();
		model.running = false;
	}
	host_mutex_unlock(&users_lock);
}

/* Another thread may have been changing the parent's adapter, so the child never reads it. */
bool model_after_fork(void)
{
	bool was_locked = model_lock_reset();

	host_mutex_reset(&users_lock);
	if (!model.nic && !model.users && !was_locked)
		return false;
	memset(&model, 0, sizeof(model));
	capture_close();
	node_after_fork();
	worker_after_fork();
	doorbell_forget_contexts();
	return true;
}
