// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection, parent and thread domains. */
#ifndef MANA_PD_H
#define MANA_PD_H

#include "core/context.h"

struct mana_td {
	struct ibv_td ibv;
	atomic_uint users;
};

/* A protection domain, or a parent domain, which the kernel knows only as its base. */
struct mana_pd {
	struct ibv_pd ibv;
	struct mana_pd *base; /* The protection domain; in one of those, itself. */
	uint32_t number;
	atomic_uint users;
	struct mana_mr_list abandoned;	/* Under the context's MR lock. */
	LIST_HEAD(, mana_block) blocks; /* See pool.h. */
	/* Fields that comp_mask left out are zero. */
	struct ibv_parent_domain_init_attr parent;
};

static inline struct mana_pd *to_pd(struct ibv_pd *ibv)
{
	return container_of(ibv, struct mana_pd, ibv);
}

static inline void mana_pd_hold(struct mana_pd *pd)
{
	pd->users++;
}

static inline void mana_pd_release(struct mana_pd *pd)
{
	pd->users--;
}

/* Whether the application has promised that one thread at a time uses each queue made in @pd. */
static inline bool mana_pd_is_single_threaded(const struct mana_pd *pd)
{
	return pd && pd->parent.td;
}

#endif
