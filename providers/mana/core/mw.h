// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows. */
#ifndef MANA_CORE_MW_H
#define MANA_CORE_MW_H

#include "core/pd.h"

struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int mana_dealloc_mw(struct ibv_mw *mw);

#endif
