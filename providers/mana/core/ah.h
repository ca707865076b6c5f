// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. */
#ifndef MANA_CORE_AH_H
#define MANA_CORE_AH_H

#include "core/pd.h"

struct mana_ah {
	struct ibv_ah ibv;
	union ibv_gid sgid;
	union ibv_gid dgid;
	uint8_t port;
	uint8_t hop_limit;
	uint8_t traffic_class;
};

static inline struct mana_ah *to_ah(struct ibv_ah *ibv)
{
	return container_of(ibv, struct mana_ah, ibv);
}

const char *mana_address_problem(struct mana_context *ctx, const struct ibv_ah_attr *attr);
struct ibv_ah *mana_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int mana_destroy_ah(struct ibv_ah *ah);

#endif
