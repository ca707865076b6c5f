// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes QPs and connects them. */
#include "tests/support/support.h"

static struct end_attr with_defaults(const struct end_attr *given)
{
	struct end_attr attr = given ? *given : (struct end_attr){};

	attr.type = attr.type ?: IBV_QPT_RC;
	attr.send_wr = attr.send_wr ?: 16;
	attr.recv_wr = attr.recv_wr ?: 16;
	attr.send_sge = attr.send_sge ?: 3;
	attr.recv_sge = attr.recv_sge ?: 3;
	attr.buffer_bytes = attr.buffer_bytes ?: 16384;
	attr.pd = attr.pd ?: dut.pd;
	attr.mtu = attr.mtu ?: IBV_MTU_1024;
	return attr;
}

static void create_qp(struct end *end)
{
	const struct end_attr *attr = &end->attr;
	struct ibv_qp_init_attr_ex init = {
		.qp_context = end,
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = attr->srq,
		.cap = { attr->send_wr, attr->recv_wr, attr->send_sge, attr->recv_sge,
			 attr->inline_bytes },
		.qp_type = attr->type,
		.sq_sig_all = attr->signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = attr->pd,
	};

	if (!have(CLASSIC_API)) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = send_ops_of(attr->type);
	}
	end->qp = own(ibv_create_qp_ex(attr->pd->context, &init));
	end->cap = init.cap;
}

struct end *make_end(const struct end_attr *given)
{
	static uint32_t ends_made;
	struct end *end = own(calloc(1, sizeof(*end)));
	const struct end_attr *attr = &end->attr;

	end->attr = with_defaults(given);
	end->seed = ++ends_made;
	end->data = make_memory(attr->buffer_bytes, end->seed);
	end->mr = make_mr(attr->pd, end->data, attr->buffer_bytes, ALL_ACCESS);
	/* A queue may be granted up to twice what was asked. */
	end->send_cq = attr->send_cq ?: make_cq(2 * attr->send_wr, attr->channel);
	end->recv_cq = attr->recv_cq ?: make_cq(2 * attr->recv_wr, attr->channel);
	end->peer = end;
	create_qp(end);
	return end;
}

struct end *make_unequal_pair(const struct end_attr *attr, const struct end_attr *peer_attr)
{
	struct end *end = make_end(attr);

	connect_ends(end, make_end(peer_attr));
	return end;
}

struct end *make_pair(const struct end_attr *attr)
{
	return make_unequal_pair(attr, attr);
}

int transition_attr(const struct end *end, enum ibv_qp_state state, struct ibv_qp_attr *attr)
{
	bool reliable = end->attr.type == IBV_QPT_RC;
	/* At other times the peer may be gone. */
	bool connecting = state == IBV_QPS_RTR || state == IBV_QPS_RTS;
	bool impatient = end->attr.impatient;

	*attr = (struct ibv_qp_attr){
		.qp_state = state,
		.port_num = dut.port,
		.qp_access_flags =
			IBV_ACCESS_REMOTE_WRITE | (reliable ? IBV_ACCESS_REMOTE_READ : 0),
		.path_mtu = end->attr.mtu,
		.dest_qp_num = connecting ? end->peer->qp->qp_num : 0,
		.rq_psn = end->peer->attr.psn,
		.sq_psn = end->attr.psn,
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 4,
		.min_rnr_timer = end->attr.slow_rnr ? 0 : 8,
		.timeout = impatient ? 10 : 16,
		.retry_cnt = impatient ? 2 : 7,
		.rnr_retry = impatient ? 0 : 7,
		.ah_attr = { .grh = { .dgid = dut.gid,
				      .sgid_index = dut.gid_index,
				      .hop_limit = 64 },
			     .is_global = 1,
			     .port_num = dut.port },
	};
	if (state == IBV_QPS_INIT)
		return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	if (state == IBV_QPS_RTR)
		return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
		       IBV_QP_RQ_PSN |
		       (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	if (state == IBV_QPS_RTS && reliable)
		return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	return state == IBV_QPS_RTS ? IBV_QP_STATE | IBV_QP_SQ_PSN : IBV_QP_STATE;
}

int try_move(struct end *end, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr;
	int mask = transition_attr(end, state, &attr);

	return ibv_modify_qp(end->qp, &attr, mask);
}

void move(struct end *end, enum ibv_qp_state state)
{
	int error = try_move(end, state);

	if (error)
		stop("moving to state %d: %s", state, strerror(error));
}

void bring_up(struct end *end, enum ibv_qp_state state)
{
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state && next <= IBV_QPS_RTS; next++)
		move(end, next);
	if (state > IBV_QPS_RTS)
		move(end, state);
}

void connect_ends(struct end *a, struct end *b)
{
	a->peer = b;
	b->peer = a;
	bring_up(a, IBV_QPS_RTS);
	if (b != a)
		bring_up(b, IBV_QPS_RTS);
}

void reconnect(struct end *end)
{
	move(end, IBV_QPS_RESET);
	move(end->peer, IBV_QPS_RESET);
	/* The new connection has the old one's numbers and PSNs, and would take its packets. */
	clear_wire();
	connect_ends(end, end->peer);
}

enum ibv_qp_state state_of(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

void expect_copied(const struct end *from, const struct end *to, size_t offset, size_t bytes)
{
	expect_pattern(to->data + offset, bytes, from->seed, offset);
}

void expect_untouched(const struct end *end, size_t offset, size_t bytes)
{
	expect_copied(end, end, offset, bytes);
}
