// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posts requests, waits for their completions and checks their data. */
#include "tools/mana-check/traffic.h"

#include <poll.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

enum {
	IMMEDIATE = 0x1234abcd,
	PAUSE_US = 50000,
};

void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     size_t offset, size_t length)
{
	request->sge = (struct ibv_sge){ (uintptr_t)end->buffer + offset, length, end->mr->lkey };
	request->wr = (struct ibv_send_wr){
		.wr_id = offset,
		.sg_list = &request->sge,
		.num_sge = !!length,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = IMMEDIATE,
		.wr.rdma = { end->remote.address + offset, end->remote.rkey },
	};
}

static uint32_t packets_of(const struct ibv_send_wr *wr, uint32_t mtu_bytes)
{
	uint32_t bytes = 0;

	for (int i = 0; i < wr->num_sge; i++)
		bytes += wr->sg_list[i].length;
	return bytes ? howmany(bytes, mtu_bytes) : 1;
}

void submit(struct end *end, struct request *request)
{
	struct ibv_send_wr *bad;

	TRY(ibv_post_send, end->qp, &request->wr, &bad);
	for (const struct ibv_send_wr *wr = &request->wr; wr; wr = wr->next)
		end->next_psn += packets_of(wr, loop_mtu_bytes(end->loop));
}

void post(struct end *end, enum ibv_wr_opcode opcode, size_t offset, size_t length)
{
	struct request request;

	prepare(&request, end, opcode, offset, length);
	submit(end, &request);
}

void post_receive(struct end *end, size_t offset, size_t length)
{
	struct ibv_sge sge = { (uintptr_t)end->buffer + offset, length, end->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = offset, .sg_list = &sge, .num_sge = !!length }, *bad;

	if (end->qp->srq)
		TRY(ibv_post_srq_recv, end->qp->srq, &wr, &bad);
	else
		TRY(ibv_post_recv, end->qp, &wr, &bad);
}

void keep_waiting(const char *for_what)
{
	if (out_of_time())
		fail("%s in time", for_what);
	sched_yield();
}

struct ibv_wc next_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		keep_waiting("no completion came");
	if (count < 0)
		fail("ibv_poll_cq returned %d", count);
	return wc;
}

void check_wc(const struct ibv_wc *wc, uint64_t wr_id, enum ibv_wc_status status)
{
	if (wc->status != status)
		fail("a completion says '%s' (vendor error %#x), not '%s'",
		     ibv_wc_status_str(wc->status), wc->vendor_err, ibv_wc_status_str(status));
	if (wc->wr_id != wr_id)
		fail("a completion came out of order");
}

struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_wc(cq);

	check_wc(&wc, wr_id, status);
	return wc;
}

void expect_event(struct end *end)
{
	struct ibv_cq *cq;
	void *context;

	while (poll(&(struct pollfd){ end->channel->fd, POLLIN, 0 }, 1, 10) <= 0)
		keep_waiting("no event came");
	TRY(ibv_get_cq_event, end->channel, &cq, &context);
	ibv_ack_cq_events(cq, 1);
}

static bool has_data(const struct end *end, const struct end *source, size_t offset)
{
	return __atomic_load_n(&end->buffer[offset], __ATOMIC_ACQUIRE) == pattern(source, offset);
}

void await_byte(const struct end *end, size_t offset)
{
	while (!has_data(end, end->peer, offset))
		keep_waiting("no data came");
}

void pause_briefly(void)
{
	usleep(PAUSE_US);
}

void expect_data(const struct end *end, const struct end *source, size_t offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (end->buffer[offset + i] != pattern(source, offset + i))
			fail(end == source ? "byte %zu of %zu was overwritten" :
					     "byte %zu of %zu did not arrive",
			     i, length);
}

void transfer(struct loop *loop, enum ibv_wr_opcode opcode, size_t offset, size_t length)
{
	bool immediate = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct end *to = opcode == IBV_WR_RDMA_READ ? &loop->a : &loop->b;
	bool receives = immediate || opcode == IBV_WR_SEND;

	for (size_t i = offset; i < offset + length; i++) {
		to->buffer[i] = pattern(to, i);
		to->peer->buffer[i] = pattern(to->peer, i);
	}
	if (receives)
		post_receive(to, offset, length);
	post(&loop->a, opcode, offset, length);
	expect_wc(loop->a.send_cq, offset, IBV_WC_SUCCESS);
	if (receives) {
		struct ibv_wc wc = expect_wc(to->recv_cq, offset, IBV_WC_SUCCESS);

		if (wc.byte_len != length)
			fail("%zu bytes were reported as %u", length, wc.byte_len);
		if (immediate != !!(wc.wc_flags & IBV_WC_WITH_IMM) ||
		    (immediate && wc.imm_data != IMMEDIATE))
			fail("the immediate data is wrong");
	} else if (opcode == IBV_WR_RDMA_WRITE && length) {
		/* An ACK does not promise that the data has reached memory. */
		await_byte(to, offset + length - 1);
	}
	expect_data(to, to->peer, offset, length);
}
