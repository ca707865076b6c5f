// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks what no source states about the adapter, and the provider infers. */
#include "tools/mana-check/traffic.h"

static void check_late_cq_arm(struct loop *loop)
{
	OPEN(loop, 0);
	post_receive(&loop->b, 0, 1);
	post(&loop->a, IBV_WR_SEND, 0, 1);
	await_byte(&loop->b, 0);
	pause_briefly();
	TRY(ibv_req_notify_cq, loop->b.recv_cq, 0);
	expect_event(&loop->b);
	expect_wc(loop->b.recv_cq, 0, IBV_WC_SUCCESS);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
}

static void check_cq_routing(struct loop *loop)
{
	OPEN(loop, .two_cqs = true);
	transfer(loop, IBV_WR_SEND, 0, 8);
	transfer(loop, IBV_WR_RDMA_READ, 0, 8);
}

static void check_read_data(struct loop *loop)
{
	enum {
		BYTES = 1 << 20
	};

	OPEN(loop, 0);
	loop_resize(loop, BYTES);
	for (int i = 0; i < 4; i++) {
		memset(loop->a.buffer, 0, BYTES);
		post(&loop->a, IBV_WR_RDMA_READ, 0, BYTES);
		expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
		/* The end comes last, so it is looked at first. */
		expect_data(&loop->a, &loop->b, BYTES - 1, 1);
		expect_data(&loop->a, &loop->b, 0, BYTES);
	}
}

enum {
	MANY_READS = 256,
	READ_BYTES = 64
};

static void check_read_ring(struct loop *loop)
{
	OPEN(loop, .depth = MANY_READS);
	for (size_t i = 0; i < MANY_READS; i++)
		post(&loop->a, IBV_WR_RDMA_READ, i * READ_BYTES, READ_BYTES);
	for (size_t i = 0; i < MANY_READS; i++)
		expect_wc(loop->a.send_cq, i * READ_BYTES, IBV_WC_SUCCESS);
	expect_data(&loop->a, &loop->b, 0, MANY_READS * READ_BYTES);
}

/* The doorbell's count has eight bits. The lone READ shows that the lists left the ring in step. */
static void check_read_batch(struct loop *loop)
{
	static const size_t lengths[] = { 2, 255, MANY_READS, 1 };
	struct request list[MANY_READS];
	size_t start = 0;

	OPEN(loop, .depth = MANY_READS);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); start += lengths[i++]) {
		for (size_t n = 0; n < lengths[i]; n++) {
			prepare(&list[n], &loop->a, IBV_WR_RDMA_READ, (start + n) * READ_BYTES,
				READ_BYTES);
			list[n].wr.next = n + 1 < lengths[i] ? &list[n + 1].wr : NULL;
		}
		submit(&loop->a, list);
		for (size_t n = 0; n < lengths[i]; n++)
			expect_wc(loop->a.send_cq, (start + n) * READ_BYTES, IBV_WC_SUCCESS);
	}
	expect_data(&loop->a, &loop->b, 0, start * READ_BYTES);
}

static void check_read_fence(struct loop *loop)
{
	enum {
		BYTES = 32 << 10,
		TAIL = BYTES - 8
	};
	struct request read, write;

	OPEN(loop, 0);
	/* The WRITE puts back the end of what the READ fetches; too early, it sends a's own. */
	prepare(&read, &loop->a, IBV_WR_RDMA_READ, 0, BYTES);
	prepare(&write, &loop->a, IBV_WR_RDMA_WRITE_WITH_IMM, TAIL, 8);
	read.wr.next = &write.wr;
	write.wr.send_flags |= IBV_SEND_FENCE;
	post_receive(&loop->b, 0, 0);
	submit(&loop->a, &read);
	expect_wc(loop->b.recv_cq, 0, IBV_WC_SUCCESS);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	expect_wc(loop->a.send_cq, TAIL, IBV_WC_SUCCESS);
	/* On a legacy QP libmana does the waiting. Other providers leave it to the adapter. */
	expect_data(&loop->b, &loop->b, TAIL, 8);
}

static void check_empty_write(struct loop *loop)
{
	struct request request;

	OPEN(loop, 0);
	prepare(&request, &loop->a, IBV_WR_RDMA_WRITE, 0, 0);
	memset(&request.wr.wr, 0, sizeof(request.wr.wr));
	submit(&loop->a, &request);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
}

static void check_large_message(struct loop *loop)
{
	OPEN(loop, 0);
	loop_resize(loop, 16 << 20);
	transfer(loop, IBV_WR_SEND, 0, loop->bytes);
}

static void check_retransmit(struct loop *loop)
{
	OPEN(loop, 0);
	/* The WQE is to be found again on a later pass of the ring. */
	for (int i = 0; i < 100; i++)
		transfer(loop, IBV_WR_RDMA_WRITE, 0, 8);
	post(&loop->a, IBV_WR_SEND, 8, 5000);
	pause_briefly();
	post_receive(&loop->b, 8, 5000);
	expect_wc(loop->a.send_cq, 8, IBV_WC_SUCCESS);
	expect_wc(loop->b.recv_cq, 8, IBV_WC_SUCCESS);
	expect_data(&loop->b, &loop->a, 8, 5000);
}

static void check_reset_positions(struct loop *loop)
{
	OPEN(loop, 0);
	for (int i = 0; i < 3; i++) {
		transfer(loop, IBV_WR_SEND, 0, 8);
		transfer(loop, IBV_WR_RDMA_READ, 0, 8);
	}
	move(&loop->a, IBV_QPS_RESET);
	move(&loop->b, IBV_QPS_RESET);
	loop_connect(loop);
	transfer(loop, IBV_WR_SEND, 8, 8);
	transfer(loop, IBV_WR_RDMA_READ, 16, 8);
}

static void check_err_stops_dma(struct loop *loop)
{
	OPEN(loop, 0);
	loop->spoilt = true;
	post_receive(&loop->b, 0, 8);
	move(&loop->b, IBV_QPS_ERR);
	post(&loop->a, IBV_WR_SEND, 0, 8);
	post(&loop->a, IBV_WR_RDMA_WRITE, 8, 8);
	pause_briefly();
	expect_data(&loop->b, &loop->b, 0, 16);
}

/* The bad request follows a good one, which must still succeed. */
static void expect_failure(struct loop *loop, struct request *bad, enum ibv_wc_status status)
{
	struct ibv_wc first, second;

	loop->spoilt = true;
	post(&loop->a, IBV_WR_RDMA_WRITE, 100, 8);
	submit(&loop->a, bad);
	first = next_wc(loop->a.send_cq);
	second = next_wc(loop->a.send_cq);
	if (second.status == IBV_WC_WR_FLUSH_ERR)
		skip("this kernel or firmware gives no error CQEs, so failures show as flushes");
	check_wc(&first, 100, IBV_WC_SUCCESS);
	check_wc(&second, 0, status);
}

static void check_error_codes(struct loop *loop)
{
	struct request bad;

	loop_open_any(loop);
	prepare(&bad, &loop->a, IBV_WR_RDMA_WRITE, 0, 8);
	bad.wr.wr.rdma.remote_addr += loop->bytes;
	expect_failure(loop, &bad, IBV_WC_REM_ACCESS_ERR);

	OPEN(loop, 0);
	prepare(&bad, &loop->a, IBV_WR_RDMA_WRITE, 0, 8);
	bad.sge.addr += loop->bytes;
	expect_failure(loop, &bad, IBV_WC_LOC_PROT_ERR);

	OPEN(loop, .no_rnr_retry = true);
	prepare(&bad, &loop->a, IBV_WR_SEND, 0, 8);
	expect_failure(loop, &bad, IBV_WC_RNR_RETRY_EXC_ERR);

	OPEN(loop, 0);
	loop->spoilt = true;
	post_receive(&loop->b, 0, 7);
	post(&loop->a, IBV_WR_SEND, 0, 8);
	expect_wc(loop->b.recv_cq, 0, IBV_WC_LOC_LEN_ERR);
}

/* Long lists first, so that short ones later land on slots that hold old SGEs. */
static void check_stale_padding(struct loop *loop)
{
	enum {
		SGES = 13,
		BYTES = 100
	};
	struct ibv_sge sges[SGES];
	struct request request;

	OPEN(loop, .sges = SGES);
	for (size_t i = 0; i < SGES; i++)
		sges[i] = (struct ibv_sge){ (uintptr_t)loop->a.buffer + i * BYTES, BYTES,
					    loop->a.mr->lkey };
	for (uint32_t i = 0; i < 4 * loop->shape.depth; i++) {
		prepare(&request, &loop->a, IBV_WR_RDMA_WRITE, 0, BYTES);
		request.wr.sg_list = sges;
		request.wr.num_sge = SGES;
		submit(&loop->a, &request);
		expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	}
	transfer(loop, IBV_WR_SEND, SGES * BYTES, 8);
	expect_data(&loop->b, &loop->a, 0, SGES * BYTES);
}

const struct check hardware_checks[] = {
	{ "late-cq-arm", check_late_cq_arm, 0, "arming a CQ behind a CQE gives an event",
	  "Poll instead of sleeping. " REPORT_IT },
	{ "read-data", check_read_data, 0, "a READ completes only once its data is in memory",
	  "Do not use READ. " REPORT_IT },
	{ "read-fence", check_read_fence, 0, "IBV_SEND_FENCE waits for earlier READs",
	  "Wait for a READ's completion instead of fencing. " REPORT_IT },
	{ "empty-write", check_empty_write, 0, "an empty WRITE needs no key",
	  "Drains and wake-ups may fail. " REPORT_IT },
	{ "large-message", check_large_message, 0, "a message can have 16 MiB",
	  "Send smaller messages. " REPORT_IT },
	{ "retransmit", check_retransmit, 0, "a SEND that found no receive is sent again",
	  "Keep receives posted, and avoid SRQs. " REPORT_IT },
	{ "reset-positions", check_reset_positions, 0, "RESET starts the rings again",
	  "Destroy and create QPs instead of resetting them. " REPORT_IT },
	{ "err-stops-dma", check_err_stops_dma, 0, "a QP in ERR writes no more to memory",
	  "Destroy a QP before reusing its flushed buffers. " REPORT_IT },
	{ "cq-routing", check_cq_routing, ONE_FORMAT, "sends and READs complete on the send CQ",
	  "Give each QP one CQ for both queues. " REPORT_IT },
	{ "read-ring", check_read_ring, OURS_ONLY, "the ring of READs can be larger than a page",
	  "Keep max_send_wr to 128, with one SGE. " REPORT_IT },
	{ "read-batch", check_read_batch, OURS_ONLY, "one doorbell announces a list of READs",
	  "Post one READ in each call. " REPORT_IT },
	{ "stale-padding", check_stale_padding, 0, "SGE lists work, and unused slots are ignored",
	  "Use one SGE. " REPORT_IT },
	{ "error-codes", check_error_codes, OURS_ONLY, "each fault gives its request its status",
	  "Treat every error status alike. " REPORT_IT },
	{ 0 },
};
