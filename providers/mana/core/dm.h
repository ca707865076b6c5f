// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device memory. */
#ifndef MANA_CORE_DM_H
#define MANA_CORE_DM_H

#include "core/context.h"

uint32_t mana_dm_handle(struct ibv_dm *ibv);
struct ibv_dm *mana_alloc_dm(struct ibv_context *ibv, struct ibv_alloc_dm_attr *attr);
int mana_free_dm(struct ibv_dm *ibv);

#endif
