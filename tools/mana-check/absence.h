// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What sysfs says of MANA devices, for when libibverbs cannot. */
#ifndef MANA_CHECK_ABSENCE_H
#define MANA_CHECK_ABSENCE_H

#include <stdbool.h>

bool kernel_device_is_mana(const char *name);

/* Why libibverbs may be listing no MANA device, or none of that @name unless it is NULL. */
const char *explain_absence(const char *name);

#endif
