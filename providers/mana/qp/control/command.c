// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's commands that create and destroy a QP. */
#include "qp/control/control.h"

int mana_qp_kernel_create(struct mana_qp *qp, const struct mana_kernel_qp_attr *attr,
			  struct uverbs_span driver_req, struct uverbs_span driver_resp)
{
	struct ibv_qp *ibv = &qp->ibv;
	struct ib_uverbs_ex_create_qp req = {
		.user_handle = (uintptr_t)ibv,
		.pd_handle = ibv->pd->handle,
		.send_cq_handle = attr->send_cq_handle,
		.recv_cq_handle = attr->recv_cq_handle,
		.max_send_wr = attr->cap.max_send_wr,
		.max_recv_wr = attr->cap.max_recv_wr,
		.max_send_sge = attr->cap.max_send_sge,
		.max_recv_sge = attr->cap.max_recv_sge,
		.sq_sig_all = !!qp->forced_flags,
		.qp_type = ibv->qp_type,
		.comp_mask = attr->table ? IB_UVERBS_CREATE_QP_MASK_IND_TABLE : 0,
		.rwq_ind_tbl_handle = attr->table ? attr->table->ind_tbl_handle : 0,
	};
	struct ib_uverbs_ex_create_qp_resp resp = { 0 };
	int err;

	err = uverbs_cmd(&qp->ctx->kernel, UVERBS_EX(CREATE_QP), .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp), .driver_request = driver_req,
			 .driver_response = driver_resp);
	ibv->handle = resp.base.qp_handle;
	ibv->qp_num = resp.base.qpn;
	return err;
}

int mana_qp_kernel_destroy(struct mana_qp *qp)
{
	struct ib_uverbs_destroy_qp req = { .qp_handle = qp->ibv.handle };
	struct ib_uverbs_destroy_qp_resp resp = { 0 };

	/*
	 * The response counts the events that our thread read from the kernel, which is of no use.
	 * qp->async_events counts those that the application has to acknowledge.
	 */
	return uverbs_destroyed(uverbs_cmd(&qp->ctx->kernel, IB_USER_VERBS_CMD_DESTROY_QP,
					   .request = UVERBS_SPAN(req),
					   .response = UVERBS_SPAN(resp)));
}
