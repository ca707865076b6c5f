// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs that create CQs. */
#ifndef MANA_CQ_VERBS_H
#define MANA_CQ_VERBS_H

#include <infiniband/verbs.h>

struct ibv_cq *mana_create_cq(struct ibv_context *ibv, int cqe, struct ibv_comp_channel *channel,
			      int vector);
struct ibv_cq_ex *mana_create_cq_ex(struct ibv_context *ibv, struct ibv_cq_init_attr_ex *attr);

#endif
