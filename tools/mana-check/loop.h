// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Two QPs of one port, connected to each other. A call that fails ends the check. */
#ifndef MANA_CHECK_LOOP_H
#define MANA_CHECK_LOOP_H

#include <errno.h>
#include <string.h>

#include "tools/mana-check/device.h"
#include "tools/mana-check/worker.h"

#define LOOP_BYTES (64 << 10)

/* Where a worker's checks run. */
struct target {
	const struct device *device;
	struct port port;
	bool extended;
};

/* Zero gives a small RC pair. */
struct shape {
	bool uc;
	bool srq;     /* On b. */
	bool two_cqs; /* Otherwise an end's queues share one. */
	bool new_api; /* ibv_wr_*() and ibv_start_poll(), on a. */
	bool no_rnr_retry;
	uint32_t depth;
	uint32_t sges;
	uint32_t inline_bytes;
};

/* What an end must know of the one that it is connected to. */
struct remote {
	union ibv_gid gid;
	uint32_t qp_number;
	uint32_t rkey;
	uint64_t address;
};

struct end {
	struct loop *loop;
	struct end *peer;
	struct remote remote;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_cq_ex *cq_ex;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint32_t next_psn; /* Of the requests that went through submit(). */
	uint8_t *buffer;
	uint8_t salt;
};

struct loop {
	struct target target;
	struct ibv_context *context;
	struct ibv_pd *pd;

	struct shape shape;
	bool spoilt; /* A QP has failed, so the next check needs new ones. */
	enum ibv_mtu mtu;
	struct ibv_srq *srq;
	size_t bytes; /* Of each buffer. */
	struct end a, b;
};

/* The worker's loop, with its device open. The second is for worker_stop(). */
struct loop *loop_on(const struct target *target);
void loop_leave(void *unused);

/*
 * Each of these gives a connected pair whose buffers hold a pattern each. Many connections wedge
 * an adapter, so the last check's pair is used again if it has this shape, or is any plain RC one.
 */
#define OPEN(loop, ...) loop_open(loop, (struct shape){ __VA_ARGS__ })
void loop_open(struct loop *loop, struct shape shape);
void loop_open_any(struct loop *loop);

/* Gives both ends new buffers, or skips the check if so much cannot be locked. */
void loop_resize(struct loop *loop, size_t bytes);
/* Without a word from the provider if that fails. */
struct ibv_mr *try_to_register(struct loop *loop, void *memory, size_t bytes);

/* Makes only end a, for a check that connects it elsewhere. */
void loop_open_half(struct loop *loop);
struct remote loop_describe(const struct loop *loop, const struct end *end);
struct ibv_ah_attr loop_path_to(const struct loop *loop, const union ibv_gid *gid);
/* Takes an end from RESET to RTS, facing its remote. Returns 0 or an errno. */
int try_to_connect(struct loop *loop, struct end *end);
void loop_connect(struct loop *loop);
void move(struct end *end, enum ibv_qp_state state);

static inline uint32_t loop_mtu_bytes(const struct loop *loop)
{
	return 128U << loop->mtu;
}

/* The byte that an end's buffer starts with at this offset. */
static inline uint8_t pattern(const struct end *end, size_t offset)
{
	return offset % 251 ^ end->salt;
}

#endif
