// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The classic post and poll, expressed in ibv_wr_*() and ibv_start_poll(), to test both alike. */
#ifndef TESTS_SUPPORT_EXTENDED_H
#define TESTS_SUPPORT_EXTENDED_H

#include <infiniband/verbs.h>

#define COMMON_WC_FIELDS IBV_WC_STANDARD_FLAGS

/* The send_ops_flags of all that such a QP can do in this run. */
uint64_t send_ops_of(enum ibv_qp_type type);

/* Adds one WR to an open batch. */
void add_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr);
/* Unlike ibv_post_send(), it posts the whole list or none of it. */
int post_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *list);

/* The CQ must have COMMON_WC_FIELDS. */
int poll_extended(struct ibv_cq_ex *cq, int room, struct ibv_wc *wc);

#endif
