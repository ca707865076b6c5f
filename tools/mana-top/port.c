// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads ports from sysfs. Each page says where its own device is, which finds a modelled one from
 * outside its run of mana-sim.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/mana-top/top.h"

#define DEVICES "/sys/class/infiniband"
#define MICROSOFT "0x1414"
#define MAX_COUNTERS 128

static bool has_name(const struct counter *counter, const char *name)
{
	return !strcmp(counter->name, name);
}

struct counter port_counter(const struct port *port, const char *name)
{
	FOR_EACH(counter, port->counters)
		if (has_name(counter, name))
			return *counter;
	return (struct counter){ 0 };
}

/* Those that count what ends a connection. */
bool counter_is_error(const struct counter *counter)
{
	return strstr(counter->name, "_error") || strstr(counter->name, "_exceeded") ||
	       strstr(counter->name, "nak_inv") || has_name(counter, "responder_malformed_wqe");
}

const struct port *port_find(const struct snapshot *snapshot, const char *sysfs_path,
			     unsigned int number)
{
	FOR_EACH(port, snapshot->ports)
		if (port->number == number && !strcmp(port->sysfs_path, sysfs_path))
			return port;
	return NULL;
}

static void read_counter(struct port *port, int folder, const char *name)
{
	struct counter counter = { 0 };
	char text[32], *end;

	/* The lifespan is the kernel's setting for its cache. */
	if (strlen(name) >= sizeof(counter.name) || !strcmp(name, "lifespan") ||
	    !read_text(folder, name, text, sizeof(text)))
		return;
	counter.total = strtoull(text, &end, 10);
	memcpy(counter.name, name, strlen(name) + 1);
	make_printable(counter.name);
	if (end != text && !*end)
		*APPEND(port->counters) = counter;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct counter *)a)->name, ((const struct counter *)b)->name);
}

static void read_port(struct port *port, int folder)
{
	int counters = openat(folder, "hw_counters", O_RDONLY | O_DIRECTORY);
	DIR *list = counters < 0 ? NULL : must(fdopendir(counters));
	struct dirent *entry;
	char text[32];

	if (!read_text(folder, "state", text, sizeof(text)) ||
	    sscanf(text, "%*[0-9]: %15[A-Z_]", port->state) != 1)
		*port->state = '?';
	port->read_ms = status_now_ms();
	if (!list)
		return;
	for (int i = 0; i < MAX_COUNTERS && (entry = readdir(list)); i++)
		read_counter(port, counters, entry->d_name);
	closedir(list);
	SORT(port->counters, compare_names);
}

static void take_rates(struct port *port, const struct port *earlier)
{
	uint64_t elapsed_ms = port->read_ms - earlier->read_ms;

	port->has_rates = elapsed_ms && port->counters.count;
	if (!port->has_rates)
		return;
	FOR_EACH(counter, port->counters) {
		struct counter old = port_counter(earlier, counter->name);

		counter->rose_ms = old.rose_ms;
		/* A device that has been replugged starts again from 0. */
		if (!*old.name || counter->total <= old.total)
			continue;
		counter->per_second = ((counter->total - old.total) * 1000 - 1) / elapsed_ms + 1;
		counter->rose_ms = port->read_ms;
	}
}

static unsigned int count_devices_called(const struct snapshot *snapshot, const char *device)
{
	unsigned int count = 0;

	FOR_EACH(port, snapshot->ports)
		count += port->number == 1 && !strcmp(port->device, device);
	return count;
}

static void add_device(struct snapshot *snapshot, const char *device, const char *sysfs_path)
{
	unsigned int namesakes = count_devices_called(snapshot, device);
	char path[PATH_MAX + 16];

	if (*sysfs_path != '/' || port_find(snapshot, sysfs_path, 1))
		return;
	for (unsigned int number = 1; number <= UINT8_MAX; number++) {
		struct port *port;
		int folder;

		snprintf(path, sizeof(path), "%s/ports/%u", sysfs_path, number);
		folder = open(path, O_RDONLY | O_DIRECTORY);
		if (folder < 0)
			return;
		port = APPEND(snapshot->ports);
		port->sysfs_path = must(strdup(sysfs_path));
		port->number = number;
		snprintf(port->device, sizeof(port->device), "%.63s", device);
		snprintf(port->label, sizeof(port->label), namesakes ? "%.63s/%u#%u" : "%.63s/%u",
			 device, number, namesakes + 1);
		read_port(port, folder);
		close(folder);
	}
}

static void add_unused_device(struct snapshot *snapshot, const char *device)
{
	char path[PATH_MAX], real[PATH_MAX], vendor[16];

	snprintf(path, sizeof(path), DEVICES "/%s/device/vendor", device);
	if (count_devices_called(snapshot, device) ||
	    !read_text(AT_FDCWD, path, vendor, sizeof(vendor)) || strcmp(vendor, MICROSOFT))
		return;
	snprintf(path, sizeof(path), DEVICES "/%s", device);
	if (realpath(path, real))
		add_device(snapshot, device, real);
}

void ports_add(struct snapshot *snapshot, const struct snapshot *earlier)
{
	struct dirent **entries = NULL;
	int count = scandir(DEVICES, &entries, NULL, alphasort);

	FOR_EACH(process, snapshot->processes)
		FOR_EACH(page, process->pages)
			add_device(snapshot, page->header.device, page->header.sysfs_path);
	for (int i = 0; i < count; i++) {
		add_unused_device(snapshot, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);

	FOR_EACH(port, snapshot->ports) {
		const struct port *old = port_find(earlier, port->sysfs_path, port->number);

		if (old)
			take_rates(port, old);
	}
}
