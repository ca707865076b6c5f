// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the model does when a process starts, forks and exits. */
#include "start.h"

#include "next.h"
#include "sim/host/adapter/model.h"
#include "sim/host/kernel/cm/device.h"
#include "sim/host/kernel/presence.h"
#include "sim/host/kernel/resources.h"
#include "sim/host/kernel/uverbs/uverbs.h"
#include "sim/host/os/config.h"
#include "sim/host/os/file.h"
#include "sim/host/os/lock.h"
#include "sim/host/os/memory.h"
#include "sim/host/os/thread.h"

static void start_afresh_in_child(void)
{
	memory_after_fork();
	host_threads_after_fork();
	host_files_after_fork();
	resources_after_fork();
	devices_after_fork();
	if (model_after_fork())
		uverbs_after_fork();
}

/* As in Linux, rdma_cm hears of it first. */
static void remove_devices(void)
{
	if (!devices_note_removal())
		return;
	cm_wake();
	uverbs_remove_device();
}

static void start(void)
{
	static const struct kernel_ops kernel = {
		.cq_event = uverbs_cq_event,
		.qp_fatal = uverbs_qp_fatal,
		.device_removed = remove_devices,
		.port_event = uverbs_port_event,
		.adapter_replaced = uverbs_restart_ids,
		.find_queue = uverbs_find_queue,
	};

	model_set_kernel(&kernel);
	pthread_atfork(NULL, NULL, start_afresh_in_child);
}

void preload_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

__attribute__((constructor)) static void start_process(void)
{
	/* Do these before the program can start a thread, or clear its environment. */
	next();
	libc();
	host_config();

	preload_start();
	host_threads_watch_main();
}

/*
 * The program may exit as soon as it sees a completion. Taking the lock waits for the thread that
 * wrote it, which still has to update the counters and wake the peer.
 */
__attribute__((destructor)) static void wait_for_adapter(void)
{
	model_lock();
	model_unlock();
}
