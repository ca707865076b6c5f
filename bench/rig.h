// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The verbs objects and work requests of a row. Any failure ends the program with a message. */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include <infiniband/verbs.h>

#include "bench/row.h"

/* A WR of one SGE has MESSAGE_BYTES. One of several has a header, and then pieces of payload. */
#define MESSAGE_BYTES 64
#define MESSAGE_WORDS (MESSAGE_BYTES / sizeof(uint64_t))
#define HEADER_BYTES 8
#define PIECE_BYTES 32
#define FIRST_PSN 0x100

struct idle_qp;

struct lane {
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	struct idle_qp *adapter;
	uint32_t qp_num;
	uint32_t sent;
};

/* One CQ and its QPs, used in turn. It shares no cache line with another rig. */
struct rig {
	_Alignas(64) uint64_t buffer[MAX_SGES][MESSAGE_WORDS];
	struct row row;
	struct ibv_td *td;
	/* The PD, or for a lock-free row a parent domain over it. */
	struct ibv_pd *domain;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex;
	struct ibv_srq *srq;
	struct ibv_sge sges[MAX_SGES];
	struct ibv_data_buf pieces[MAX_SGES];
	struct ibv_recv_wr recv_wr[MAX_ROUND_WRS];
	struct ibv_send_wr send_wr[MAX_ROUND_WRS];
	unsigned int max_send_sge;
	unsigned int wqe_bytes;
	/* The WRs that the SRQ holds between rounds. */
	unsigned int srq_lead;
	unsigned int turn;
	/* The WRs completed so far, which is also the next round's first wr_id. */
	uint64_t done;
	_Alignas(64) struct lane lanes[];
};

struct rig *rig_create(struct ibv_pd *pd, const char *row_name);
void rig_destroy(struct rig *rig);
struct ibv_qp *rig_create_qp(const struct rig *rig);

/* Ends the program unless @holds. */
#define rig_check(rig, holds, what) (__builtin_expect(!!(holds), 1) ? (void)0 : rig_fail(rig, what))
_Noreturn void rig_fail(const struct rig *rig, const char *what);

#endif
