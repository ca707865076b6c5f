// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes queues, and passes messages through them. */
#include "bench/exchange.h"

#include <sys/param.h>

#include "bench/need.h"
#include "sim/host/control.h"
#include "tests/idle/setup.h"

#define POLL_BATCH 16
#define STEP_NS 10000
#define PATIENCE_STEPS 100000

struct ibv_mr *register_buffer(struct ibv_pd *pd, void *buffer, size_t bytes)
{
	return need(ibv_reg_mr(pd, buffer, bytes, IBV_ACCESS_LOCAL_WRITE), "an MR");
}

struct ibv_cq *create_cq(struct ibv_pd *pd, unsigned int entries, struct ibv_comp_channel *channel)
{
	return need(ibv_create_cq(pd->context, (int)entries, NULL, channel, 0), "a CQ");
}

struct ibv_qp *create_loop(struct ibv_pd *pd, struct ibv_qp_init_attr attr)
{
	struct ibv_qp *qp;

	attr.qp_type = IBV_QPT_RC;
	attr.cap.max_send_sge = attr.cap.max_recv_sge = 1;
	qp = need(ibv_create_qp(pd, &attr), "a QP");
	setup_connect(qp, qp, IBV_MTU_1024, 0);
	return qp;
}

void move_to_error(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
}

void post_srq_receive(struct ibv_srq *srq, struct ibv_mr *mr)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, mr->length, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	must(ibv_post_srq_recv(srq, &wr, &bad));
}

struct ibv_srq *create_srq(struct ibv_mr *mr, unsigned int capacity, unsigned int wrs)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = capacity, .max_sge = 1 } };
	struct ibv_srq *srq = need(ibv_create_srq(mr->pd, &attr), "an SRQ");

	while (wrs--)
		post_srq_receive(srq, mr);
	return srq;
}

void post_receives(struct ibv_qp *qp, struct ibv_mr *mr, unsigned int count)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, EXCHANGE_BYTES, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	while (count--)
		must(ibv_post_recv(qp, &wr, &bad));
}

void post_sends(struct ibv_qp *qp, struct ibv_mr *mr, unsigned int count)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, EXCHANGE_BYTES, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};

	while (count--)
		must(ibv_post_send(qp, &wr, &bad));
}

void await_completions(struct ibv_cq *cq, unsigned int count, enum ibv_wc_status status)
{
	struct ibv_wc wcs[POLL_BATCH];
	unsigned int steps = 0;

	while (count) {
		int taken = ibv_poll_cq(cq, MIN(count, POLL_BATCH), wcs);

		if (taken < 0 || (!taken && ++steps > PATIENCE_STEPS))
			errx(1, "%u completions are missing", count);
		if (!taken)
			mana_sim_advance(STEP_NS);
		for (int i = 0; i < taken; i++, count--)
			if (wcs[i].status != status)
				errx(1, "a completion's status is '%s', not '%s'",
				     ibv_wc_status_str(wcs[i].status), ibv_wc_status_str(status));
	}
}
