// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting on a loop, and waiting for what should come of it. A surprise fails the check. */
#ifndef MANA_CHECK_TRAFFIC_H
#define MANA_CHECK_TRAFFIC_H

#include "tools/mana-check/loop.h"

/* A signalled request for this span of both buffers. Its wr_id is the offset. */
struct request {
	struct ibv_send_wr wr;
	struct ibv_sge sge;
};

void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     size_t offset, size_t length);
void submit(struct end *end, struct request *request);
void post(struct end *end, enum ibv_wr_opcode opcode, size_t offset, size_t length);
void post_receive(struct end *end, size_t offset, size_t length);

/* For a polling loop: ends the check if its time is up. */
void keep_waiting(const char *for_what);
void check_wc(const struct ibv_wc *wc, uint64_t wr_id, enum ibv_wc_status status);

/* These wait as long as the check may take. */
struct ibv_wc next_wc(struct ibv_cq *cq);
struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status);
void expect_event(struct end *end);
void await_byte(const struct end *end, size_t offset);

/* Time for whatever the adapter is going to do, where nothing can be waited for. */
void pause_briefly(void);

/* This span of the end's buffer holds the source's pattern. */
void expect_data(const struct end *end, const struct end *source, size_t offset, size_t length);

/* One request from a, with its receive, completions and data all checked. */
void transfer(struct loop *loop, enum ibv_wr_opcode opcode, size_t offset, size_t length);

#endif
