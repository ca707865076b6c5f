// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Reads a port's hw_counters in sysfs. */
#include "tools/mana-check/counters.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/mana-check/worker.h"

/* By default the kernel answers from a reading of up to 10 ms ago. */
#define STALE_US 20000

static bool read_counter(const char *folder, const char *name, struct counter *counter)
{
	char path[PATH_MAX], line[32], *end = line;
	FILE *file;

	snprintf(counter->name, sizeof(counter->name), "%.63s", name);
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (fgets(line, sizeof(line), file))
		counter->value = strtoull(line, &end, 10);
	fclose(file);
	return end != line;
}

static void read_all(void *data)
{
	struct counters *counters = data;
	struct dirent **entries = NULL;
	int count = scandir(counters->folder, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		if (counters->count < ARRAY_SIZE(counters->each))
			counters->count += read_counter(counters->folder, entries[i]->d_name,
							&counters->each[counters->count]);
		free(entries[i]);
	}
	free(entries);
}

void counters_read(struct counters *counters, const struct device *device, const struct port *port,
		   double timeout_s)
{
	*counters = (struct counters){ 0 };
	snprintf(counters->folder, sizeof(counters->folder), "%s/ports/%u/hw_counters",
		 device->sysfs, port->number);
	worker_run(read_all, counters, sizeof(*counters), timeout_s);
}

void counters_keep_risen(struct counters *counters, double timeout_s)
{
	const struct counters before = *counters;
	struct counters after = before;

	after.count = counters->count = 0;
	if (!before.count)
		return;
	usleep(STALE_US);
	worker_run(read_all, &after, sizeof(after), timeout_s);
	for (const struct counter *old = before.each; old < before.each + before.count; old++) {
		for (const struct counter *new = after.each; new < after.each + after.count;
		     new ++) {
			if (strcmp(old->name, new->name) || new->value <= old->value)
				continue;
			counters->each[counters->count] = *new;
			counters->each[counters->count++].value -= old->value;
		}
	}
}
