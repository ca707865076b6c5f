// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes the verbs objects and the work requests that a row asks for. */
#include "bench/rig.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "sim/host/control.h"

#define INLINE_BYTES 64

void rig_fail(const struct rig *rig, const char *what)
{
	errx(1, "%s, after %lu WRs: %s", rig->row.name, rig->done, what);
}

static void create_domain(struct rig *rig, struct ibv_pd *pd)
{
	struct ibv_parent_domain_init_attr parent = { .pd = pd };
	struct ibv_td_init_attr td = {};

	rig->domain = pd;
	if (!rig->row.lock_free)
		return;
	parent.td = rig->td = need(ibv_alloc_td(pd->context, &td), "a thread domain");
	rig->domain = need(ibv_alloc_parent_domain(pd->context, &parent), "a parent domain");
}

static void create_cq(struct rig *rig, struct ibv_context *context)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = rig->row.cq_entries,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = rig->row.lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0,
	};

	if (rig->row.lock_free || rig->row.new_api) {
		rig->cq_ex = need(ibv_create_cq_ex(context, &attr), "an extended CQ");
		rig->cq = ibv_cq_ex_to_cq(rig->cq_ex);
	} else {
		rig->cq = need(ibv_create_cq(context, (int)attr.cqe, NULL, NULL, 0), "a CQ");
	}
}

void rig_post_receive(struct rig *rig, struct ibv_qp *qp, const struct ibv_mr *mr)
{
	struct ibv_sge sge = { (uintptr_t)rig->buffer, MESSAGE_BYTES, mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = rig->receives_posted++, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	must(rig->srq ? ibv_post_srq_recv(rig->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad));
}

/* As in a real program, the SRQ is filled before its QPs are made. */
static void create_srq(struct rig *rig)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = rig->row.depth, .max_sge = 1 } };

	rig->srq = need(ibv_create_srq(rig->domain, &attr), "an SRQ");
	for (unsigned int i = 0; i < rig->row.depth; i++)
		rig_post_receive(rig, NULL, rig->mr);
}

struct ibv_qp *rig_create_qp(const struct rig *rig)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.srq = rig->srq,
		.cap = { .max_send_wr = rig->row.depth,
			 .max_recv_wr = rig->srq ? 0 : rig->row.depth,
			 .max_send_sge = rig->max_send_sge,
			 .max_recv_sge = 1,
			 .max_inline_data =
				 rig->row.burst || rig->row.inline_data ? INLINE_BYTES : 0 },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = rig->domain,
	};

	if (rig->row.new_api) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags =
			IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
	}
	return need(ibv_create_qp_ex(rig->cq->context, &attr), "a QP");
}

static void create_lane(struct rig *rig, struct lane *lane)
{
	lane->qp = rig_create_qp(rig);
	lane->qp_ex = rig->row.new_api ? ibv_qp_to_qp_ex(lane->qp) : NULL;
	lane->qp_num = lane->qp->qp_num;
	adapter_connect(rig, lane);
}

/* The order is the same in every run, and for both providers. */
static void shuffle_lanes(struct rig *rig)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (unsigned int left = rig->row.qps; left > 1; left--) {
		struct lane *chosen = &rig->lanes[nrand48(seed) % left], lane = *chosen;

		*chosen = rig->lanes[left - 1];
		rig->lanes[left - 1] = lane;
	}
}

static void prepare_data(struct rig *rig)
{
	for (unsigned int i = 0; i < rig->row.sges; i++) {
		uint32_t length = rig->row.sges == 1 ? MESSAGE_BYTES :
				  i		     ? PIECE_BYTES :
						       HEADER_BYTES;

		memset(rig->buffer[i], 'a' + (int)i, length);
		rig->sges[i] = (struct ibv_sge){ (uintptr_t)rig->buffer[i], length, rig->mr->lkey };
		rig->pieces[i] = (struct ibv_data_buf){ rig->buffer[i], length };
	}
}

static enum ibv_wr_opcode opcode_of(const struct row *row)
{
	if (row->work == WORK_READ)
		return IBV_WR_RDMA_READ;
	return row->work == WORK_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
}

static void prepare_requests(struct rig *rig)
{
	const struct row *row = &rig->row;

	for (unsigned int i = 0; i < row->round_wrs; i++) {
		bool ends_list = row->burst || i + 1 == row->round_wrs;

		rig->recv_wr[i] = (struct ibv_recv_wr){
			.next = ends_list ? NULL : &rig->recv_wr[i + 1],
			.sg_list = rig->sges,
			.num_sge = 1,
		};
		rig->send_wr[i] = (struct ibv_send_wr){
			.next = ends_list ? NULL : &rig->send_wr[i + 1],
			.sg_list = rig->sges,
			.num_sge = (int)row->sges,
			.opcode = opcode_of(row),
			.send_flags = (ends_list ? IBV_SEND_SIGNALED : 0) |
				      (row->inline_data ? IBV_SEND_INLINE : 0),
			.wr.rdma = { rig->sges[0].addr, rig->mr->rkey },
		};
	}
}

struct rig *rig_create(struct ibv_pd *pd, const char *row_name)
{
	struct row row = row_parse(row_name);
	size_t size = roundup(sizeof(struct rig) + row.qps * sizeof(struct lane), 64);
	struct rig *rig = memset(need(aligned_alloc(64, size), "a rig"), 0, size);
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

	must(mana_sim_set_faults(row.capped ? "max-cqe=2048" : "", 1));
	rig->row = row;
	rig->max_send_sge = row.burst ? MAX_SGES : row.sges;
	rig->mr = need(ibv_reg_mr(pd, rig->buffer, sizeof(rig->buffer), access), "an MR");
	prepare_data(rig);
	prepare_requests(rig);
	create_domain(rig, pd);
	create_cq(rig, pd->context);
	if (row.srq)
		create_srq(rig);
	for (unsigned int i = 0; i < row.qps; i++)
		create_lane(rig, &rig->lanes[i]);
	shuffle_lanes(rig);
	if (!row.srq && (row.work == WORK_RECV || row.work == WORK_ANSWER))
		for (unsigned int i = 0; i < row.qps * row.round_wrs; i++)
			rig_post_receive(rig, rig->lanes[i / row.round_wrs].qp, rig->mr);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	for (unsigned int i = 0; i < rig->row.qps; i++)
		if (rig->lanes[i].qp)
			must(ibv_destroy_qp(rig->lanes[i].qp));
	if ((rig->srq && ibv_destroy_srq(rig->srq)) || ibv_destroy_cq(rig->cq) ||
	    (rig->td && (ibv_dealloc_pd(rig->domain) || ibv_dealloc_td(rig->td))) ||
	    ibv_dereg_mr(rig->mr))
		errx(1, "%s: cannot free the rig", rig->row.name);
	free(rig);
}
