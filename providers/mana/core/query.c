// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device and port queries: the kernel's answers, corrected to what the adapter does. */
#include "core/core.h"

#include <stdio.h>

static void copy_device_attr(struct ibv_device_attr *attr,
			     const struct ib_uverbs_query_device_resp *resp)
{
	*attr = (struct ibv_device_attr){
		.node_guid = resp->node_guid,
		/* The driver leaves it 0. Each adapter is its own system image. */
		.sys_image_guid = resp->sys_image_guid ? resp->sys_image_guid : resp->node_guid,
		.max_mr_size = resp->max_mr_size,
		.page_size_cap = resp->page_size_cap,
		.vendor_id = resp->vendor_id,
		.vendor_part_id = resp->vendor_part_id,
		.hw_ver = resp->hw_ver,
		.max_qp = resp->max_qp,
		.max_qp_wr = resp->max_qp_wr,
		.device_cap_flags = resp->device_cap_flags,
		.max_sge = MIN(resp->max_sge, GDMA_MAX_RECV_SGE),
		.max_sge_rd = MIN(resp->max_sge_rd, GDMA_MAX_RECV_SGE),
		.max_cq = resp->max_cq,
		.max_cqe = resp->max_cqe,
		.max_mr = resp->max_mr,
		.max_pd = resp->max_pd,
		.max_qp_rd_atom = resp->max_qp_rd_atom,
		.max_res_rd_atom = resp->max_res_rd_atom,
		.max_qp_init_rd_atom = resp->max_qp_init_rd_atom,
		.atomic_cap = IBV_ATOMIC_NONE,
		.max_mw = resp->max_mw,
		.max_ah = resp->max_ah,
		.max_pkeys = resp->max_pkeys,
		.local_ca_ack_delay = resp->local_ca_ack_delay,
		.phys_port_cnt = resp->phys_port_cnt,
	};
	snprintf(attr->fw_ver, sizeof(attr->fw_ver), "%u.%u.%u", (uint16_t)(resp->fw_ver >> 32),
		 (uint16_t)(resp->fw_ver >> 16), (uint16_t)resp->fw_ver);
}

int mana_query_kernel(struct mana_context *ctx)
{
	struct ib_uverbs_ex_query_device req = { 0 };
	struct ib_uverbs_ex_query_device_resp resp = { 0 };
	struct ibv_device_attr_ex *attr = &ctx->attr;
	int err;

	err = uverbs_cmd(&ctx->kernel, UVERBS_EX(QUERY_DEVICE), .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp));
	if (err)
		return err;
	copy_device_attr(&attr->orig_attr, &resp.base);
	attr->device_cap_flags_ex = resp.device_cap_flags_ex;
	attr->rss_caps.supported_qpts = resp.rss_caps.supported_qpts;
	attr->rss_caps.max_rwq_indirection_tables = resp.rss_caps.max_rwq_indirection_tables;
	attr->rss_caps.max_rwq_indirection_table_size =
		resp.rss_caps.max_rwq_indirection_table_size;
	attr->max_wq_type_rq = resp.max_wq_type_rq;
	attr->raw_packet_caps = resp.raw_packet_caps;
	attr->max_dm_size = resp.max_dm_size;
	attr->phys_port_cnt_ex = resp.base.phys_port_cnt;
	return 0;
}

int mana_query_port(struct ibv_context *ibv, uint8_t port, struct ibv_port_attr *attr)
{
	struct mana_context *ctx = to_context(ibv);
	struct ib_uverbs_query_port req = { .port_num = port };
	struct ib_uverbs_query_port_resp resp = { 0 };
	int err;

	err = uverbs_cmd(&ctx->kernel, IB_USER_VERBS_CMD_QUERY_PORT, .request = UVERBS_SPAN(req),
			 .response = UVERBS_SPAN(resp));
	if (err)
		return verbs_refuse(ibv, err, "query port %u: the kernel refused", port);

	*attr = (struct ibv_port_attr){
		.state = resp.state,
		.max_mtu = resp.max_mtu,
		.active_mtu = resp.active_mtu,
		.gid_tbl_len = resp.gid_tbl_len,
		.port_cap_flags = resp.port_cap_flags,
		.max_msg_sz = resp.max_msg_sz,
		.pkey_tbl_len = resp.pkey_tbl_len,
		.max_vl_num = resp.max_vl_num,
		.active_width = resp.active_width,
		.active_speed = resp.active_speed,
		.phys_state = resp.phys_state,
		.link_layer = resp.link_layer,
		.flags = resp.flags,
	};
	/* Linux 6.12 reports 0. */
	if (mana_has_rdma(ctx) && (!attr->max_msg_sz || attr->max_msg_sz > GDMA_MAX_MESSAGE_BYTES))
		attr->max_msg_sz = GDMA_MAX_MESSAGE_BYTES;
	if (mana_has_rdma(ctx) && ctx->config.max_message_bytes)
		attr->max_msg_sz = ctx->config.max_message_bytes;
	return 0;
}
