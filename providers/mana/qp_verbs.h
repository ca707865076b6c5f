// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's control verbs. */
#ifndef MANA_QP_VERBS_H
#define MANA_QP_VERBS_H

#include <infiniband/verbs.h>

struct ibv_qp *mana_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *mana_create_qp_ex(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr);
int mana_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask);
int mana_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);
int mana_destroy_qp(struct ibv_qp *ibv);

#endif
