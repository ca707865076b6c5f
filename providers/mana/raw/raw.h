// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Raw packet queues. We only create them: the application drives their rings through manadv. */
#ifndef MANA_RAW_H
#define MANA_RAW_H

#include "qp/qp.h"

/* An RSS QP has no ring of its own. */
struct mana_raw_qp {
	struct mana_qp base;
	struct mana_buf ring;
	uint32_t ring_bytes;
	uint32_t sq_id;
	uint32_t tx_vp_offset;
};

static inline struct mana_raw_qp *to_raw_qp(struct mana_qp *qp)
{
	return container_of(qp, struct mana_raw_qp, base);
}

struct mana_wq {
	struct ibv_wq ibv;
	struct mana_buf buf;
	uint32_t max_wr;
	uint32_t ring_bytes;
	uint32_t id; /* Known once an RSS QP uses it. */
};

static inline struct mana_wq *to_wq(struct ibv_wq *ibv)
{
	return container_of(ibv, struct mana_wq, ibv);
}

extern const struct mana_qp_ops mana_raw_ops;

int mana_raw_check_attr(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr);
struct ibv_wq *mana_create_wq(struct ibv_context *ibv, struct ibv_wq_init_attr *attr);
int mana_destroy_wq(struct ibv_wq *ibv);
struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *ibv,
						    struct ibv_rwq_ind_table_init_attr *attr);
int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *ibv);

#endif
