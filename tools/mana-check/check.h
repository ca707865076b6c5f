// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* mana-check's devices, checks and results. */
#ifndef MANA_CHECK_CHECK_H
#define MANA_CHECK_CHECK_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "providers/mana/manadv.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

enum verdict {
	FAIL,
	PASS,
	SKIP,
	VERDICTS
};

struct outcome {
	enum verdict verdict;
	char detail[200];
};

struct device {
	char name[IBV_SYSFS_NAME_MAX];
	bool is_mana;
	char provider[PATH_MAX];
	bool ours; /* The provider is libmana's, and has filled in dv. */
	struct manadv_context dv;
	bool rdma; /* Otherwise it is for raw packets only. */
	bool active;
	int gid_index;
	char address[64];
	enum ibv_mtu mtu;
};

struct loop;

enum check_flags {
	OURS_ONLY = 1 << 0,
	LEGACY_ONLY = 1 << 1,
	BASIC = 1 << 2, /* No later check can pass if this one fails. */
	SMALL_CQS = 1 << 3,
};

struct check {
	const char *name;
	void (*run)(struct loop *loop);
	unsigned int flags;
	const char *claim;
	const char *advice;
};

/* Each ends with a null name. */
extern const struct check verb_checks[], hardware_checks[];

/* child.c */

/*
 * Runs work in a process of its own, so that a hang or a crash is only a failure. Afterwards the
 * data holds what the work wrote there.
 */
struct outcome run_child(void (*work)(void *data), void *data, size_t size, double timeout_s);

/* For the child. */
bool out_of_time(void);
__attribute__((noreturn, format(printf, 2, 3))) void conclude(enum verdict verdict,
							      const char *format, ...);

#define fail(...) conclude(FAIL, __VA_ARGS__)
#define skip(...) conclude(SKIP, __VA_ARGS__)

/* device.c */

struct ibv_context *device_open(const char *name);

/* For run_child(): fills in a struct device that has its name, and a GID index or -1. */
void device_describe(void *device);

/* Why libibverbs may be listing no MANA device. */
const char *device_absence(void);

/* loop.c */

struct job {
	const struct device *device;
	const struct check *check;
	bool extended;
};

/* For run_child(). */
void job_run(void *job);

/* report.c */

struct report {
	bool json;
	unsigned int devices;
	unsigned int checks; /* Of the present device. */
	unsigned int totals[VERDICTS];
};

void report_begin(struct report *report);
void report_device(struct report *report, const struct device *device);
void report_check(struct report *report, const char *name, const char *format,
		  const struct outcome *outcome, const char *advice);
void report_end(struct report *report, const char *problem);

#endif
