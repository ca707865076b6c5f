// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The members of the model's objects, all under the embedder's lock. Include nic.h instead. */
#ifndef SIM_NIC_OBJECTS_H
#define SIM_NIC_OBJECTS_H

#include <sys/queue.h>

enum {
	NIC_TABLE_BITS = 12,
	NIC_CQE_WORDS = 16,
	NIC_HELD_CQES = 1024,
	NIC_DELAYED_PACKETS = 128,
};

/* The first member of whatever a table holds. */
struct nic_entry {
	struct nic_entry *next;
	uint32_t id;
};

struct nic_table {
	struct nic_entry *buckets[1 << NIC_TABLE_BITS];
};

/* Memory whose bounds have been checked: as a nic_region, or the device's own if on_device. */
struct nic_view {
	uint64_t start;
	const uint64_t *pages;
	uint32_t page_shift;
	bool on_device;
};

struct nic_mr {
	struct nic_entry entry;
	struct nic_mr_attr attr;
	struct nic_view view;
	bool valid;
};

/* Indices run free from the number of entries. */
struct nic_cq {
	struct nic_entry entry;
	struct nic_view ring;
	uint32_t entries;
	uint32_t doorbell_page;
	uint32_t users;
	uint32_t slot;
	uint32_t owner;
	uint64_t produced;
	uint64_t rung; /* The last index that a doorbell named. */
	uint64_t last_unknown;
	bool ever_rung;
	bool armed;
	bool ethernet;
};

/* A work queue. Positions are in bytes, and run free. */
struct nic_wq {
	struct nic_entry entry;
	struct nic_view ring;
	uint32_t size_bytes; /* 0 if the QP has no such queue. */
	uint32_t head;	     /* From the last doorbell. */
	uint32_t tail;	     /* The oldest WQE that the device still needs. */
	uint32_t doorbell_page;
	uint32_t pd;
	enum nic_queue kind;
	struct nic_cq *cq;
	struct nic_qp *qp; /* Null for Ethernet. */
	bool ready;
	TAILQ_ENTRY(nic_wq) ready_link;
};

/* In order: sq.tail, position, fetch_position, sq.head; and unacked_psn, psn, unsent_psn. */
struct nic_requester {
	uint32_t position; /* The WQE being sent. Retransmission moves it back. */
	uint32_t psn;
	uint32_t unacked_psn;
	uint32_t unsent_psn;

	/* The first WQE not yet begun, and what it must carry. */
	uint32_t fetch_position;
	uint32_t fetch_read_position;
	uint32_t fetch_ssn;
	uint32_t fetch_rsn;
	uint32_t injected_error;
	bool fetch_counted;

	uint32_t fsn; /* Of the next MMQ WQE. */
	uint32_t msn;
	uint32_t reads;
	uint32_t armed_psn; /* Of the last PSN doorbell. Before the first, no PSN at all. */
	bool armed;

	bool rewound;	/* Since the last progress; further signs of the same loss are ignored. */
	bool rnr_wait;	/* The timer is an RNR delay. */
	bool rnr_probe; /* Send only the oldest WQE. */
	uint32_t retries;
	uint32_t rnr_retries;
};

struct nic_remote_range {
	uint64_t address;
	uint32_t key;
	uint32_t length;
};

struct nic_responder {
	uint32_t psn;
	uint32_t msn;
	bool nak_sent;

	uint32_t operation; /* Of the message under way, or 0. */
	uint32_t offset;
	struct nic_remote_range write;

	bool reading;
	uint32_t read_psn;
	uint32_t read_offset;
	struct nic_remote_range read;
};

struct nic_qp {
	struct nic_wq queues[NIC_QUEUES];
	enum nic_qp_type type;
	enum nic_qp_state state;
	uint32_t fixed_wqe_bytes;
	uint32_t mtu_shift;
	uint32_t absent_mmq_id;
	bool msn_in_wqe;
	bool rollback;
	bool own_peer;
	bool only_wakes; /* It is connected to its own host, and has carried only wake-ups. */
	struct nic_qp_change attr;
	struct nic_requester req;
	struct nic_responder resp;
	uint64_t deadline; /* NIC_NEVER if the timer is stopped, though it may still be listed. */
	bool timer_listed;
	LIST_ENTRY(nic_qp) timer_link;
};

struct nic_eth_wq {
	struct nic_wq wq;
	uint32_t segment; /* Of the oldest WQE, how many have gone out. */
};

struct nic_held_cqe {
	struct nic_cq *cq;
	uint32_t words[NIC_CQE_WORDS];
};

struct nic_delayed_packet {
	TAILQ_ENTRY(nic_delayed_packet) link;
	uint64_t due;
	size_t length;
	struct nic_route route;
	uint8_t bytes[NIC_PACKET_MAX];
};

TAILQ_HEAD(nic_packet_list, nic_delayed_packet);

struct nic_delay_line {
	struct nic_packet_list waiting; /* By due time. */
	struct nic_packet_list free;
	uint32_t count;
	uint32_t touched;
	uint64_t last_due;
	bool stalled;
};

/* What the faults have counted since they were set. */
struct nic_fault_counts {
	uint64_t packets;
	uint64_t send_wqes;
	uint64_t recv_wqes;
	uint64_t mmq_wqes;
	uint64_t commands;
};

TAILQ_HEAD(nic_wq_list, nic_wq);

struct nic {
	struct nic_ops ops;
	void *ctx;
	uint32_t features;
	bool error_cqes;
	bool removed;
	bool blocked; /* Every ready queue has found the wire full. */
	uint64_t now; /* Read at most once a call; NIC_NEVER until then. */
	uint64_t next_timer;
	uint64_t remove_at;
	uint64_t random;
	struct nic_wq_list ready;
	LIST_HEAD(, nic_qp) timers;
	struct nic_faults faults;
	struct nic_fault_counts seen;
	struct nic_delay_line delay[NIC_LANES];
	uint32_t held_count;
	struct nic_stats stats;

	struct nic_table send_queues;
	struct nic_table recv_queues;
	struct nic_table cqs;
	struct nic_table mrs;

	uint8_t scratch[NIC_FRAME_MAX];
	struct nic_held_cqe held[NIC_HELD_CQES];
	struct nic_delayed_packet delayed[NIC_LANES][NIC_DELAYED_PACKETS];
};

#endif
