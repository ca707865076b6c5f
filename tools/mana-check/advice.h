// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The failures that stop a newcomer, which the checks by loopback and with a peer explain alike. */
#ifndef MANA_CHECK_ADVICE_H
#define MANA_CHECK_ADVICE_H

#include "tools/mana-check/report.h"

void report_unopened(struct report *report, const struct device *device);
void report_no_rdma(struct report *report);
/* For an errno that means the same in every check. */
const char *advise_on_error(int error, const char *otherwise);
/* For a failure to make or connect a first QP. */
const char *advise_on_connecting(const struct device *device, const struct outcome *outcome,
				 const char *otherwise);

#endif
