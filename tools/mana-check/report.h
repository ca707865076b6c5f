// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The report, which is printed as it is made. */
#ifndef MANA_CHECK_REPORT_H
#define MANA_CHECK_REPORT_H

#include <stdio.h>

#include "tools/mana-check/counters.h"
#include "util/json.h"

struct report {
	bool json;
	struct json writer;
	unsigned int devices;
	unsigned int checks; /* Of the present device. */
	unsigned int port;   /* The present one, or 0. */
	unsigned int totals[VERDICTS];
};

void report_begin(struct report *report);
/* The checks that follow each of these two belong to it. */
void report_device(struct report *report, const struct device *device);
void report_port(struct report *report, const struct port *port);
void report_check(struct report *report, const char *name, const char *format,
		  const struct outcome *outcome, const char *advice);
/* @risen is read only if the check failed. */
void report_traffic_check(struct report *report, const char *name, const char *format,
			  const struct outcome *outcome, const char *advice,
			  const struct counters *risen);
void report_end(struct report *report, const char *problem);

#endif
