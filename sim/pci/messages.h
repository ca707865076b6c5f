// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that a driver sends on the hardware channel, and their replies, as Linux 7.3's
 * mana and mana_ib lay them out. Fields that the model ignores are padding here.
 */
#ifndef SIM_PCI_MESSAGES_H
#define SIM_PCI_MESSAGES_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are read in place");

enum command_code {
	CMD_VERIFY_VERSION = 1,
	CMD_QUERY_RESOURCES = 2,
	CMD_LIST_DEVICES = 3,
	CMD_REGISTER_DEVICE = 4,
	CMD_DEREGISTER_DEVICE = 5,
	CMD_TEST_EQ = 10,
	CMD_CREATE_EQ = 12,
	CMD_DESTROY_EQ = 13,
	CMD_ALLOC_DOORBELL = 22,
	CMD_FREE_DOORBELL = 24,
	CMD_CREATE_REGION = 25,
	CMD_ADD_PAGES = 26,
	CMD_DESTROY_REGION = 27,
	CMD_CREATE_PD = 29,
	CMD_DESTROY_PD = 30,
	CMD_CREATE_MR = 31,
	CMD_DESTROY_MR = 32,
	CMD_QUERY_TIMEOUT = 84,
	CMD_ALLOC_DM = 96,
	CMD_DESTROY_DM = 97,

	CMD_QUERY_NIC = 0x20001,
	CMD_QUERY_NIC_COUNTERS = 0x20002,
	CMD_CONFIG_TX = 0x20003,
	CMD_CREATE_WQ = 0x20004,
	CMD_DESTROY_WQ = 0x20005,
	CMD_FENCE_RQ = 0x20006,
	CMD_CONFIG_RX = 0x20007,
	CMD_QUERY_PORT = 0x20008,
	CMD_QUERY_LINK = 0x2000a,

	CMD_QUERY_CAPS = 0x30001,
	CMD_CREATE_RNIC = 0x30002,
	CMD_DESTROY_RNIC = 0x30003,
	CMD_CONFIG_IP = 0x30004,
	CMD_CONFIG_MAC = 0x30005,
	CMD_CREATE_UD_QP = 0x30006,
	CMD_DESTROY_UD_QP = 0x30007,
	CMD_CREATE_CQ = 0x30008,
	CMD_DESTROY_CQ = 0x30009,
	CMD_CREATE_RC_QP = 0x3000a,
	CMD_DESTROY_QP = 0x3000b,
	CMD_MODIFY_QP = 0x3000d,
	CMD_CREATE_UC_QP = 0x30020,
	CMD_QUERY_COUNTERS = 0x30022,
	CMD_QUERY_CONGESTION = 0x30023,
};

#define STATUS_OK 0U
#define STATUS_REFUSED 1U /* The firmware's own codes are not public. */
#define STATUS_MORE_PAGES 0x105U
#define STATUS_UNSUPPORTED 0xffffffffU

enum {
	MESSAGE_MAX_BYTES = 4096,

	DEVICE_HWC = 1,
	DEVICE_NIC = 2,
	DEVICE_RNIC = 3,

	QUEUE_SQ = 1,
	QUEUE_RQ = 2,
	QUEUE_EQ = 4,
	RESOURCE_DOORBELL_PAGE = 27,
	NO_EQ = 0xffff,

	CAP_QUERY_TIMEOUT = 1 << 3,
	RNIC_WANTS_ERROR_CQES = 1 << 1,
	PD_ALLOWS_BUS_MRS = 1 << 0,
	PD_ALLOWS_FAST_MRS = 1 << 1,
	PD_SHORT_NUMBER = 1 << 2,
	RC_NO_MMQ = 1 << 1,
	RC_FIXED_SIZE_WQES = 1 << 3,
	RC_MSN_IN_WQE = 1 << 4,

	ADDRESS_ADD = 1,
	ADDRESS_REMOVE = 2,
};

struct message_header {
	uint32_t format;
	uint32_t code;
	uint16_t version;
	uint16_t id;
	uint32_t size;
};

/* What the three commands that create a QP begin with. */
struct qp_handles {
	uint64_t rnic;
	uint64_t pd;
	uint64_t send_cq;
	uint64_t recv_cq;
};

struct qp_limits {
	uint32_t doorbell_page;
	uint32_t send_wrs;
	uint32_t recv_wrs;
	uint32_t send_sges;
	uint32_t recv_sges;
};

struct request {
	struct message_header header;
	struct message_header wanted; /* The header that the reply is to have. */
	uint16_t device;
	uint16_t instance;
	uint32_t activity;
	union {
		uint8_t bytes[MESSAGE_MAX_BYTES - 40];
		uint32_t eq_id;
		uint32_t port_index;
		uint32_t pd_flags;
		uint64_t handle;
		struct {
			uint64_t min;
			uint64_t max;
		} protocol;
		struct {
			uint32_t type;
			uint32_t unused1[2];
			uint32_t doorbell_page;
			uint64_t region;
			uint32_t unused2;
			uint32_t size_bytes;
			uint32_t throttle;
			uint32_t vector;
		} create_eq;
		struct {
			uint32_t type;
			uint32_t id;
		} destroy_eq;
		struct {
			uint32_t type;
			uint32_t count;
			uint32_t index; /* When allocating, the alignment. */
		} resource;
		struct {
			uint64_t length;
			uint32_t offset;
			uint32_t page_order;
			uint32_t total_pages;
			uint32_t count;
			uint64_t pages[504];
		} create_region;
		struct {
			uint64_t region;
			uint32_t count;
			uint32_t unused;
			uint64_t pages[505];
		} add_pages;
		struct {
			uint64_t pd;
			uint32_t type;
			uint32_t unused;
			union {
				struct {
					uint64_t region;
					uint64_t iova;
					uint32_t rights;
				} virtual;
				struct {
					uint64_t region;
					uint32_t rights;
				} zero_based;
				struct {
					uint32_t zero;
					uint32_t pages;
				} fast;
				struct {
					uint64_t dm;
					uint64_t offset;
					uint32_t rights;
					uint64_t length;
				} device;
			};
		} create_mr;
		struct {
			uint64_t length;
			uint32_t alignment;
			uint32_t flags;
		} alloc_dm;

		struct {
			uint64_t port;
			uint32_t pd;
			uint32_t doorbell_page;
		} config_tx;
		struct {
			uint64_t port;
			uint32_t type;
			uint32_t unused1;
			uint64_t wq_region;
			uint64_t cq_region;
			uint32_t wq_bytes;
			uint32_t cq_bytes;
			uint32_t unused2;
			uint32_t eq_id;
		} create_wq;
		struct {
			uint32_t type;
			uint64_t wq;
		} destroy_wq;
		struct {
			uint64_t port;
			uint16_t entries;
			uint16_t table_offset; /* Of the WQ handles, from the request's start. */
			int32_t receive;       /* Here and below, -1 is no change. */
			int32_t rss;
			uint8_t new_default;
			uint8_t new_key;
			uint8_t new_table;
			uint64_t default_wq;
			uint8_t key[40];
		} config_rx;

		struct {
			uint32_t eq_id;
			uint64_t flags;
		} create_rnic;
		struct {
			uint64_t rnic;
			uint32_t operation;
			uint32_t family;
			uint8_t reversed[16];
		} config_ip;
		struct {
			uint64_t rnic;
			uint32_t operation;
			uint8_t reversed[6];
		} config_mac;
		struct {
			uint64_t rnic;
			uint64_t region;
			uint32_t eq_id;
			uint32_t doorbell_page;
		} create_cq;
		struct {
			uint64_t rnic;
			uint64_t handle;
		} destroy;
		struct {
			struct qp_handles handles;
			uint64_t regions[5];
			uint64_t unused[2];
			uint64_t flags;
			struct qp_limits limits;
			uint8_t wqe_units;
		} create_rc;
		struct {
			struct qp_handles handles;
			uint64_t regions[3];
			uint64_t flags;
			struct qp_limits limits;
		} create_uc;
		struct {
			struct qp_handles handles;
			uint64_t regions[2];
			uint32_t type;
			struct qp_limits limits;
		} create_ud;
		struct {
			uint64_t rnic;
			uint64_t qp;
			uint64_t mask;
			uint32_t state;
			uint32_t mtu;
			uint32_t rq_psn;
			uint32_t sq_psn;
			uint32_t dest_qpn;
			uint32_t max_dest_reads;
			uint32_t retry_count;
			uint32_t rnr_retry;
			uint32_t min_rnr_timer;
			uint32_t rate_limit;
			uint8_t src_ip[16]; /* All four addresses are reversed. */
			uint8_t dest_ip[16];
			uint8_t src_mac[6];
			uint8_t dest_mac[6];
			uint8_t families[2];
			uint8_t hop_limit;
			uint8_t dscp;
			uint16_t src_port;
			uint16_t dest_port;
			uint32_t flow_label;
			uint64_t unused;
			uint32_t qkey;
			uint32_t access;
			uint8_t timeout;
			uint8_t max_reads;
		} modify_qp;
	};
};

struct reply {
	struct message_header header;
	uint16_t device;
	uint16_t instance;
	uint32_t activity;
	uint32_t status;
	uint32_t unused;
	union {
		uint8_t bytes[MESSAGE_MAX_BYTES - 32];
		uint32_t id;
		uint32_t timeout_ms;
		struct {
			uint64_t handle;
			uint32_t ids[5]; /* A PD's or a CQ's id, an MR's keys or a QP's queues. */
		} created;
		struct {
			uint64_t protocol;
			uint64_t flags;
		} version;
		struct {
			uint32_t status;
			uint32_t sqs;
			uint32_t rqs;
			uint32_t cqs;
			uint32_t eqs;
			uint32_t doorbell_pages;
			uint32_t keys;
			uint32_t unused[2];
			uint32_t vectors;
		} resources;
		struct {
			uint32_t count;
			uint32_t unused;
			uint32_t types[3];
		} devices;
		struct {
			uint32_t pd;
			uint32_t bus_key;
			uint32_t doorbell_page;
		} registered;

		struct {
			uint64_t flags[4];
			uint16_t ports;
			uint32_t eqs;
			uint16_t frame_bytes;
		} nic;
		struct {
			uint32_t sqs;
			uint32_t rqs;
			uint32_t table_entries;
			uint32_t unused;
			uint8_t mac[6];
			uint64_t handle;
		} port;
		struct {
			uint32_t qos_mbps;
			uint32_t qos_unconfigured;
			uint32_t mbps;
		} link;
		struct {
			uint16_t port_offset;
			uint8_t short_oob_allowed;
		} config_tx;
		struct {
			uint32_t id;
			uint32_t cq_id;
			uint64_t handle;
		} create_wq;

		struct {
			uint32_t max_sq_id;
			uint32_t max_rq_id;
			uint32_t max_cq_id;
			uint32_t qps;
			uint32_t cqs;
			uint32_t mrs;
			uint32_t pds;
			uint32_t inbound_reads;
			uint32_t outbound_reads;
			uint32_t windows;
			uint32_t srqs;
			uint32_t ring_bytes[4];
			uint32_t send_sges;
			uint32_t recv_sges;
			uint32_t inline_bytes;
			uint64_t features;
		} caps;
		uint64_t counters[34];
	};
};

/* The least that a request must hold for the model to read this member. */
#define THROUGH(member) (offsetof(struct request, member) + sizeof(((struct request *)0)->member))

static_assert(sizeof(struct request) == MESSAGE_MAX_BYTES, "request");
static_assert(sizeof(struct reply) == MESSAGE_MAX_BYTES, "reply");
static_assert(offsetof(struct request, create_eq.vector) == 76, "create_eq");
static_assert(offsetof(struct request, create_mr.fast.pages) == 60, "create_mr");
static_assert(offsetof(struct request, create_mr.device.length) == 80, "create_mr");
static_assert(offsetof(struct request, config_rx.key) == 72, "config_rx");
static_assert(offsetof(struct request, create_rc.flags) == 128, "create_rc");
static_assert(offsetof(struct request, create_rc.wqe_units) == 156, "create_rc");
static_assert(offsetof(struct request, modify_qp.timeout) == 176, "modify_qp");
static_assert(offsetof(struct reply, nic.frame_bytes) == 72, "nic");
static_assert(offsetof(struct reply, caps.features) == 104, "caps");
static_assert(offsetof(struct reply, counters[33]) == 32 + 33 * 8, "counters");

#endif
