// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The cheapest way to move data: one thread that owns its QP and CQ, and so takes no lock. It
 * copies an array with RDMA WRITEs in batches, each with one doorbell and one completion.
 *
 * Usage: example-polling [DEVICE [GID_INDEX]]
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "loopback.h"

#define WRITES 4096
#define BATCH 32
#define DEPTH (4 * BATCH)

static struct {
	char source[WRITES][64];
	char target[WRITES][64];
} data;

/* With a thread domain, the program promises that only one thread at a time uses the QP. */
static struct ibv_qp *create_qp(struct ibv_pd *parent_domain, struct ibv_cq_ex *cq)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.send_cq = ibv_cq_ex_to_cq(cq),
		.recv_cq = ibv_cq_ex_to_cq(cq),
		.cap = { .max_send_wr = DEPTH, .max_send_sge = 1 },
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = parent_domain,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	return need(ibv_create_qp_ex(parent_domain->context, &attr), "ibv_create_qp_ex");
}

/* Only the last WRITE is signalled. Its wr_id says how many are done when it completes. */
static void post_batch(struct ibv_qp_ex *qp, const struct ibv_mr *mr, unsigned int first)
{
	ibv_wr_start(qp);
	for (unsigned int i = first; i < first + BATCH; i++) {
		qp->wr_id = i + 1;
		qp->wr_flags = i + 1 == first + BATCH ? IBV_SEND_SIGNALED : 0;
		ibv_wr_rdma_write(qp, mr->rkey, (uintptr_t)data.target[i]);
		ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)data.source[i], sizeof(data.source[i]));
	}
	check(ibv_wr_complete(qp), "ibv_wr_complete");
}

static void poll_completions(struct ibv_cq_ex *cq, unsigned int *done)
{
	struct ibv_poll_cq_attr attr = {};
	int error = ibv_start_poll(cq, &attr);

	if (error == ENOENT)
		return;
	check(error, "ibv_start_poll");
	do {
		if (cq->status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "%s", ibv_wc_status_str(cq->status));
		*done = cq->wr_id;
	} while (!(error = ibv_next_poll(cq)));
	ibv_end_poll(cq);
	check(error == ENOENT ? 0 : error, "ibv_next_poll");
}

static void copy(struct ibv_pd *parent_domain, const struct ibv_mr *mr, int gid_index)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = DEPTH,
					    .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
					    .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED };
	struct ibv_cq_ex *cq = need(ibv_create_cq_ex(mr->context, &attr), "ibv_create_cq_ex");
	struct ibv_qp *writer = create_qp(parent_domain, cq), *peer = create_qp(parent_domain, cq);
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(writer);

	connect_loopback(writer, peer, gid_index);
	connect_loopback(peer, writer, gid_index);
	for (unsigned int posted = 0, done = 0; done < WRITES; poll_completions(cq, &done))
		for (; posted < WRITES && posted - done + BATCH <= DEPTH; posted += BATCH)
			post_batch(qp, mr, posted);

	check(ibv_destroy_qp(writer), "ibv_destroy_qp");
	check(ibv_destroy_qp(peer), "ibv_destroy_qp");
	check(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), "ibv_destroy_cq");
}

int main(int argc, char **argv)
{
	struct ibv_parent_domain_init_attr domain = {};
	struct ibv_td_init_attr td = {};
	struct ibv_context *context;
	struct ibv_pd *parent;
	struct ibv_mr *mr;
	int gid_index;

	context = open_from_arguments(argc, argv, &gid_index);
	domain.pd = need(ibv_alloc_pd(context), "ibv_alloc_pd");
	domain.td = need(ibv_alloc_td(context, &td), "ibv_alloc_td");
	parent = need(ibv_alloc_parent_domain(context, &domain), "ibv_alloc_parent_domain");
	mr = need(ibv_reg_mr(domain.pd, &data, sizeof(data),
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		  "ibv_reg_mr");

	for (int i = 0; i < WRITES; i++)
		snprintf(data.source[i], sizeof(data.source[i]), "message %d", i);
	copy(parent, mr, gid_index);
	if (memcmp(data.source, data.target, sizeof(data.source)))
		errx(EXIT_FAILURE, "the copy differs");
	printf("%d WRITEs arrived intact\n", WRITES);

	check(ibv_dereg_mr(mr), "ibv_dereg_mr");
	check(ibv_dealloc_pd(parent), "ibv_dealloc_pd");
	check(ibv_dealloc_td(domain.td), "ibv_dealloc_td");
	check(ibv_dealloc_pd(domain.pd), "ibv_dealloc_pd");
	return ibv_close_device(context);
}
