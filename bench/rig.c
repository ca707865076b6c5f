// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Makes the verbs objects and the work requests that a row asks for. */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/bench.h"

#define DEFAULT_DEPTH 128
#define CQ_ENTRIES 2048
#define MAX_COUNT 65536

static const char *const work_names[] = {
	[WORK_SEND] = "send",	    [WORK_WRITE] = "write", [WORK_READ] = "read",
	[WORK_LIST] = "list",	    [WORK_RECV] = "recv",   [WORK_EMPTY] = "empty",
	[WORK_NOTHING] = "nothing",
};

static bool parse_count(const char *word, const char *unit, unsigned int *count)
{
	char *end;
	unsigned long value = strtoul(word, &end, 10);

	if (strcmp(end, unit) || !value || value > MAX_COUNT)
		return false;
	*count = value;
	return true;
}

static void parse_option(struct row *row, const char *word)
{
	if (!strcmp(word, "td"))
		row->lock_free = true;
	else if (!strcmp(word, "ex"))
		row->new_api = true;
	else if (!strcmp(word, "srq"))
		row->srq = true;
	else if (!parse_count(word, "qp", &row->qps) && !parse_count(word, "wr", &row->depth))
		errx(2, "%s: '%s' is not td, ex, srq, <N>qp or <N>wr", row->name, word);
}

/* A name is a kind of work and then its options, with dots between: "write.td.1000qp". */
struct row row_parse(const char *name)
{
	struct row row = { .name = name, .qps = 1, .depth = DEFAULT_DEPTH };
	char *rest = strdupa(name);
	const char *word = strsep(&rest, ".");

	while (strcmp(word, work_names[row.work]))
		if (row.work++ == WORK_NOTHING)
			errx(2, "%s: '%s' is not send, write, read, list, recv, empty or nothing",
			     name, word);
	while ((word = strsep(&rest, ".")))
		parse_option(&row, word);
	return row;
}

static void *need(void *object, const char *what)
{
	if (!object)
		err(1, "cannot make %s", what);
	return object;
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
		.cqe = CQ_ENTRIES,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = rig->row.lock_free ? IBV_CREATE_CQ_ATTR_SINGLE_THREADED : 0,
	};

	if (rig->row.lock_free || rig->row.new_api) {
		rig->cq_ex = need(ibv_create_cq_ex(context, &attr), "an extended CQ");
		rig->cq = ibv_cq_ex_to_cq(rig->cq_ex);
	} else {
		rig->cq = need(ibv_create_cq(context, CQ_ENTRIES, NULL, NULL, 0), "a CQ");
	}
}

/* An SRQ sizes its private buffers by what it holds when a QP joins, so it starts with one. */
static void create_srq(struct rig *rig)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = rig->row.depth, .max_sge = 1 } };
	struct ibv_recv_wr *bad;

	rig->srq = need(ibv_create_srq(rig->domain, &attr), "an SRQ");
	if ((errno = ibv_post_srq_recv(rig->srq, &rig->recv_wr, &bad)))
		err(1, "ibv_post_srq_recv");
}

struct ibv_qp *rig_create_qp(const struct rig *rig)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = rig->cq,
		.recv_cq = rig->cq,
		.srq = rig->srq,
		.cap = { .max_send_wr = rig->row.depth,
			 .max_recv_wr = rig->srq ? 0 : rig->row.depth,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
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

/* The format is the provider's choice, so check that it is the one that the report will name. */
static void connect_lane(struct rig *rig, struct lane *lane)
{
	const char *format = getenv("MANA_WQE_FORMAT");

	lane->qp = rig_create_qp(rig);
	lane->qp_ex = rig->row.new_api ? ibv_qp_to_qp_ex(lane->qp) : NULL;
	lane->adapter = idle_qp_of(lane->qp);
	if (format && lane->adapter->extended != !strcmp(format, "extended"))
		errx(1, "the QP's format is not %s", format);
	idle_connect(lane->qp, IBV_MTU_1024, FIRST_PSN);
}

static void prepare_requests(struct rig *rig)
{
	enum work work = rig->row.work;

	rig->sge = (struct ibv_sge){ (uintptr_t)rig->buffer, MESSAGE_BYTES, rig->mr->lkey };
	rig->recv_wr = (struct ibv_recv_wr){ .sg_list = &rig->sge, .num_sge = 1 };
	rig->wrs_per_round = work == WORK_LIST ? LIST_WRS : 1;
	for (unsigned int i = 0; i < rig->wrs_per_round; i++) {
		bool last = i + 1 == rig->wrs_per_round;

		rig->send_wr[i] = (struct ibv_send_wr){
			.next = last ? NULL : &rig->send_wr[i + 1],
			.sg_list = &rig->sge,
			.num_sge = 1,
			.opcode = work == WORK_SEND ? IBV_WR_SEND :
				  work == WORK_READ ? IBV_WR_RDMA_READ :
						      IBV_WR_RDMA_WRITE,
			.send_flags = last ? IBV_SEND_SIGNALED : 0,
			.wr.rdma = { rig->sge.addr, rig->mr->rkey },
		};
	}
}

struct rig *rig_create(struct ibv_pd *pd, const struct row *row)
{
	size_t size = sizeof(struct rig) + row->qps * sizeof(struct lane);
	struct rig *rig = memset(need(aligned_alloc(64, size), "a rig"), 0, size);

	rig->row = *row;
	rig->mr = need(ibv_reg_mr(pd, rig->buffer, MESSAGE_BYTES, IBV_ACCESS_LOCAL_WRITE), "an MR");
	prepare_requests(rig);
	create_domain(rig, pd);
	create_cq(rig, pd->context);
	if (row->srq)
		create_srq(rig);
	for (unsigned int i = 0; i < row->qps; i++)
		connect_lane(rig, &rig->lanes[i]);
	return rig;
}

void rig_destroy(struct rig *rig)
{
	for (unsigned int i = 0; i < rig->row.qps; i++)
		if ((errno = ibv_destroy_qp(rig->lanes[i].qp)))
			err(1, "ibv_destroy_qp");
	if ((rig->srq && ibv_destroy_srq(rig->srq)) || ibv_destroy_cq(rig->cq) ||
	    (rig->td && (ibv_dealloc_pd(rig->domain) || ibv_dealloc_td(rig->td))) ||
	    ibv_dereg_mr(rig->mr))
		errx(1, "%s: cannot free the rig", rig->row.name);
	free(rig);
}
