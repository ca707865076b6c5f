// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The files that a run leaves: the totals of --stats, and the start of --pcap. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "launcher.h"
#include "sim/host/adapter/counters.h"
#include "util/json.h"

void report_start_capture(struct host_config *config, const char *path)
{
	static const struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t reserved[2], longest_bytes, link_type;
	} header = { 0xa1b23c4d /* Times are in nanoseconds. */,
		     2,
		     4,
		     { 0 },
		     65535,
		     1 /* Ethernet. */ };
	FILE *file = fopen(path, "we");

	if (!file || fwrite(&header, sizeof(header), 1, file) != 1 || fclose(file) ||
	    !realpath(path, config->pcap))
		fail("--pcap: %s: %s", path, strerror(errno));
}

FILE *report_open_stats(const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		fail("--stats: %s: %s", path, strerror(errno));
	return file;
}

static bool add_process(struct counters *total, const char *path)
{
	FILE *file = fopen(path, "re");
	struct counters one;
	bool whole = file && fread(&one, sizeof(one), 1, file) == 1;

	if (file)
		fclose(file);
	if (whole) {
		nic_stats_add(&total->nic, &total->nic, &one.nic);
#define ADD(name) total->name += one.name;
		HOST_COUNTER_LIST(ADD)
	}
	return whole;
}

/* Returns how many processes opened a device. */
static unsigned int add_processes(struct counters *total, const char *run)
{
	DIR *folder = opendir(run);
	unsigned int processes = 0;

	if (!folder)
		return 0;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (!strncmp(entry->d_name, COUNTERS_FILE_PREFIX, strlen(COUNTERS_FILE_PREFIX)))
			processes += add_process(total, text("%s/%s", run, entry->d_name));
	closedir(folder);
	return processes;
}

bool report_write_stats(FILE *file, const char *run)
{
	struct counters total = { 0 };
	unsigned int processes = add_processes(&total, run);
	struct json json = { .file = file };

	json_begin_object(&json, NULL);
	for (enum nic_stat stat = 0; stat < NIC_STAT_COUNT; stat++)
		json_number(&json, nic_stat_name(stat), total.nic.count[stat]);
#define WRITE(name) json_number(&json, #name, total.name);
	HOST_COUNTER_LIST(WRITE)
	json_number(&json, "processes", processes);
	json_begin_object(&json, "errors_by_name");
	for (enum nic_driver_error error = 0; error < NIC_ERR_COUNT; error++)
		if (total.nic.driver_errors[error])
			json_number(&json, nic_driver_error_name(error),
				    total.nic.driver_errors[error]);
	json_end_object(&json);
	json_end_object(&json);
	return !fclose(file);
}
