// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Builds and posts work requests. */
#include "tests/support/support.h"

#include <endian.h>

struct ibv_sge sge_of(const struct end *end, size_t offset, uint32_t bytes)
{
	return (struct ibv_sge){ (uintptr_t)end->data + offset, bytes, end->mr->lkey };
}

__be32 immediate_of(uint64_t id)
{
	return htobe32(0xa1b2c3d4 + id);
}

struct ibv_send_wr *build_send(struct send *send, const struct end *end, enum ibv_wr_opcode opcode,
			       uint64_t id, size_t offset, uint32_t bytes)
{
	send->sge[0] = sge_of(end, offset, bytes);
	send->wr = (struct ibv_send_wr){
		.wr_id = id,
		.sg_list = send->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = immediate_of(id),
		.wr.rdma = { (uintptr_t)end->peer->data + offset, end->peer->mr->rkey },
	};
	return &send->wr;
}

struct ibv_recv_wr *build_recv(struct recv *recv, const struct end *end, uint64_t id, size_t offset,
			       uint32_t bytes)
{
	recv->sge[0] = sge_of(end, offset, bytes);
	recv->wr = (struct ibv_recv_wr){ .wr_id = id, .sg_list = recv->sge, .num_sge = 1 };
	return &recv->wr;
}

int submit(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	if (have(CLASSIC_API))
		return ibv_post_send(end->qp, wr, &bad);
	return post_extended(ibv_qp_to_qp_ex(end->qp), wr);
}

int try_post(struct end *end, enum ibv_wr_opcode opcode, uint64_t id, size_t offset, uint32_t bytes,
	     unsigned int flags)
{
	struct send send;

	build_send(&send, end, opcode, id, offset, bytes)->send_flags = flags;
	return submit(end, &send.wr);
}

int try_post_recv(struct end *end, uint64_t id, size_t offset, uint32_t bytes)
{
	struct ibv_recv_wr *bad;
	struct recv recv;

	build_recv(&recv, end, id, offset, bytes);
	if (end->attr.srq)
		return ibv_post_srq_recv(end->attr.srq, &recv.wr, &bad);
	return ibv_post_recv(end->qp, &recv.wr, &bad);
}

size_t slot_of(const struct end *end, uint64_t id)
{
	return id % (end->attr.buffer_bytes / SLOT_BYTES) * SLOT_BYTES;
}

void post_many(struct end *end, enum ibv_wr_opcode opcode, uint64_t first, uint32_t count)
{
	for (uint64_t id = first; id < first + count; id++)
		post(end, opcode, id, slot_of(end, id), SLOT_BYTES);
}

void post_many_recvs(struct end *end, uint64_t first, uint32_t count)
{
	for (uint64_t id = first; id < first + count; id++)
		post_recv(end, id, slot_of(end, id), SLOT_BYTES);
}

void expect_usable(struct end *end)
{
	static uint32_t seed = 1U << 31;
	const uint64_t id = 0xfeedfacecafe;
	enum {
		BYTES = 48
	};
	uint8_t source[BYTES], target[BYTES];

	memcpy(source, end->data, BYTES);
	memcpy(target, end->peer->data + BYTES, BYTES);
	fill_pattern(end->data, BYTES, ++seed);
	post_recv(end->peer, id, BYTES, BYTES);
	post(end, IBV_WR_SEND, id + 1, 0, BYTES);
	assert_int_equal(expect_success(end->peer->recv_cq, id).byte_len, BYTES);
	expect_success(end->send_cq, id + 1);
	expect_pattern(end->peer->data + BYTES, BYTES, seed, 0);
	memcpy(end->data, source, BYTES);
	memcpy(end->peer->data + BYTES, target, BYTES);
}
