// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's commands that create and destroy a QP. */
#include "qp/control/command.h"

#include "cq/relay.h"

/* A raw packet QP has no reservations. If it transmits, both of its sides name its send CQ. */
static uint32_t cq_handle(struct mana_qp *qp, const struct mana_cq_reservation *reservation)
{
	if (reservation->ring)
		return mana_cq_device_ring(reservation->ring)->kernel.handle;
	return qp->verbs.ibv.send_cq ? mana_send_cq(qp)->ethernet.handle : 0;
}

int mana_qp_kernel_create(struct mana_qp *qp, struct ibv_qp_cap cap,
			  const struct ibv_rwq_ind_table *table, struct uverbs_span driver_req,
			  struct uverbs_span driver_resp)
{
	struct ibv_qp *ibv = &qp->verbs.ibv;
	struct ib_uverbs_ex_create_qp req = {
		.user_handle = (uintptr_t)ibv,
		.pd_handle = ibv->pd->handle,
		.send_cq_handle = cq_handle(qp, &qp->send_reservation),
		.recv_cq_handle = cq_handle(qp, &qp->recv_reservation),
		.max_send_wr = cap.max_send_wr,
		.max_recv_wr = cap.max_recv_wr,
		.max_send_sge = cap.max_send_sge,
		.max_recv_sge = cap.max_recv_sge,
		.sq_sig_all = !!qp->sq.forced_flags,
		.qp_type = ibv->qp_type,
		.comp_mask = table ? IB_UVERBS_CREATE_QP_MASK_IND_TABLE : 0,
		.rwq_ind_tbl_handle = table ? table->ind_tbl_handle : 0,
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
	struct ib_uverbs_destroy_qp req = { .qp_handle = qp->verbs.ibv.handle };
	struct ib_uverbs_destroy_qp_resp resp = { 0 };

	/*
	 * The response counts the events that our thread read from the kernel, which is of no use.
	 * qp->async_events counts those that the application has to acknowledge.
	 */
	return uverbs_destroyed(uverbs_cmd(&qp->ctx->kernel, IB_USER_VERBS_CMD_DESTROY_QP,
					   .request = UVERBS_SPAN(req),
					   .response = UVERBS_SPAN(resp)));
}
