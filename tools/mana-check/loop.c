// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Sets up and takes down the pair of QPs that checks use. */
#include "tools/mana-check/loop.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	DEFAULT_DEPTH = 16,
	FIRST_PSN = 0xfffff0, /* The first checks then cross the wrap. */
	HOP_LIMIT = 64,
};

static struct loop the_loop;

struct ibv_mr *try_to_register(struct loop *loop, void *memory, size_t bytes)
{
	int saved_stderr = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY), error;
	struct ibv_mr *mr;

	dup2(nowhere, STDERR_FILENO);
	mr = ibv_reg_mr(loop->pd, memory, bytes,
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
	error = errno;
	dup2(saved_stderr, STDERR_FILENO);
	close(saved_stderr);
	close(nowhere);
	errno = error;
	return mr;
}

static void fill(const struct loop *loop, struct end *end)
{
	for (size_t i = 0; i < loop->bytes; i++)
		end->buffer[i] = pattern(end, i);
}

static void open_memory(struct loop *loop, struct end *end)
{
	end->buffer = MAKE(malloc, loop->bytes);
	end->mr = try_to_register(loop, end->buffer, loop->bytes);
	if (!end->mr && errno == ENOMEM && loop->bytes > LOOP_BYTES)
		skip("%zu MiB could not be locked; see ulimit -l", 2 * loop->bytes >> 20);
	check_object("ibv_reg_mr", end->mr);
	fill(loop, end);
}

static void close_memory(struct end *end)
{
	if (end->mr)
		TRY(ibv_dereg_mr, end->mr);
	free(end->buffer);
	end->mr = NULL;
	end->buffer = NULL;
}

struct remote loop_describe(const struct loop *loop, const struct end *end)
{
	return (struct remote){ loop->target.port.gid, end->qp->qp_num, end->mr->rkey,
				(uintptr_t)end->buffer };
}

static void introduce(struct loop *loop)
{
	loop->a.remote = loop_describe(loop, &loop->b);
	loop->b.remote = loop_describe(loop, &loop->a);
}

void loop_resize(struct loop *loop, size_t bytes)
{
	close_memory(&loop->a);
	close_memory(&loop->b);
	loop->bytes = bytes;
	open_memory(loop, &loop->a);
	open_memory(loop, &loop->b);
	introduce(loop);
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
	if (end->qp)
		TRY(ibv_destroy_qp, end->qp);
	if (end->recv_cq != end->send_cq)
		TRY(ibv_destroy_cq, end->recv_cq);
	if (end->send_cq)
		TRY(ibv_destroy_cq, end->send_cq);
	if (end->channel)
		TRY(ibv_destroy_comp_channel, end->channel);
	close_memory(end);
}

/* Takes down whatever the last check made, which may be half a pair. */
static void start_afresh(struct loop *loop, struct shape shape)
{
	close_end(&loop->a);
	close_end(&loop->b);
	if (loop->srq)
		TRY(ibv_destroy_srq, loop->srq);
	loop->srq = NULL;
	loop->shape = shape;
	loop->spoilt = true;
	loop->bytes = LOOP_BYTES;
	loop->a = (struct end){ .loop = loop, .peer = &loop->b, .salt = 0x55 };
	loop->b = (struct end){ .loop = loop, .peer = &loop->a, .salt = 0xaa };
}

static struct shape with_defaults(struct shape shape)
{
	shape.depth = shape.depth ? shape.depth : DEFAULT_DEPTH;
	shape.sges = shape.sges ? shape.sges : 1;
	return shape;
}

static bool is_same_shape(const struct shape *one, const struct shape *other)
{
	return one->uc == other->uc && one->srq == other->srq && one->two_cqs == other->two_cqs &&
	       one->new_api == other->new_api && one->no_rnr_retry == other->no_rnr_retry &&
	       one->depth == other->depth && one->sges == other->sges &&
	       one->inline_bytes == other->inline_bytes;
}

static void use_again(struct loop *loop)
{
	if (loop->bytes != LOOP_BYTES) {
		loop_resize(loop, LOOP_BYTES);
		return;
	}
	fill(loop, &loop->a);
	fill(loop, &loop->b);
}

void loop_open(struct loop *loop, struct shape shape)
{
	shape = with_defaults(shape);
	if (!loop->spoilt && is_same_shape(&shape, &loop->shape)) {
		use_again(loop);
		return;
	}
	start_afresh(loop, shape);
	if (shape.srq)
		loop->srq = MAKE(ibv_create_srq, loop->pd,
				 &(struct ibv_srq_init_attr){ .attr = { shape.depth, 1, 0 } });
	open_end(loop, &loop->a);
	open_end(loop, &loop->b);
	introduce(loop);
	loop_connect(loop);
	loop->spoilt = false;
}

void loop_open_any(struct loop *loop)
{
	if (loop->spoilt || loop->shape.uc || loop->shape.srq)
		OPEN(loop, 0);
	else
		use_again(loop);
}

void loop_open_half(struct loop *loop)
{
	start_afresh(loop, with_defaults((struct shape){ 0 }));
	open_end(loop, &loop->a);
}

struct ibv_ah_attr loop_path_to(const struct loop *loop, const union ibv_gid *gid)
{
	return (struct ibv_ah_attr){
		.grh = { .dgid = *gid,
			 .sgid_index = loop->target.port.gid_index,
			 .hop_limit = HOP_LIMIT },
		.is_global = 1,
		.port_num = loop->target.port.number,
	};
}

int try_to_connect(struct loop *loop, struct end *end)
{
	int to_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	int to_rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.path_mtu = loop->mtu,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.dest_qp_num = end->remote.qp_number,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = loop_path_to(loop, &end->remote.gid),
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.port_num = loop->target.port.number,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = loop->shape.no_rnr_retry ? 0 : 7,
	};
	int error;

	if (!loop->shape.uc) {
		attr.qp_access_flags |= IBV_ACCESS_REMOTE_READ;
		to_rtr |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_rts |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			  IBV_QP_MAX_QP_RD_ATOMIC;
	}
	end->next_psn = FIRST_PSN;
	error = ibv_modify_qp(end->qp, &attr, to_init);
	if (error)
		return error;
	attr.qp_state = IBV_QPS_RTR;
	error = ibv_modify_qp(end->qp, &attr, to_rtr);
	if (error)
		return error;
	attr.qp_state = IBV_QPS_RTS;
	return ibv_modify_qp(end->qp, &attr, to_rts);
}

void loop_connect(struct loop *loop)
{
	check_status("ibv_modify_qp", try_to_connect(loop, &loop->a));
	check_status("ibv_modify_qp", try_to_connect(loop, &loop->b));
}

void move(struct end *end, enum ibv_qp_state state)
{
	TRY(ibv_modify_qp, end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

struct loop *loop_on(const struct target *target)
{
	struct loop *loop = &the_loop;

	if (loop->context)
		return loop;
	setenv("MANA_WQE_FORMAT", target->extended ? "extended" : "legacy", 1);
	loop->target = *target;
	/* The kernel reports the netdev's MTU with no allowance for headers. */
	loop->mtu = target->port.active_mtu < IBV_MTU_1024 ? target->port.active_mtu : IBV_MTU_1024;
	loop->spoilt = true;
	loop->context = device_open(target->device->name);
	loop->pd = MAKE(ibv_alloc_pd, loop->context);
	return loop;
}

void loop_leave(void *unused)
{
	struct loop *loop = &the_loop;

	(void)unused;
	if (!loop->context)
		return;
	start_afresh(loop, loop->shape);
	TRY(ibv_dealloc_pd, loop->pd);
	TRY(ibv_close_device, loop->context);
}
