// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Builds and posts work requests on the buffer of an end. */
#ifndef TESTS_SUPPORT_WORK_H
#define TESTS_SUPPORT_WORK_H

#include <stdint.h>

#include "tests/support/end.h"

#define MAX_SEND_SGE 29
#define MAX_RECV_SGE 15
#define MAX_INLINE_BYTES 256
#define MAX_MESSAGE_BYTES (16 << 20)

/* Each holds one SGE too many, and points into itself. */
struct send {
	struct ibv_send_wr wr;
	struct ibv_sge sge[MAX_SEND_SGE + 1];
};

struct recv {
	struct ibv_recv_wr wr;
	struct ibv_sge sge[MAX_RECV_SGE + 1];
};

struct ibv_sge sge_of(const struct end *end, size_t offset, uint32_t bytes);

/* The immediate that goes with a WR, in network order. */
__be32 immediate_of(uint64_t id);

/* A signalled WR with one SGE. A WRITE or READ has the same offset in the peer's buffer. */
struct ibv_send_wr *build_send(struct send *send, const struct end *end, enum ibv_wr_opcode opcode,
			       uint64_t id, size_t offset, uint32_t bytes);
struct ibv_recv_wr *build_recv(struct recv *recv, const struct end *end, uint64_t id, size_t offset,
			       uint32_t bytes);

/* Posts a list by the calls that MANA_TEST_API names. */
int submit(struct end *end, struct ibv_send_wr *wr);

/* The try_ forms return an errno, and suit any thread. A receive goes to the SRQ, if any. */
int try_post(struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset, uint32_t bytes,
	     unsigned int flags);
int try_post_recv(struct end *end, uint64_t id, size_t offset, uint32_t bytes);

#define post(end, opcode, id, offset, bytes)                                                       \
	assert_ok(try_post(end, opcode, id, offset, bytes, IBV_SEND_SIGNALED))
#define post_unsignalled(end, opcode, id, offset, bytes)                                           \
	assert_ok(try_post(end, opcode, id, offset, bytes, 0))
#define post_recv(end, id, offset, bytes) assert_ok(try_post_recv(end, id, offset, bytes))

/* @count WRs with ids from @first. Each is SLOT_BYTES long, at its id's place in the buffer. */
#define SLOT_BYTES 16
size_t slot_of(const struct end *end, uint64_t id);
void post_many(struct end *end, enum ibv_wr_opcode opcode, uint64_t first, uint32_t count);
void post_many_recvs(struct end *end, uint64_t first, uint32_t count);

/* Checks that a SEND arrives, leaving both buffers as they were. No WR may be outstanding. */
void expect_usable(struct end *end);

#endif
