// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One end of a connection: a QP with its CQs and a registered buffer. */
#ifndef TESTS_SUPPORT_END_H
#define TESTS_SUPPORT_END_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

/* Zero, or no structure at all, gives the value in brackets. */
struct end_attr {
	enum ibv_qp_type type; /* [RC] */
	uint32_t send_wr;      /* [16] */
	uint32_t recv_wr;      /* [16] */
	uint32_t send_sge;     /* [3] */
	uint32_t recv_sge;     /* [3] */
	uint32_t inline_bytes;
	bool signal_all;
	size_t buffer_bytes; /* [16 KiB] */
	struct ibv_pd *pd;   /* [dut.pd] */
	struct ibv_srq *srq;
	struct ibv_cq *send_cq;		  /* [its own, with room for every WR] */
	struct ibv_cq *recv_cq;		  /* [likewise] */
	struct ibv_comp_channel *channel; /* For CQs of its own. */

	uint32_t psn;	  /* The first that it sends. */
	enum ibv_mtu mtu; /* [1024] */
	bool impatient;	  /* Gives up on a silent peer soon, and at the first RNR NAK. */
	bool slow_rnr;	  /* Asks for 655 ms after an RNR NAK, as rdma_cm does. */
};

struct end {
	struct ibv_qp *qp;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp_cap cap; /* As granted. */
	struct ibv_mr *mr;
	uint8_t *data;
	uint32_t seed;	      /* Of the pattern that the buffer starts with. */
	struct end_attr attr; /* With the defaults filled in. */
	struct end *peer;
};

/* In RESET. */
struct end *make_end(const struct end_attr *attr);
/* Two ends in RTS. Returns one; the other is its peer. */
struct end *make_pair(const struct end_attr *attr);
struct end *make_unequal_pair(const struct end_attr *attr, const struct end_attr *peer_attr);

/* Makes them peers and takes both from RESET to RTS. They may be one and the same. */
void connect_ends(struct end *a, struct end *b);
/* Resets and connects an end and its peer. */
void reconnect(struct end *end);

/* Fills in what a move to @state from the one before requires, and returns the mask. */
int transition_attr(const struct end *end, enum ibv_qp_state state, struct ibv_qp_attr *attr);
int try_move(struct end *end, enum ibv_qp_state state);
void move(struct end *end, enum ibv_qp_state state);
/* From RESET through each state to @state. */
void bring_up(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state state_of(const struct end *end);

/* Checks that @to's buffer holds, at @offset, what @from's started with there. */
void expect_copied(const struct end *from, const struct end *to, size_t offset, size_t bytes);
void expect_untouched(const struct end *end, size_t offset, size_t bytes);

#endif
