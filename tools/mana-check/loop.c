// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up, drives and takes down the pair of QPs that a check uses. */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/mana-check/loop.h"

enum {
	DEFAULT_DEPTH = 16,
	DEFAULT_BYTES = 64 << 10,
	FIRST_PSN = 0xfffff0, /* Most checks then cross the wrap. */
	IMMEDIATE = 0x1234abcd,
	PAUSE_US = 50000,
};

void check_status(const char *call, int error)
{
	if (error)
		fail("%s: %s", call, strerror(error > 0 ? error : errno));
}

void *check_object(const char *call, void *object)
{
	if (!object)
		fail("%s: %s", call, strerror(errno));
	return object;
}

static uint8_t pattern(const struct end *end, size_t offset)
{
	return offset % 251 ^ end->salt;
}

static void open_memory(struct loop *loop, struct end *end)
{
	size_t bytes = loop->shape.bytes;

	end->buffer = MAKE(malloc, bytes);
	for (size_t i = 0; i < bytes; i++)
		end->buffer[i] = pattern(end, i);
	end->mr = ibv_reg_mr(loop->pd, end->buffer, bytes,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				     IBV_ACCESS_REMOTE_READ);
	if (!end->mr && errno == ENOMEM && bytes > DEFAULT_BYTES)
		skip("%zu KiB could not be locked; see ulimit -l", 2 * bytes >> 10);
	check_object("ibv_reg_mr", end->mr);
}

static struct ibv_cq *open_cq(struct loop *loop, struct end *end, bool new_api)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 2 * loop->shape.depth + 2,
					    .channel = end->channel };

	if (!new_api)
		return MAKE(ibv_create_cq, loop->context, attr.cqe, NULL, end->channel, 0);
	end->cq_ex = MAKE(ibv_create_cq_ex, loop->context, &attr);
	return ibv_cq_ex_to_cq(end->cq_ex);
}

static void open_end(struct loop *loop, struct end *end)
{
	const struct shape *shape = &loop->shape;
	bool new_api = shape->new_api && end == &loop->a;
	struct ibv_qp_init_attr_ex attr = {
		.srq = end == &loop->b ? loop->srq : NULL,
		.cap = { shape->depth, shape->depth, shape->sges, shape->sges,
			 shape->inline_bytes },
		.qp_type = shape->uc ? IBV_QPT_UC : IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (new_api ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = loop->pd,
		.send_ops_flags = new_api ? IBV_QP_EX_WITH_RDMA_WRITE : 0,
	};

	open_memory(loop, end);
	if (shape->events)
		end->channel = MAKE(ibv_create_comp_channel, loop->context);
	attr.send_cq = end->send_cq = open_cq(loop, end, new_api);
	attr.recv_cq = end->recv_cq = shape->two_cqs ? open_cq(loop, end, false) : end->send_cq;
	end->qp = ibv_create_qp_ex(loop->context, &attr);
	if (!end->qp && shape->uc && (errno == EINVAL || errno == EOPNOTSUPP))
		skip("this kernel or provider has no UC");
	check_object("ibv_create_qp", end->qp);
}

static void close_end(struct end *end)
{
	TRY(ibv_destroy_qp, end->qp);
	if (end->recv_cq != end->send_cq)
		TRY(ibv_destroy_cq, end->recv_cq);
	TRY(ibv_destroy_cq, end->send_cq);
	if (end->channel)
		TRY(ibv_destroy_comp_channel, end->channel);
	TRY(ibv_dereg_mr, end->mr);
	free(end->buffer);
}

static void loop_close(struct loop *loop)
{
	if (!loop->a.qp)
		return;
	close_end(&loop->a);
	close_end(&loop->b);
	if (loop->srq)
		TRY(ibv_destroy_srq, loop->srq);
	loop->srq = NULL;
}

void loop_open(struct loop *loop, struct shape shape)
{
	loop_close(loop);
	shape.depth = shape.depth ? shape.depth : DEFAULT_DEPTH;
	shape.sges = shape.sges ? shape.sges : 1;
	shape.bytes = shape.bytes ? shape.bytes : DEFAULT_BYTES;
	loop->shape = shape;
	loop->a = (struct end){ .peer = &loop->b, .salt = 0x55 };
	loop->b = (struct end){ .peer = &loop->a, .salt = 0xaa };
	if (shape.srq)
		loop->srq = MAKE(ibv_create_srq, loop->pd,
				 &(struct ibv_srq_init_attr){ .attr = { shape.depth, 1, 0 } });
	open_end(loop, &loop->a);
	open_end(loop, &loop->b);
	loop_connect(loop);
}

struct ibv_ah_attr loop_address(const struct loop *loop)
{
	struct ibv_ah_attr address = {
		.grh = { .sgid_index = loop->device->gid_index, .hop_limit = 1 },
		.is_global = 1,
		.port_num = 1,
	};

	TRY(ibv_query_gid, loop->context, 1, loop->device->gid_index, &address.grh.dgid);
	return address;
}

static void connect_end(struct loop *loop, struct end *end)
{
	int to_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	int to_rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = loop->device->mtu,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.dest_qp_num = end->peer->qp->qp_num,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = loop_address(loop),
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = loop->shape.no_rnr_retry ? 0 : 7,
	};

	if (!loop->shape.uc) {
		attr.qp_access_flags |= IBV_ACCESS_REMOTE_READ;
		to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC;
	}
	TRY(ibv_modify_qp, end->qp, &attr, to_init);
	attr.qp_state = IBV_QPS_RTR;
	TRY(ibv_modify_qp, end->qp, &attr, to_rtr);
	attr.qp_state = IBV_QPS_RTS;
	TRY(ibv_modify_qp, end->qp, &attr, to_rts);
}

void loop_connect(struct loop *loop)
{
	connect_end(loop, &loop->a);
	connect_end(loop, &loop->b);
}

void move(struct end *end, enum ibv_qp_state state)
{
	TRY(ibv_modify_qp, end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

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
		.wr.rdma = { (uintptr_t)end->peer->buffer + offset, end->peer->mr->rkey },
	};
}

void submit(struct end *end, struct request *request)
{
	struct ibv_send_wr *bad;

	TRY(ibv_post_send, end->qp, &request->wr, &bad);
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

bool has_data(const struct end *end, const struct end *source, size_t offset)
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

void job_run(void *data)
{
	const struct job *job = data;
	struct loop loop = { .device = job->device, .extended = job->extended };

	setenv("MANA_WQE_FORMAT", job->extended ? "extended" : "legacy", 1);
	if (job->check->flags & SMALL_CQS)
		setenv("MANA_CQ_SPARE", "16", 1);
	loop.context = device_open(job->device->name);
	loop.pd = MAKE(ibv_alloc_pd, loop.context);
	job->check->run(&loop);
	loop_close(&loop);
	TRY(ibv_dealloc_pd, loop.pd);
	TRY(ibv_close_device, loop.context);
}
