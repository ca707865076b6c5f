// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs of the objects that are no queues, and queries. */
#ifndef MANA_CORE_H
#define MANA_CORE_H

#include "core/context.h"

/* domains.c */
struct ibv_pd *mana_alloc_pd_flags(struct ibv_context *ibv, uint32_t mask);
struct ibv_pd *mana_alloc_pd(struct ibv_context *ibv);
struct ibv_pd *mana_alloc_parent_domain(struct ibv_context *ibv,
					struct ibv_parent_domain_init_attr *attr);
int mana_dealloc_pd(struct ibv_pd *ibv);
struct ibv_td *mana_alloc_td(struct ibv_context *ibv, struct ibv_td_init_attr *attr);
int mana_dealloc_td(struct ibv_td *ibv);

/* dm.c */
uint32_t mana_dm_handle(struct ibv_dm *ibv);
struct ibv_dm *mana_alloc_dm(struct ibv_context *ibv, struct ibv_alloc_dm_attr *attr);
int mana_free_dm(struct ibv_dm *ibv);

/* mw.c */
struct ibv_mw *mana_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int mana_dealloc_mw(struct ibv_mw *mw);

/* query.c */
int mana_query_kernel(struct mana_context *ctx);
int mana_query_port(struct ibv_context *ibv, uint8_t port, struct ibv_port_attr *attr);

#endif
