// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Shared receive queues, in software. shared.h says how they work. */
#ifndef MANA_SOFT_SRQ_SRQ_H
#define MANA_SOFT_SRQ_SRQ_H

#include <infiniband/verbs.h>
#include <stdbool.h>

struct ibv_srq *mana_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init_attr);
int mana_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask);
int mana_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr);
int mana_destroy_srq(struct ibv_srq *ibv);

/*
 * For a QP whose messages arrive in software, and so needs no private buffers. It counts itself as
 * a user, with a @sign of 1, or no longer, with -1. That needs the control lock.
 */
void mana_srq_count_user(struct ibv_srq *ibv, int sign);

/* How many WRs are posted. */
uint32_t mana_srq_available(struct ibv_srq *ibv);

/*
 * Copies such a message to the oldest WR. Returns false if there is none, or if it is too short;
 * otherwise @vendor_err is 0, or says why the WR has failed. The caller runs the deferred work.
 */
bool mana_srq_receive(struct ibv_srq *ibv, const void *data, uint32_t length, uint64_t *wr_id,
		      uint32_t *vendor_err);

#endif
