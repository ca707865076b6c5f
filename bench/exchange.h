// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Queues and messages on the model, for measurements that are not about posting. */
#ifndef BENCH_EXCHANGE_H
#define BENCH_EXCHANGE_H

#include <infiniband/verbs.h>

/* Each message is a SEND of this size, and each WR is for the start of its MR. */
#define EXCHANGE_BYTES 8

struct ibv_mr *register_buffer(struct ibv_pd *pd, void *buffer, size_t bytes);
struct ibv_cq *create_cq(struct ibv_pd *pd, unsigned int entries, struct ibv_comp_channel *channel);

/* Makes an RC QP with WRs of one SGE, and connects it to itself. */
struct ibv_qp *create_loop(struct ibv_pd *pd, struct ibv_qp_init_attr attr);
void move_to_error(struct ibv_qp *qp);

/* Makes an SRQ of @capacity, and posts @wrs receives of the whole MR. */
struct ibv_srq *create_srq(struct ibv_mr *mr, unsigned int capacity, unsigned int wrs);
void post_srq_receive(struct ibv_srq *srq, struct ibv_mr *mr);

void post_receives(struct ibv_qp *qp, struct ibv_mr *mr, unsigned int count);
void post_sends(struct ibv_qp *qp, struct ibv_mr *mr, unsigned int count);

/* Polls, and lets the model's time pass, until @count completions of that status have come. */
void await_completions(struct ibv_cq *cq, unsigned int count, enum ibv_wc_status status);

#endif
