// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Raw packet QPs, WQs and indirection tables. */
#include "raw/raw.h"

#include <stdlib.h>

#include "core/memlock.h"
#include "cq/room.h"
#include "qp/control/control.h"

#define RAW_MAX_SEND_SGE 30

struct mana_ind_table {
	struct ibv_rwq_ind_table ibv;
	uint32_t count;
	struct mana_wq *wqs[MANA_ABI_RSS_MAX_ENTRIES];
};

static struct mana_ind_table *to_table(struct ibv_rwq_ind_table *ibv)
{
	return container_of(ibv, struct mana_ind_table, ibv);
}

/* Transmit and receive WQEs are sized alike. Applications count on these very sizes. */
static uint32_t ring_bytes_for(uint32_t max_wr, uint32_t max_sge)
{
	return mana_ring_bytes((uint64_t)max_wr * gdma_recv_wqe_bytes(MAX(max_sge, 1)));
}

static bool queue_fits(struct ibv_context *ibv, uint32_t max_wr, uint32_t max_sge,
		       uint32_t sge_limit)
{
	return max_wr <= (uint32_t)to_context(ibv)->attr.orig_attr.max_qp_wr &&
	       max_sge <= sge_limit;
}

/* The parent domain's context is the port's number. */
static uint32_t port_of(struct ibv_pd *pd)
{
	return MIN((uintptr_t)to_pd(pd)->parent.pd_context, UINT32_MAX);
}

int mana_raw_check_attr(struct ibv_context *ibv, struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_device_attr *device = &to_context(ibv)->attr.orig_attr;
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	uint32_t port = port_of(attr->pd);

	if (!port || port > device->phys_port_cnt)
		return verbs_refuse_probe(
			ibv, to_pd(attr->pd)->base == to_pd(attr->pd) ? EOPNOTSUPP : EINVAL,
			"create raw QP: it needs a parent domain whose pd_context is a port");
	if (attr->cap.max_inline_data)
		return verbs_refuse(ibv, EINVAL, "create raw QP: it has no inline data");

	if (attr->comp_mask & (IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)) {
		attr->send_cq = attr->recv_cq = NULL;
		attr->cap = (struct ibv_qp_cap){ 0 };
		if (!attr->rwq_ind_tbl || hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ ||
		    hash->rx_hash_key_len != MANA_ABI_RSS_KEY_BYTES || !hash->rx_hash_key)
			return verbs_refuse(
				ibv, EINVAL,
				"create RSS QP: it needs a table and a 40-byte Toeplitz key");
		return 0;
	}

	if (!attr->send_cq || !attr->recv_cq)
		return verbs_refuse(ibv, EINVAL, "create raw QP: it needs a CQ on both sides");
	if (!queue_fits(ibv, attr->cap.max_send_wr, attr->cap.max_send_sge, RAW_MAX_SEND_SGE))
		return verbs_refuse(ibv, EINVAL, "create raw QP: too many WRs or SGEs");
	return 0;
}

static int create_transmit(struct mana_qp *qp)
{
	uint32_t ring_bytes = ring_bytes_for(qp->cap.max_send_wr, qp->cap.max_send_sge);
	struct mana_abi_raw_req req = { .size_bytes = ring_bytes, .port = port_of(qp->ibv.pd) };
	struct mana_abi_raw_resp resp = { 0 };
	struct mana_kernel_qp_attr attr = { .cap = qp->cap };
	struct mana_raw_qp *raw = to_raw_qp(qp);
	int err = mana_cq_use_for_ethernet(mana_send_cq(qp));

	if (!err)
		err = mana_buf_alloc(&raw->ring, ring_bytes, MANADV_RES_TYPE_QP, to_pd(qp->ibv.pd),
				     &qp->ctx->allocators);
	if (err)
		return err;
	req.ring = (uintptr_t)raw->ring.data;
	attr.send_cq_handle = attr.recv_cq_handle = mana_send_cq(qp)->ethernet.handle;
	err = mana_qp_kernel_create(qp, &attr, UVERBS_SPAN(req), UVERBS_SPAN(resp));
	if (err)
		return err;
	raw->ring_bytes = ring_bytes;
	raw->sq_id = resp.sq_id;
	raw->tx_vp_offset = resp.tx_vp_offset;
	mana_send_cq(qp)->ethernet.id = resp.cq_id;
	return 0;
}

static int create_rss(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	struct mana_ind_table *table = to_table(attr->rwq_ind_tbl);
	struct mana_abi_rss_req req = {
		.hash_fields = attr->rx_hash_conf.rx_hash_fields_mask,
		.function = MANA_ABI_RSS_TOEPLITZ,
		.key_bytes = MANA_ABI_RSS_KEY_BYTES,
		.port = port_of(attr->pd),
	};
	struct mana_abi_rss_resp resp = { 0 };
	int err;

	memcpy(req.key, attr->rx_hash_conf.rx_hash_key, sizeof(req.key));
	err = mana_qp_kernel_create(qp, &(struct mana_kernel_qp_attr){ .table = &table->ibv },
				    UVERBS_SPAN(req), UVERBS_SPAN(resp));
	for (uint32_t i = 0; !err && i < table->count; i++) {
		table->wqs[i]->id = resp.entry[i].wq_id;
		to_cq(table->wqs[i]->ibv.cq)->ethernet.id = resp.entry[i].cq_id;
	}
	return err;
}

static int refuse_send(struct mana_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	*bad_wr = wr;
	return mana_refuse_send(&qp->ibv, MANA_REFUSE_RAW);
}

static int refuse_recv(struct mana_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	*bad_wr = wr;
	return mana_refuse_recv(&qp->ibv, MANA_REFUSE_RAW);
}

static int refuse_modify(struct mana_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	(void)attr;
	(void)mask;
	return verbs_refuse(qp->ibv.context, EOPNOTSUPP, "modify QP: raw QPs have no states");
}

static enum ibv_qp_state query_state(struct mana_qp *qp)
{
	return load_relaxed(&qp->state);
}

/*
 * Older DPDK may pick the RDMA device. Whether that has raw packet queues depends on the kernel, so
 * we ask it, and give advice only after it has refused.
 */
static int refuse_creation(struct mana_context *ctx, int err)
{
	struct ibv_context *ibv = to_ibv_context(ctx);

	if (err == EPERM)
		return verbs_refuse_probe(ibv, err, "create raw QP: it needs CAP_NET_RAW");
	if (err == EINVAL && ctx->attr.orig_attr.vendor_part_id == MANA_PART_RDMA)
		return verbs_refuse_limit(
			ibv, err,
			"create raw QP: the RDMA device refused it; choose the adapter's other device, which ibv_devices lists");
	return verbs_refuse(ibv, err, "create raw QP: no queue for it");
}

static int create(struct mana_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
	int err = attr->rwq_ind_tbl ? create_rss(qp, attr) : create_transmit(qp);

	return err ? refuse_creation(qp->ctx, err) : 0;
}

static void release(struct mana_qp *qp)
{
	mana_buf_free(&to_raw_qp(qp)->ring);
}

const struct mana_qp_ops mana_raw_ops = {
	.size_bytes = sizeof(struct mana_raw_qp),
	.create = create,
	.modify = refuse_modify,
	.query_state = query_state,
	.destroy = mana_qp_kernel_destroy,
	.release = release,
	.post_send = refuse_send,
	.post_recv = refuse_recv,
};

static int post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	*bad_wr = wr;
	return verbs_refuse_limit(wq->context, EOPNOTSUPP,
				  "post to WQ: raw packet queues are driven through manadv");
}

static int wq_kernel_create(struct mana_wq *wq, const struct ibv_wq_init_attr *attr)
{
	struct mana_context *ctx = to_context(wq->ibv.context);
	struct ib_uverbs_ex_create_wq req = {
		.wq_type = attr->wq_type,
		.user_handle = (uintptr_t)&wq->ibv,
		.pd_handle = attr->pd->handle,
		.max_wr = attr->max_wr,
		.max_sge = attr->max_sge,
	};
	struct ib_uverbs_ex_create_wq_resp resp = { 0 };
	struct mana_abi_wq_req driver_req = { .size_bytes = wq->ring_bytes };
	int err = mana_cq_use_for_ethernet(to_cq(attr->cq));

	if (!err)
		err = mana_buf_alloc(&wq->buf, wq->ring_bytes, MANADV_RES_TYPE_RWQ, to_pd(attr->pd),
				     &ctx->allocators);
	if (err)
		return err;
	req.cq_handle = to_cq(attr->cq)->ethernet.handle;
	driver_req.ring = (uintptr_t)wq->buf.data;
	err = uverbs_cmd(&ctx->kernel, UVERBS_EX(CREATE_WQ), .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp), .driver_request = UVERBS_SPAN(driver_req));
	wq->ibv.handle = resp.wq_handle;
	wq->ibv.wq_num = resp.wqn;
	return err;
}

static void wq_free(struct mana_wq *wq)
{
	mana_buf_free(&wq->buf);
	mana_pd_release(to_pd(wq->ibv.pd));
	free(wq);
}

struct ibv_wq *mana_create_wq(struct ibv_context *ibv, struct ibv_wq_init_attr *attr)
{
	struct mana_wq *wq;
	int err;

	if (attr->wq_type != IBV_WQT_RQ || (attr->comp_mask & ~IBV_WQ_INIT_ATTR_FLAGS) ||
	    (attr->comp_mask && attr->create_flags))
		return verbs_refuse_null(ibv, EOPNOTSUPP, "create WQ: unsupported type or flags");
	if (!attr->pd || !attr->cq ||
	    !queue_fits(ibv, attr->max_wr, attr->max_sge, GDMA_MAX_RECV_SGE))
		return verbs_refuse_null(ibv, EINVAL,
					 "create WQ: no PD or CQ, or too many WRs or SGEs");
	wq = calloc(1, sizeof(*wq));
	if (!wq)
		return verbs_refuse_null(ibv, ENOMEM, "create WQ");
	wq->ibv = (struct ibv_wq){
		.context = ibv,
		.pd = attr->pd,
		.cq = attr->cq,
		.state = IBV_WQS_RESET,
		.wq_type = attr->wq_type,
		.post_recv = post_wq_recv,
	};
	wq->max_wr = attr->max_wr;
	wq->ring_bytes = ring_bytes_for(attr->max_wr, attr->max_sge);
	wq->id = MANA_ABI_NO_ID;
	mana_pd_hold(to_pd(attr->pd));

	mana_control_lock(to_context(ibv));
	err = wq_kernel_create(wq, attr);
	to_cq(attr->cq)->users += !err;
	mana_control_unlock_and_run_deferred(to_context(ibv));
	if (err) {
		mana_explain_memlock(ibv, err);
		wq_free(wq);
		return verbs_refuse_null(ibv, err, "create WQ: no queue for it");
	}
	return &wq->ibv;
}

int mana_destroy_wq(struct ibv_wq *ibv)
{
	struct mana_context *ctx = to_context(ibv->context);
	struct ib_uverbs_ex_destroy_wq req = { .wq_handle = ibv->handle };
	struct ib_uverbs_ex_destroy_wq_resp resp = { 0 };
	int err;

	/* The driver raises no event about a WQ, so there is none to wait for. */
	mana_control_lock(ctx);
	err = uverbs_destroyed(uverbs_cmd(&ctx->kernel, UVERBS_EX(DESTROY_WQ),
					  .request = UVERBS_SPAN(req),
					  .response = UVERBS_SPAN(resp)));
	to_cq(ibv->cq)->users -= !err;
	mana_control_unlock_and_run_deferred(ctx);
	if (err)
		return verbs_refuse(ibv->context, err, "destroy WQ: the kernel refused");
	wq_free(to_wq(ibv));
	return 0;
}

struct ibv_rwq_ind_table *mana_create_rwq_ind_table(struct ibv_context *ibv,
						    struct ibv_rwq_ind_table_init_attr *attr)
{
	/* struct ib_uverbs_ex_create_rwq_ind_table, with room for its handles. */
	struct {
		uint32_t comp_mask;
		uint32_t log_size;
		uint32_t handles[MANA_ABI_RSS_MAX_ENTRIES];
	} req = { .log_size = attr->log_ind_tbl_size };
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = { 0 };
	struct mana_ind_table *table;
	size_t req_bytes;
	int err;

	if (attr->comp_mask || req.log_size > (uint32_t)__builtin_ctz(MANA_ABI_RSS_MAX_ENTRIES))
		return verbs_refuse_null(
			ibv, EINVAL, "create table: unknown comp_mask, or more than 64 entries");
	table = calloc(1, sizeof(*table));
	if (!table)
		return verbs_refuse_null(ibv, ENOMEM, "create table");
	table->count = BIT(req.log_size);
	for (uint32_t i = 0; i < table->count; i++) {
		table->wqs[i] = to_wq(attr->ind_tbl[i]);
		req.handles[i] = attr->ind_tbl[i]->handle;
	}

	req_bytes = sizeof(struct ib_uverbs_ex_create_rwq_ind_table) +
		    roundup(table->count * sizeof(req.handles[0]), sizeof(uint64_t));
	err = uverbs_cmd(&to_context(ibv)->kernel, UVERBS_EX(CREATE_RWQ_IND_TBL),
			 .request = { &req, req_bytes }, .response = UVERBS_SPAN(resp));
	if (err) {
		free(table);
		return verbs_refuse_null(ibv, err, "create table: the kernel refused");
	}
	table->ibv = (struct ibv_rwq_ind_table){ ibv, resp.ind_tbl_handle, resp.ind_tbl_num, 0 };
	return &table->ibv;
}

int mana_destroy_rwq_ind_table(struct ibv_rwq_ind_table *ibv)
{
	struct ib_uverbs_ex_destroy_rwq_ind_table req = { .ind_tbl_handle = ibv->ind_tbl_handle };
	int err;

	err = uverbs_destroyed(uverbs_cmd(&to_context(ibv->context)->kernel,
					  UVERBS_EX(DESTROY_RWQ_IND_TBL),
					  .request = UVERBS_SPAN(req)));
	if (err)
		return verbs_refuse(ibv->context, err, "destroy table: the kernel refused");
	free(to_table(ibv));
	return 0;
}
