// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A verbs double: one QP and its CQs, with the quirks of real providers as switches. It stands in
 * for libibverbs, so it can show what no device at hand does.
 */
#ifndef TESTS_DRAIN_DOUBLE_H
#define TESTS_DRAIN_DOUBLE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <infiniband/drain.h>

#define DEPTH 40
#define CQ_DEPTH 256
#define OUR_QP_NUM 7
#define OTHER_QP_NUM 8

/* The ids of the program's WRs count up from these. */
#define FIRST_SEND 1000
#define FIRST_RECV 2000
#define FIRST_OTHER 3000

/* What becomes of a WR that is posted in ERR. */
enum late_post {
	LATE_FLUSHED,
	LATE_FLUSHED_BY_MODIFY, /* rxe's receives. */
	LATE_IGNORED,		/* erdma. */
	LATE_REFUSED,		/* rdma-core's libmana. */
};

struct fake_cq {
	struct ibv_cq cq;
	struct ibv_wc entries[CQ_DEPTH];
	unsigned int added, taken;
};

/* The counters run freely: posted >= flushable >= completed. */
struct fake_queue {
	uint64_t ids[DEPTH];
	unsigned int depth, posted, flushable, completed;
	unsigned int markers, late_posts;
};

struct fake_device {
	struct ibv_context context;
	struct ibv_pd pd;
	struct ibv_srq srq;
	struct ibv_qp qp, other_qp;
	struct fake_cq send_cq, recv_cq;
	struct fake_queue sq, rq;
	enum ibv_qp_state state;
	int event_writer;

	enum late_post late_post;
	int full_result;   /* What a post to a full queue returns. */
	int modify_result; /* What every modify returns, if not 0. */
	bool cannot_query;
	unsigned int
		queries_until_err; /* Unless it is 0, that query finds that the QP has failed. */
	uint32_t srq_wrs;
	bool poll_fails;
	bool stalled;		 /* Flushes nothing for now. */
	bool other_qp_floods;	 /* Keeps the receive CQ from ever emptying. */
	unsigned int usable_gid; /* The one index from which an AH can be made. */

	bool last_wqe_raised;
	unsigned int polls, others_completed, events_unacknowledged, address_handles;
	struct ibv_send_wr last_send;
};

/* What the callbacks were given. They check that each stream of ids has no gap. */
struct delivered {
	unsigned int sends, recvs, others;
	unsigned int event_count;
	struct ibv_async_event events[8];
};

extern struct fake_device fake;
extern struct delivered delivered;
extern struct ibv_drain_attr attr;

/* Leaves an idle RC QP in RTS, and attributes that fill `delivered`. */
int fake_setup(void **state);
int fake_teardown(void **state);
#define FAKE_TEST(name) cmocka_unit_test_setup_teardown(name, fake_setup, fake_teardown)

void fake_set_state(enum ibv_qp_state state);
/* Posts that many of the program's WRs. On an SRQ, the receives are those that the QP has taken. */
void fake_load(unsigned int sends, unsigned int recvs);
/* Completes a queue's oldest WR successfully. */
void fake_complete(struct fake_queue *queue);
void fake_complete_other(struct ibv_cq *cq, unsigned int count);
void fake_raise(enum ibv_event_type type, struct ibv_qp *qp);

void expect_delivered(unsigned int sends, unsigned int recvs);

#endif
