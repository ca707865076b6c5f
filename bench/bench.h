// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the parts of the provider benchmark share. Any failure ends the program with a message. */
#ifndef BENCH_H
#define BENCH_H

#include "tests/idle/idle.h"

#define MESSAGE_BYTES 64
#define LIST_WRS 32
#define FIRST_PSN 0x100

enum work {
	WORK_SEND,
	WORK_WRITE,
	WORK_READ,
	WORK_LIST,
	WORK_RECV,
	WORK_EMPTY,
	/* No verb at all: what the counting itself costs. */
	WORK_NOTHING,
};

/* A row's name spells these out: see row_parse(). */
struct row {
	const char *name;
	enum work work;
	unsigned int qps;
	/* The WRs that each queue holds. */
	unsigned int depth;
	/* QPs on a thread domain, and a single-threaded CQ. */
	bool lock_free;
	/* ibv_wr_*() and ibv_start_poll(). */
	bool new_api;
	bool srq;
};

struct lane {
	_Alignas(64) struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	struct idle_qp *adapter;
	uint32_t sent;
};

/* One CQ and its QPs, used in turn. It shares no cache line with another rig. */
struct rig {
	_Alignas(64) uint64_t buffer[MESSAGE_BYTES / sizeof(uint64_t)];
	struct row row;
	struct ibv_td *td;
	/* The PD, or for a lock-free row a parent domain over it. */
	struct ibv_pd *domain;
	struct ibv_mr *mr;
	struct ibv_cq *cq;
	struct ibv_cq_ex *cq_ex;
	struct ibv_srq *srq;
	struct ibv_sge sge;
	struct ibv_recv_wr recv_wr;
	struct ibv_send_wr send_wr[LIST_WRS];
	unsigned int wrs_per_round;
	unsigned int turn;
	uint64_t rounds;
	struct lane lanes[];
};

/* rig.c */
struct row row_parse(const char *name);
struct rig *rig_create(struct ibv_pd *pd, const struct row *row);
void rig_destroy(struct rig *rig);
struct ibv_qp *rig_create_qp(const struct rig *rig);

/* round.c: posts, completes, polls and checks @count times over. */
void rig_run(struct rig *rig, unsigned int count);

/* memory.c */
double qp_overhead_bytes(struct ibv_pd *pd, const struct row *row);

/* threads.c */
double two_cores_ns_per_wr(struct ibv_pd *pd, const struct row *row);
void mark_two_rigs(struct ibv_pd *pd, const struct row *row);

#endif
