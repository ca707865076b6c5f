// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks that each verb does what its manual says. */
#include <infiniband/drain.h>

#include "tools/mana-check/cm.h"
#include "tools/mana-check/datagram.h"
#include "tools/mana-check/traffic.h"

/* One pair serves the checks of what libmana adds to a plain QP. */
static const struct shape with_extras = { .inline_bytes = 256, .new_api = true, .two_cqs = true };

static void check_rdma_cm(struct loop *loop)
{
	cm_open(loop);
	cm_call(&loop->target.port.gid, cm_listen());
	cm_exchange();
	cm_close();
}

static void check_objects(struct loop *loop)
{
	OPEN(loop, 0);
}

static void check_loopback(struct loop *loop)
{
	OPEN(loop, 0);
	transfer(loop, IBV_WR_RDMA_WRITE, 0, 64);
}

static void transfer_sizes(struct loop *loop, enum ibv_wr_opcode opcode)
{
	static const size_t lengths[] = { 1, 1024, 1025, 50000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		transfer(loop, opcode, 1, lengths[i]);
	expect_data(&loop->a, &loop->a, 50001, 1);
	expect_data(&loop->b, &loop->b, 50001, 1);
}

static void check_send(struct loop *loop)
{
	OPEN(loop, 0);
	transfer_sizes(loop, IBV_WR_SEND);
	transfer_sizes(loop, IBV_WR_SEND_WITH_IMM);
	transfer(loop, IBV_WR_SEND, 0, 0);
}

static void check_write(struct loop *loop)
{
	OPEN(loop, 0);
	transfer_sizes(loop, IBV_WR_RDMA_WRITE);
	transfer_sizes(loop, IBV_WR_RDMA_WRITE_WITH_IMM);
}

static void check_read(struct loop *loop)
{
	OPEN(loop, 0);
	transfer_sizes(loop, IBV_WR_RDMA_READ);
}

static void check_unsignalled(struct loop *loop)
{
	enum {
		RUN = 13,
		BYTES = 16,
		COUNT = RUN * 100
	};
	struct request request;

	OPEN(loop, 0);
	for (size_t i = 0; i < COUNT; i++) {
		prepare(&request, &loop->a, i % 3 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, i * BYTES,
			BYTES);
		request.wr.send_flags = i % RUN == RUN - 1 ? IBV_SEND_SIGNALED : 0;
		submit(&loop->a, &request);
		if (request.wr.send_flags)
			expect_wc(loop->a.send_cq, i * BYTES, IBV_WC_SUCCESS);
	}
	transfer(loop, IBV_WR_SEND, 0, 0);
	for (size_t i = 0; i < COUNT; i++) {
		const struct end *to = i % 3 ? &loop->b : &loop->a;

		expect_data(to, to->peer, i * BYTES, BYTES);
	}
}

static void check_events(struct loop *loop)
{
	OPEN(loop, 0);
	/* So small a QP has a ring of at most 128 entries, whose index wraps at 1024. */
	for (int i = 0; i < 1200; i++) {
		TRY(ibv_req_notify_cq, loop->b.recv_cq, 0);
		post_receive(&loop->b, 0, 8);
		post(&loop->a, IBV_WR_SEND, 0, 8);
		expect_event(&loop->b);
		expect_wc(loop->b.recv_cq, 0, IBV_WC_SUCCESS);
		expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	}
	expect_data(&loop->b, &loop->a, 0, 8);
}

static void check_uc(struct loop *loop)
{
	OPEN(loop, .uc = true);
	for (size_t i = 0; i < 100; i++)
		transfer(loop, i % 2 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM, i, 3000);
}

static void check_iova(struct loop *loop)
{
	const uint64_t iova = 0x123400000000;
	struct request request;
	struct ibv_mr *mr;
	uint64_t start;

	OPEN(loop, 0);
	start = iova + ((uintptr_t)loop->b.buffer & 0xffff);
	mr = ibv_reg_mr_iova(loop->pd, loop->b.buffer, 8192, start, IBV_ACCESS_REMOTE_READ);
	check_object("ibv_reg_mr_iova", mr);
	prepare(&request, &loop->a, IBV_WR_RDMA_READ, 0, 8192);
	request.wr.wr.rdma.remote_addr = start;
	request.wr.wr.rdma.rkey = mr->rkey;
	submit(&loop->a, &request);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	expect_data(&loop->a, &loop->b, 0, 8192);
	TRY(ibv_dereg_mr, mr);
}

static void check_device_memory(struct loop *loop)
{
	struct ibv_dm *dm =
		ibv_alloc_dm(loop->context, &(struct ibv_alloc_dm_attr){ .length = 64 });
	struct request request;
	struct ibv_mr *mr;

	if (!dm)
		skip("none is offered: %s", strerror(errno));
	OPEN(loop, 0);
	mr = MAKE(ibv_reg_dm_mr, loop->pd, dm, 0, 64,
		  IBV_ACCESS_ZERO_BASED | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			  IBV_ACCESS_REMOTE_READ);
	for (int back = 0; back < 2; back++) {
		struct end *end = back ? &loop->b : &loop->a;

		prepare(&request, end, back ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, 64);
		request.wr.wr.rdma.remote_addr = 0;
		request.wr.wr.rdma.rkey = mr->rkey;
		submit(end, &request);
		expect_wc(end->send_cq, 0, IBV_WC_SUCCESS);
	}
	expect_data(&loop->b, &loop->a, 0, 64);
	TRY(ibv_dereg_mr, mr);
	TRY(ibv_free_dm, dm);
}

static void check_window(struct loop *loop)
{
	struct ibv_mw *mw = ibv_alloc_mw(loop->pd, IBV_MW_TYPE_2);

	if (!mw)
		skip("none is offered: %s", strerror(errno));
	TRY(ibv_dealloc_mw, mw);
}

static void check_queries(struct loop *loop)
{
	struct ibv_ah_attr address = loop_path_to(loop, &loop->target.port.gid);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OPEN(loop, 0);
	TRY(ibv_query_qp, loop->a.qp, &attr, IBV_QP_STATE | IBV_QP_DEST_QPN, &init);
	if (attr.qp_state != IBV_QPS_RTS || attr.dest_qp_num != loop->b.qp->qp_num)
		fail("ibv_query_qp gives another state or peer");
	TRY(ibv_destroy_ah, MAKE(ibv_create_ah, loop->pd, &address));
}

static void check_inline(struct loop *loop)
{
	struct request request;

	loop_open(loop, with_extras);
	prepare(&request, &loop->a, IBV_WR_SEND, 0, 256);
	request.sge.lkey = 0;
	request.wr.send_flags |= IBV_SEND_INLINE;
	submit(&loop->a, &request);
	memset(loop->a.buffer, 0, 256);
	post_receive(&loop->b, 0, 256);
	expect_wc(loop->b.recv_cq, 0, IBV_WC_SUCCESS);
	expect_wc(loop->a.send_cq, 0, IBV_WC_SUCCESS);
	expect_data(&loop->b, &loop->a, 0, 256);
}

static void check_new_api(struct loop *loop)
{
	struct end *a = &loop->a;
	struct ibv_qp_ex *qp;
	int error;

	loop_open(loop, with_extras);
	qp = MAKE(ibv_qp_to_qp_ex, a->qp);
	ibv_wr_start(qp);
	qp->wr_id = 7;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, loop->b.mr->rkey, (uintptr_t)loop->b.buffer);
	ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->buffer, 3000);
	TRY(ibv_wr_complete, qp);
	while ((error = ibv_start_poll(a->cq_ex, &(struct ibv_poll_cq_attr){ 0 })) == ENOENT)
		keep_waiting("no completion came");
	check_status("ibv_start_poll", error);
	check_wc(&(struct ibv_wc){ .wr_id = a->cq_ex->wr_id, .status = a->cq_ex->status }, 7,
		 IBV_WC_SUCCESS);
	ibv_end_poll(a->cq_ex);
	await_byte(&loop->b, 2999);
	expect_data(&loop->b, a, 0, 3000);
}

static void check_srq(struct loop *loop)
{
	OPEN(loop, .srq = true);
	for (size_t i = 0; i < 100; i++)
		transfer(loop, i % 2 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, i, 1 + 10 * i);
}

static void check_flush(struct loop *loop)
{
	struct end *a = &loop->a;

	loop_open(loop, with_extras);
	loop->spoilt = true;
	post_receive(a, 1, 8);
	post(a, IBV_WR_SEND, 2, 8);
	TRY(ibv_req_notify_cq, a->recv_cq, 0);
	move(a, IBV_QPS_ERR);
	expect_event(a);
	post(a, IBV_WR_SEND, 3, 8);
	expect_wc(a->recv_cq, 1, IBV_WC_WR_FLUSH_ERR);
	expect_wc(a->send_cq, 2, IBV_WC_WR_FLUSH_ERR);
	expect_wc(a->send_cq, 3, IBV_WC_WR_FLUSH_ERR);
}

static void count_flush(const struct ibv_wc *wc, void *count)
{
	*(unsigned int *)count += wc->status == IBV_WC_WR_FLUSH_ERR;
}

static void check_drain(struct loop *loop)
{
	unsigned int flushed = 0;

	OPEN(loop, 0);
	loop->spoilt = true;
	for (uint32_t i = 0; i < loop->shape.depth; i++) {
		post_receive(&loop->a, 0, 8);
		post(&loop->a, IBV_WR_SEND, 0, 8);
	}
	TRY(ibv_drain_qp, loop->a.qp,
	    &(struct ibv_drain_attr){ .on_wc = count_flush, .context = &flushed });
	if (flushed != 2 * loop->shape.depth)
		fail("%u of %u requests were flushed", flushed, 2 * loop->shape.depth);
}

static void check_ud(struct loop *loop)
{
	uint32_t receiver = datagrams_open(loop);

	datagrams_exchange(loop, &loop->target.port.gid, receiver);
}

const struct check verb_checks[] = {
	{ "rdma-cm", check_rdma_cm, BY_CM | ONE_FORMAT, "rdma_cm connects two QPs",
	  "Programs that use rdma_cm will fail. If /dev/infiniband/rdma_cm is missing, modprobe rdma_ucm, "
	  "or pass it into the container." },
	{ "objects", check_objects, BASIC | EVERY_PORT,
	  "PDs, MRs, CQs and QPs are made, and connected by hand",
	  "See dmesg, and run again with VERBS_LOG_LEVEL=4. This VM may not offer RC QPs." },
	{ "loopback", check_loopback, BASIC | EVERY_PORT, "the port reaches its own address",
	  "Try another --gid-index. If two machines can talk but this fails, flushes will not wake a sleeping program." },
	{ "send", check_send, 0, "SEND, with and without immediate data", REPORT_IT },
	{ "write", check_write, 0, "WRITE, with and without immediate data", REPORT_IT },
	{ "read", check_read, 0, "READ", REPORT_IT },
	{ "unsignalled", check_unsignalled, 0, "selective signalling, many times round the rings",
	  "Signal every request. " REPORT_IT },
	{ "events", check_events, 0, "completion events, past the wrap of the CQ's index",
	  "Poll instead of sleeping. " REPORT_IT },
	{ "iova", check_iova, 0, "an MR at an address of the caller's choice", REPORT_IT },
	{ "device-memory", check_device_memory, 0, "device memory holds what is written to it",
	  REPORT_IT },
	{ "window", check_window, ONE_FORMAT, "a memory window is made and freed", REPORT_IT },
	{ "queries", check_queries, OURS_ONLY, "ibv_query_qp and address handles", REPORT_IT },
	{ "drain", check_drain, OURS_ONLY, "ibv_drain_qp returns every request of full queues",
	  REPORT_IT },
	{ "inline", check_inline, OURS_ONLY, "inline data", REPORT_IT },
	{ "wr-api", check_new_api, OURS_ONLY, "ibv_wr_* and ibv_start_poll", REPORT_IT },
	{ "flush", check_flush, OURS_ONLY, "ERR flushes both queues and wakes a sleeper",
	  "Sleep on completion channels with a timeout. " REPORT_IT },
	{ "srq", check_srq, OURS_ONLY | ONE_FORMAT, "a shared receive queue",
	  "Check the MANA_SRQ_ variables and ulimit -l. " REPORT_IT },
	{ "uc", check_uc, ONE_FORMAT, "a UC QP", "Use RC. " REPORT_IT },
	{ "ud", check_ud, OURS_ONLY | ONE_FORMAT | EVERY_PORT, "UD, which libmana carries over UDP",
	  "MPI over UCX will hang. Let this host's firewall pass UDP from and to its own address." },
	{ 0 },
};
