// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What each kernel says of a device, its port and its GIDs. */
#include <limits.h>
#include <string.h>

#include "command.h"
#include "kernel-headers/newer_uapi.h"
#include "sim/host/adapter/model.h"

#define PAGES_4K_TO_2M 0x3ff000
#define ETHERNET_MAX_PDS 0x6000

/* The kernel's numbers. */
enum {
	PORT_DOWN = 1,
	PORT_ACTIVE = 4,
	LINK_DISABLED = 3,
	LINK_UP = 5,
	MTU_4096 = 5,
	WIDTH_4X = 2,
	SPEED_EDR = 32,
	LINK_LAYER_ETHERNET = 2,
};

uint8_t uverbs_port_state(const struct host_port *port)
{
	return port->up ? PORT_ACTIVE : PORT_DOWN;
}

uint8_t uverbs_link_state(const struct host_port *port)
{
	return port->up ? LINK_UP : LINK_DISABLED;
}

/* The driver rounds the interface's MTU down, and allows nothing for headers. */
static uint8_t active_mtu(const struct host_port *port)
{
	uint8_t mtu = 1;

	while (mtu < MTU_4096 && 256U << mtu <= port->mtu_bytes)
		mtu++;
	return mtu;
}

uint64_t uverbs_device_flags(unsigned int device)
{
	uint64_t flags = IB_UVERBS_DEVICE_RC_RNR_NAK_GEN;

	if (device == HOST_DEVICE_RDMA && kernel_is_next() &&
	    nic_features(model_nic()) & NIC_FEATURE_EXTENDED_WQES)
		flags |= IB_UVERBS_DEVICE_MEM_MGT_EXTENSIONS;
	return flags;
}

void device_query(struct context *context, struct ib_uverbs_ex_query_device_resp *response)
{
	bool rdma = context->device == HOST_DEVICE_RDMA;
	uint32_t reads = rdma ? NIC_MAX_READS : 0;

	*response = (struct ib_uverbs_ex_query_device_resp){
		.base = {
			.node_guid = host_device_guid_be(host_config(), context->device),
			.max_mr_size = UINT64_MAX,
			.page_size_cap = PAGES_4K_TO_2M,
			.max_qp = MAX_QPS,
			.max_qp_wr = MAX_QP_WR,
			.device_cap_flags = uverbs_device_flags(context->device),
			.max_sge = NIC_MAX_RECV_SGE, /* The lesser of send and receive. */
			.max_sge_rd = NIC_MAX_RECV_SGE,
			.max_cq = MAX_CQS,
			.max_cqe = MAX_QP_WR,
			.max_mr = NIC_MAX_MRS,
			.max_pd = rdma ? NIC_MAX_PDS : ETHERNET_MAX_PDS,
			.max_qp_rd_atom = reads,
			.max_qp_init_rd_atom = reads,
			.max_res_rd_atom = reads * MAX_QPS,
			.max_ah = INT_MAX,
			.max_pkeys = 1,
			.local_ca_ack_delay = 16,
			.phys_port_cnt = host_port_count(host_config(), context->device),
		},
		.device_cap_flags_ex = uverbs_device_flags(context->device),
		.raw_packet_caps = rdma ? 0 : IB_UVERBS_RAW_PACKET_CAP_IP_CSUM,
	};
	if (kernel_has_two_devices()) {
		response->base.vendor_id = MANA_PCI_VENDOR;
		response->base.vendor_part_id = rdma ? MANA_PART_RDMA : MANA_PART_ETHERNET;
	}
}

int device_query_port(struct context *context, uint64_t port,
		      struct ib_uverbs_query_port_resp *response)
{
	struct host_port now;

	if (!context_has_port(context, port))
		return EINVAL;
	now = host_port(port);
	*response = (struct ib_uverbs_query_port_resp){
		.state = uverbs_port_state(&now),
		.phys_state = uverbs_link_state(&now),
		.max_mtu = MTU_4096,
		.active_mtu = active_mtu(&now),
		.pkey_tbl_len = 1,
		.link_layer = LINK_LAYER_ETHERNET,
	};
	if (context->device != HOST_DEVICE_RDMA)
		return 0;
	response->active_width = WIDTH_4X;
	response->active_speed = SPEED_EDR;
	response->gid_tbl_len = HOST_GID_TABLE;
	response->port_cap_flags = host_port_capabilities(host_config(), context->device, port);
	if (kernel_is_recent())
		response->max_msg_sz = NIC_MAX_MESSAGE_BYTES;
	return 0;
}

int device_query_gid(struct context *context, uint64_t port, uint64_t index,
		     struct ib_uverbs_gid_entry *entry)
{
	struct host_gid gid;

	if (!context_has_port(context, port) || index >= HOST_GID_TABLE ||
	    context->device != HOST_DEVICE_RDMA)
		return EINVAL;
	gid = host_port(port).gids[index];
	if (!gid.ifindex)
		return ENODATA;
	*entry = (struct ib_uverbs_gid_entry){
		.gid_index = index,
		.port_num = port,
		.gid_type = IB_UVERBS_GID_TYPE_ROCE_V2,
		.netdev_ifindex = gid.ifindex,
	};
	memcpy(entry->gid, &gid.address, sizeof(entry->gid));
	return 0;
}
