// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adds up the port's counters, and writes them to sysfs. */
#include "port_counters.h"

#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "sim/host/adapter/counters.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/lock.h"
#include "sim/host/wire/hosts.h"

/* In the run's folder. It holds what sysfs shows, and its lock orders the writers. */
#define SHOWN_FILE "port-counters"
#define DRAFT_FILE "port-counter"

static void add_process(int fd, void *sum)
{
	struct counters process;

	if (libc()->read(fd, &process, sizeof(process)) == sizeof(process))
		nic_stats_add(sum, sum, &process.nic);
}

void port_counters_read(uint64_t values[NIC_PORT_COUNTERS])
{
	struct nic_stats sum = { 0 };

	hosts_visit_own_files(COUNTERS_FILE_PREFIX, add_process, &sum);
	nic_port_counters(&sum, values);
}

/* A reader finds the old file or the new one, whole. */
static bool show(int run, unsigned int port, enum nic_port_counter counter, uint64_t value)
{
	int fd = libc()->openat(run, DRAFT_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
				S_IRUSR | S_IWUSR);
	char line[32], path[128];
	int length = snprintf(line, sizeof(line), "%" PRIu64 "\n", value);
	bool written;

	if (fd < 0)
		return false;
	written = libc()->write(fd, line, length) == length;
	libc()->close(fd);
	snprintf(path, sizeof(path), "sys/class/infiniband/%s/ports/%u/hw_counters/%s",
		 host_device_name(host_config(), HOST_DEVICE_RDMA), port,
		 nic_port_counter_name(counter));
	return written && !renameat(run, DRAFT_FILE, run, path);
}

static void show_changes(int run, int shown_fd)
{
	uint64_t shown[NIC_PORT_COUNTERS] = { 0 }, values[NIC_PORT_COUNTERS];

	libc()->pread(shown_fd, shown, sizeof(shown), 0);
	port_counters_read(values);
	if (!memcmp(shown, values, sizeof(shown)))
		return;
	for (int i = 0; i < NIC_PORT_COUNTERS; i++)
		for (unsigned int port = 1; port <= host_config()->ports; port++)
			if (values[i] != shown[i] && !show(run, port, i, values[i]))
				return;
	libc()->pwrite(shown_fd, values, sizeof(values), 0);
}

static void refresh_in(int run)
{
	int shown =
		libc()->openat(run, SHOWN_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (shown < 0)
		return;
	if (!TEMP_FAILURE_RETRY(flock(shown, LOCK_EX)))
		show_changes(run, shown);
	/* Closing alone would not do, if another thread has forked meanwhile. */
	flock(shown, LOCK_UN);
	libc()->close(shown);
}

void port_counters_refresh(void)
{
	struct cancellation old;
	int run;

	if (!host_config() || !device_has_counters(host_config(), HOST_DEVICE_RDMA))
		return;
	old = cancellation_disable();
	run = libc()->open(host_config()->run, O_PATH | O_CLOEXEC);
	if (run >= 0) {
		refresh_in(run);
		libc()->close(run);
	}
	cancellation_restore(old);
}
