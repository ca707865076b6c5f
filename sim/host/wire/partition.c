// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The fabric's table of partitions. Writers hold the fabric's lock, and readers take none. */
#include "partition.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "fabric.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/memory.h"

struct entry {
	atomic_bool in_use; /* Set once the rest is written. */
	char run[sizeof(FABRIC_RUN_PREFIX "XXXXXX")];
	uint64_t set_at_ns;
	struct nic_partition partition;
};

struct table {
	atomic_uint end; /* No entry from here on is in use. */
	struct entry entries[FABRIC_MAX_PARTITIONS];
};

static struct table *_Atomic shared;

static uint64_t now_ns(void)
{
	struct timespec now;

	libc()->clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

int partitions_open(const struct host_config *config)
{
	char path[PATH_MAX + sizeof(FABRIC_PARTITIONS)];
	struct table *table = NULL, *none = NULL;
	int fd, error;

	if (shared)
		return 0;
	snprintf(path, sizeof(path), "%s/" FABRIC_PARTITIONS, config->fabric);
	fd = libc()->open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd < 0)
		return errno;
	if (!ftruncate(fd, sizeof(*table)))
		table = memory_map(NULL, sizeof(*table), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	error = table ? 0 : errno;
	libc()->close(fd);
	if (table && !atomic_compare_exchange_strong(&shared, &none, table))
		memory_unmap(table, sizeof(*table));
	return error;
}

static bool is_free_for(const struct entry *entry, int fabric, const char *run)
{
	return !entry->in_use || !strcmp(entry->run, run) ||
	       !fabric_run_is_alive(fabric, entry->run);
}

static int replace(struct table *table, int fabric, const char *run,
		   const struct nic_faults *faults)
{
	bool is_free[FABRIC_MAX_PARTITIONS];
	unsigned int room = 0, added = 0, end = 0;

	for (unsigned int i = 0; i < FABRIC_MAX_PARTITIONS; i++) {
		is_free[i] = is_free_for(&table->entries[i], fabric, run);
		room += is_free[i];
	}
	if (room < faults->partition_count)
		return ENOSPC;

	for (unsigned int i = 0; i < FABRIC_MAX_PARTITIONS; i++) {
		struct entry *entry = &table->entries[i];

		if (is_free[i])
			entry->in_use = false;
		if (is_free[i] && added < faults->partition_count) {
			snprintf(entry->run, sizeof(entry->run), "%s", run);
			entry->set_at_ns = now_ns();
			entry->partition = faults->partitions[added++];
			entry->in_use = true;
		}
		if (entry->in_use)
			end = i + 1;
	}
	table->end = end;
	return 0;
}

int partitions_set(const struct host_config *config, const struct nic_faults *faults)
{
	int error = partitions_open(config), fabric;
	const char *why;

	if (error || (!faults->partition_count && !shared->end))
		return error;
	fabric = fabric_lock(config->fabric, false, &why);
	if (fabric < 0)
		return errno;
	error = replace(shared, fabric, strrchr(config->run, '/') + 1, faults);
	fabric_unlock(fabric);
	return error;
}

static bool leads_from(const struct nic_partition *partition, const void *a, const void *b)
{
	return !memcmp(partition->ip[0], a, sizeof(partition->ip[0])) &&
	       !memcmp(partition->ip[1], b, sizeof(partition->ip[1]));
}

static bool is_due(const struct entry *entry)
{
	uint64_t age_ns = now_ns() - entry->set_at_ns;

	return age_ns >= entry->partition.start_ns && age_ns < entry->partition.end_ns;
}

static bool owner_is_alive(const struct host_config *config, const struct entry *entry)
{
	int fabric = libc()->open(config->fabric, O_PATH | O_CLOEXEC);
	bool alive;

	if (fabric < 0)
		return false;
	alive = fabric_run_is_alive(fabric, entry->run);
	libc()->close(fabric);
	return alive;
}

bool partitions_separate(const struct host_config *config, const void *a, const void *b)
{
	const struct table *table = shared;

	for (unsigned int i = 0; table && i < table->end && i < FABRIC_MAX_PARTITIONS; i++) {
		const struct entry *entry = &table->entries[i];

		if (entry->in_use &&
		    (leads_from(&entry->partition, a, b) || leads_from(&entry->partition, b, a)) &&
		    is_due(entry) && owner_is_alive(config, entry))
			return true;
	}
	return false;
}
