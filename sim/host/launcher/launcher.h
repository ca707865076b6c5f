// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parts of mana-sim. Any of them may end it with a message. */
#ifndef SIM_HOST_LAUNCHER_H
#define SIM_HOST_LAUNCHER_H

#include <stdio.h>

#include "sim/host/os/config.h"

/* As env(1) and timeout(1) have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct options {
	struct host_config config;
	bool kernel_named;
	bool system_provider;
	const char *fabric;
	const char *netdevs[HOST_MAX_PORTS];
	const char *stats;
	const char *pcap;
	char **command;
};

__attribute__((noreturn, format(printf, 1, 2))) void fail(const char *format, ...);

/* A string that lasts until exit, or until a release to an earlier mark. */
__attribute__((format(printf, 1, 2))) char *text(const char *format, ...);
const void *texts_mark(void);
void texts_release(const void *mark);

/* Makes the folders that lead to @path. */
void make_parents(const char *path);

void options_parse(struct options *options, int argc, char **argv);

/* Gives each port its interface, and completes the configuration from port 1's. */
const struct host_network *netdevs_adopt(struct options *options);
/* When the descriptor, which may be -1, is readable, the second function publishes the changes. */
int netdevs_descriptor(void);
void netdevs_follow(void);

void ports_create(const struct host_config *config, const struct host_network *network);
void ports_publish(const struct host_config *config, const struct host_network *network);

void sysfs_lay_out(const struct host_config *config, const struct host_network *network);
void sysfs_update_ports(const struct host_config *config, const struct host_network *network);

/* Sets the variables that put a program on the model. */
void environment_set(const struct options *options);

/* Starts the file of --pcap, and puts its absolute path in @config. */
void report_start_capture(struct host_config *config, const char *path);
FILE *report_open_stats(const char *path);
/* Adds up the counters of the run's processes, and closes @file. Returns false if that failed. */
bool report_write_stats(FILE *file, const char *run);

#endif
