// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The driver data that userspace exchanges with the kernel's mana_ib. Installed kernel headers
 * often predate it, so we declare it ourselves. Fields are in host order.
 */
#ifndef MANA_ABI_H
#define MANA_ABI_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#define MANA_DRIVER_ID 20
#define MANA_UVERBS_ABI_VERSION 1
#define MANA_PCI_VENDOR 0x1414
#define MANA_PCI_DEVICE 0x00ba /* The virtual function, which a VM has. */
#define MANA_PCI_DEVICE_PF 0x00b9
#define MANA_PCI_DEVICE_PF2 0x00c1

/* vendor_part_id. Linux 6.12 has one device for both jobs, and reports 0. */
enum {
	MANA_PART_ETHERNET = 2,
	MANA_PART_RDMA = 3,
};

enum {
	MANA_IB_UCNTX_ALLOC_PDN_SUPPORT = 1 << 0,
	MANA_IB_UCNTX_RC_EXT_SUPPORT = 1 << 1,
	MANA_IB_UCNTX_RC_SQ_POW2_SUPPORT = 1 << 2,
};

struct mana_abi_context_resp {
	uint64_t features;
};

enum {
	MANA_IB_PD_SHORT_PDN = 1 << 0,
};

struct mana_abi_pd_req {
	uint32_t mask;
	uint32_t reserved;
};

struct mana_abi_pd_resp {
	uint32_t pdn;
	uint32_t reserved;
};

enum {
	MANA_IB_CREATE_RNIC_CQ = 1 << 0,
};

/* The id of an Ethernet CQ, until a queue is bound to it. */
#define MANA_ABI_NO_ID UINT32_MAX

struct mana_abi_cq_req {
	uint64_t ring;
	uint16_t flags;
	uint16_t reserved[3];
};

struct mana_abi_cq_resp {
	uint32_t id;
	uint32_t reserved;
};

enum mana_abi_rc_queue {
	MANA_ABI_RC_REQUESTER_SQ,
	MANA_ABI_RC_RESPONDER_SQ,
	MANA_ABI_RC_REQUESTER_RQ,
	MANA_ABI_RC_RESPONDER_RQ,
	MANA_ABI_RC_QUEUES,
};

enum {
	MANA_IB_RC_QP_FIXED_WQE = 1 << 0,
	MANA_IB_RC_MMQ_CREATE = 1 << 1,
};

struct mana_abi_rc_req {
	uint64_t ring[MANA_ABI_RC_QUEUES];
	uint32_t size_bytes[MANA_ABI_RC_QUEUES];
	/* Kernels without MANA_IB_UCNTX_RC_EXT_SUPPORT end here. */
	uint64_t mmq_ring;
	uint32_t mmq_size_bytes;
	uint32_t mask;
};

struct mana_abi_rc_resp {
	uint32_t id[MANA_ABI_RC_QUEUES];
	/* Kernels without MANA_IB_UCNTX_RC_EXT_SUPPORT end here. */
	uint32_t mmq_id;
	uint32_t reserved;
};

enum mana_abi_uc_queue {
	MANA_ABI_UC_SQ,
	MANA_ABI_UC_RQ,
	MANA_ABI_UC_MMQ,
	MANA_ABI_UC_QUEUES,
};

struct mana_abi_uc_req {
	uint64_t ring[MANA_ABI_UC_QUEUES];
	uint32_t size_bytes[MANA_ABI_UC_QUEUES];
	uint32_t mask;
};

struct mana_abi_uc_resp {
	uint32_t id[MANA_ABI_UC_QUEUES];
	uint32_t reserved;
};

struct mana_abi_raw_req {
	uint64_t ring;
	uint32_t size_bytes;
	uint32_t port;
};

struct mana_abi_raw_resp {
	uint32_t sq_id;
	uint32_t cq_id;
	uint32_t tx_vp_offset;
	uint32_t reserved;
};

struct mana_abi_wq_req {
	uint64_t ring;
	uint32_t size_bytes;
	uint32_t reserved;
};

#define MANA_ABI_RSS_KEY_BYTES 40
#define MANA_ABI_RSS_MAX_ENTRIES 64
#define MANA_ABI_RSS_TOEPLITZ 1

struct mana_abi_rss_req {
	uint64_t hash_fields;
	uint8_t function;
	uint8_t reserved[7];
	uint32_t key_bytes;
	uint8_t key[MANA_ABI_RSS_KEY_BYTES];
	uint32_t port;
};

struct mana_abi_rss_resp {
	uint64_t count;
	struct {
		uint32_t cq_id;
		uint32_t wq_id;
	} entry[MANA_ABI_RSS_MAX_ENTRIES];
};

static_assert(sizeof(struct mana_abi_cq_req) == 16, "create CQ");
static_assert(sizeof(struct mana_abi_rc_req) == 64, "create RC QP");
static_assert(offsetof(struct mana_abi_rc_req, mmq_ring) == 48, "create RC QP, short form");
static_assert(sizeof(struct mana_abi_rc_resp) == 24, "RC QP response");
static_assert(sizeof(struct mana_abi_uc_req) == 40, "create UC QP");
static_assert(sizeof(struct mana_abi_uc_resp) == 16, "UC QP response");
static_assert(sizeof(struct mana_abi_raw_req) == 16, "create raw QP");
static_assert(sizeof(struct mana_abi_raw_resp) == 16, "raw QP response");
static_assert(sizeof(struct mana_abi_wq_req) == 16, "create WQ");
static_assert(sizeof(struct mana_abi_rss_req) == 64, "create RSS QP");
static_assert(sizeof(struct mana_abi_rss_resp) == 520, "RSS QP response");

#endif
