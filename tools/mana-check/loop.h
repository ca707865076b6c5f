// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two QPs of one device, connected to each other. A call that fails ends the check. */
#ifndef MANA_CHECK_LOOP_H
#define MANA_CHECK_LOOP_H

#include <errno.h>
#include <string.h>

#include "tools/mana-check/check.h"

#define REPORT_IT "Report this with the output of --json."

/* Zero gives a small RC pair. */
struct shape {
	bool uc;
	bool srq;     /* On b. */
	bool two_cqs; /* Otherwise an end's queues share one. */
	bool new_api; /* ibv_wr_*() and ibv_start_poll(), on a. */
	bool events;
	bool no_rnr_retry;
	uint32_t depth;
	uint32_t sges;
	uint32_t inline_bytes;
	size_t bytes;
};

struct end {
	struct end *peer;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_cq_ex *cq_ex;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *buffer;
	uint8_t salt;
};

struct loop {
	const struct device *device;
	bool extended;
	struct shape shape;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_srq *srq;
	struct end a, b;
};

/* For a call that returns an errno, and one that returns an object. */
#define TRY(call, ...) check_status(#call, call(__VA_ARGS__))
#define MAKE(call, ...) ((__typeof__(call(__VA_ARGS__)))check_object(#call, call(__VA_ARGS__)))
void check_status(const char *call, int error);
void *check_object(const char *call, void *object);

/* Each end's buffer gets a pattern of its own. Opening again starts afresh. */
#define OPEN(loop, ...) loop_open(loop, (struct shape){ __VA_ARGS__ })
void loop_open(struct loop *loop, struct shape shape);
void loop_connect(struct loop *loop);
struct ibv_ah_attr loop_address(const struct loop *loop);
void move(struct end *end, enum ibv_qp_state state);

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

/* This byte, or this span, of the end's buffer holds the source's pattern. */
bool has_data(const struct end *end, const struct end *source, size_t offset);
void expect_data(const struct end *end, const struct end *source, size_t offset, size_t length);

/* One request from a, with its receive, completions and data all checked. */
void transfer(struct loop *loop, enum ibv_wr_opcode opcode, size_t offset, size_t length);

#endif
