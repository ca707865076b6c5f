// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks the devices of this machine by loopback. */
#ifndef MANA_CHECK_LOCAL_H
#define MANA_CHECK_LOCAL_H

#include "tools/mana-check/report.h"

/* The checks in the order in which they run, and then NULL. */
const struct check *local_check(size_t place);

void local_check_all(struct report *report, const struct options *options,
		     const struct devices *devices);

#endif
