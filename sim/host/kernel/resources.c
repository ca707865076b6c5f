// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* This process's table of resources, and the reading of everyone's. */
#include "resources.h"

#include <string.h>
#include <sys/file.h>

#include "sim/host/os/config.h"
#include "sim/host/os/libc.h"
#include "sim/host/os/lock.h"
#include "sim/host/os/memory.h"
#include "sim/host/wire/hosts.h"

#define FILE_PREFIX "resources-"
/* More than firmware allows of all kinds together. The file is sparse. */
#define MAX_RESOURCES (1 << 18)
#define TABLE_BYTES (MAX_RESOURCES * sizeof(struct resource))

static struct host_mutex lock = HOST_MUTEX_INITIALIZER;

/* An entry's number is its index plus one, so those that were never used have the number 0. */
static struct {
	struct resource *entries;
	uint32_t ever_used;
	uint32_t first_free; /* A number, or 0. */
	pid_t pid;
} table;

/* The mapping keeps the file open, and so keeps it locked for as long as this process lives. */
static bool make_table(void)
{
	char path[PATH_MAX + sizeof(FILE_PREFIX "XXXXXX")];
	int fd;

	snprintf(path, sizeof(path), "%s/" FILE_PREFIX "XXXXXX", host_config()->run);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return false;
	if (!flock(fd, LOCK_EX) && !ftruncate(fd, TABLE_BYTES))
		table.entries = memory_share(NULL, TABLE_BYTES, fd, 0);
	libc()->close(fd);
	table.pid = getpid();
	return table.entries;
}

/* Returns a number, or 0. */
static uint32_t take_entry(void)
{
	uint32_t number = table.first_free;

	if (number) {
		table.first_free = table.entries[number - 1].next_free;
		return number;
	}
	if (table.ever_used == MAX_RESOURCES || (!table.entries && !make_table()))
		return 0;
	/* A full disk must fail here, and not as SIGBUS. */
	if (!memory_probe((uintptr_t)&table.entries[table.ever_used], sizeof(struct resource),
			  true))
		return 0;
	return ++table.ever_used;
}

struct resource *resource_add(enum resource_kind kind, unsigned int device)
{
	struct resource *resource = NULL;
	uint32_t number;

	host_mutex_lock(&lock);
	number = take_entry();
	if (number) {
		resource = memset(&table.entries[number - 1], 0, sizeof(*resource));
		resource->number = number;
		resource->pid = table.pid;
		resource->device = device;
		resource->kind = kind;
	}
	host_mutex_unlock(&lock);
	return resource;
}

void resource_remove(struct resource *resource)
{
	host_mutex_lock(&lock);
	resource->kind = RESOURCE_HIDDEN;
	resource->next_free = table.first_free;
	table.first_free = resource->number;
	host_mutex_unlock(&lock);
}

void resources_after_fork(void)
{
	host_mutex_reset(&lock);
	memset(&table, 0, sizeof(table));
}

struct reader {
	resource_visitor *visit;
	void *context;
};

static void read_table(int fd, void *context)
{
	const struct reader *reader = context;
	struct resource batch[64];

	/* Only a dead process's table can be locked. */
	if (!flock(fd, LOCK_SH | LOCK_NB))
		return;
	while (libc()->read(fd, batch, sizeof(batch)) == sizeof(batch)) {
		for (size_t i = 0; i < sizeof(batch) / sizeof(batch[0]); i++) {
			if (!batch[i].number)
				return;
			if (batch[i].kind != RESOURCE_HIDDEN && batch[i].kind < RESOURCE_KINDS)
				reader->visit(&batch[i], reader->context);
		}
	}
}

void resources_visit(resource_visitor *visit, void *context)
{
	struct reader reader = { visit, context };

	hosts_visit_own_files(FILE_PREFIX, read_table, &reader);
}
