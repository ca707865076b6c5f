// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The plug-in's entry. */
#ifndef MANA_DEVICE_H
#define MANA_DEVICE_H

#include <infiniband/verbs.h>
#include <stdbool.h>

bool mana_is_our_context(struct ibv_context *ibv);

#endif
