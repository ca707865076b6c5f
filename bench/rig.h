// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A row of the benchmark, and the rig that runs it. Any failure ends the program with a message. */
#ifndef BENCH_RIG_H
#define BENCH_RIG_H

#include <err.h>
#include <errno.h>

#include "tests/idle/idle.h"

#define MAX_ROUND_WRS 32
#define MAX_SGES 5
/* A WR of one SGE has MESSAGE_BYTES. One of several has a header, and then pieces of payload. */
#define MESSAGE_BYTES 64
#define MESSAGE_WORDS (MESSAGE_BYTES / sizeof(uint64_t))
#define HEADER_BYTES 8
#define PIECE_BYTES 32

enum work {
	WORK_SEND,
	WORK_WRITE,
	WORK_READ,
	/* Take a message, repost the receive, and SEND a reply. */
	WORK_ANSWER,
	WORK_RECV,
	WORK_EMPTY,
};

struct row {
	const char *name;
	enum work work;
	unsigned int qps;
	/* The WRs that each queue holds. */
	unsigned int depth;
	unsigned int cq_entries;
	/* The WRs that are posted before each poll. They form one list, unless this is a burst. */
	unsigned int round_wrs;
	unsigned int sges;
	/* Every WR is signalled and has a call of its own, on a QP with room for SGEs and data. */
	bool burst;
	bool inline_data;
	/* QPs on a thread domain, and a single-threaded CQ. */
	bool lock_free;
	/* ibv_wr_*() and ibv_start_poll(). */
	bool new_api;
	bool srq;
	/* Firmware refuses large CQ rings, as Azure's may. */
	bool capped;
};

/* A QP, and what the adapter knows of it. Packets are counted from the first PSN. */
struct lane {
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	struct idle_qp *adapter;
	uint32_t qp_num;
	uint32_t acknowledged_packets;
	uint32_t armed_packet;
	bool armed;
};

/* One CQ and its QPs, used in a shuffled order. It shares no cache line with another rig. */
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
	unsigned int turn;
	/* The WRs of all earlier rounds, which is also this round's first wr_id. */
	uint64_t done;
	uint64_t receives_posted;
	uint64_t cqes;
	_Alignas(64) struct lane lanes[];
};

/* A name is a kind of work and then its options, with dots between: "write.td.1000qp". */
struct row row_parse(const char *name);

/* A rig that receives starts with a full SRQ, or else with a round's receives on each QP. */
struct rig *rig_create(struct ibv_pd *pd, const char *row_name);
/* Passes over a lane whose QP is null. */
void rig_destroy(struct rig *rig);
struct ibv_qp *rig_create_qp(const struct rig *rig);
void rig_post_receive(struct rig *rig, struct ibv_qp *qp, const struct ibv_mr *mr);

#define rig_check(rig, holds, what) (__builtin_expect(!!(holds), 1) ? (void)0 : rig_fail(rig, what))
_Noreturn void rig_fail(const struct rig *rig, const char *what);

/* Posts, completes, polls and checks @count times over, each time on the rig's next QP. */
void run_rounds(struct rig *rig, unsigned int count);

/* Takes the lane's new QP to RTS. */
void adapter_connect(struct rig *rig, struct lane *lane);
/* Carries out the sends of this round. */
void adapter_send(struct rig *rig, struct lane *lane);
/* Writes an ACK CQE if a PSN is armed that has been acknowledged, and returns whether it did. */
bool adapter_answer_arm(struct rig *rig, struct lane *lane);
/* Delivers a message whose first and last words are @stamp. */
void adapter_receive(struct rig *rig, struct lane *lane, uint64_t stamp);

/* Returns @object, unless it is null. */
static inline void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
}

/* For a verb that returns an errno. */
#define must(call) ((errno = (call)) ? err(1, "%s", #call) : (void)0)

#endif
