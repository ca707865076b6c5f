// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two adapters, a wire and a clock in one thread, with the least of a driver for each. The driver
 * spells its formats in plain numbers and shares none of the model's definitions.
 */
#ifndef TESTS_NIC_RIG_H
#define TESTS_NIC_RIG_H

#include <string.h>

#include "sim/nic/nic.h"

/* Both sides use the ids, keys and addresses of the worked examples. */
enum {
	SQ_ID = 0x40,
	RQ_ID = 0x80,
	SEND_CQ_ID = 7,
	RECV_CQ_ID = 8,
	CQ_ENTRIES = 64,
	PD = 5,
	PAGE = 3,
	MTU = 1024,
	LKEY = 0x1234,
	RKEY = 0xbeef01,
	BUS_KEY = 0x9900,
	QKEY = 0x11111111,
};

#define LOCAL_ADDRESS 0x7f0012345000ULL
#define REMOTE_ADDRESS 0x1122334455667788ULL
#define BUS_ADDRESS 0x100000000ULL
#define MILLISECOND 1000000ULL

enum {
	RING_BYTES = 4096,
	DATA_BYTES = 1 << 19,
	WIRE_SLOTS = 64,
};

enum {
	SEND = 2,
	SEND_IMM,
	SEND_INV,
	WRITE,
	WRITE_IMM,
	READ,
	REG_MR = 10,
	LOCAL_INV = 12,
};

/* All that an adapter can reach, from BUS_ADDRESS. LKEY and RKEY both cover data. */
struct memory {
	_Alignas(64) uint8_t rings[NIC_QUEUES][2 * RING_BYTES];
	uint8_t cqs[2][RING_BYTES];
	uint8_t data[DATA_BYTES];
};

struct lane {
	unsigned int head, tail;
	struct slot {
		size_t length;
		struct nic_route route;
		uint8_t bytes[NIC_PACKET_MAX];
	} slots[WIRE_SLOTS];
};

enum which_cq {
	SEND_CQ,
	RECV_CQ
};

struct side {
	struct rig *rig;
	struct side *peer;
	struct nic nic;
	struct nic_qp qp;
	struct nic_cq cqs[2];
	struct nic_mr mrs[3];
	struct memory memory;
	struct lane inbox[NIC_LANES];

	/* The driver's state. */
	uint32_t heads[NIC_QUEUES];
	uint32_t consumed[2];
	uint32_t psn, ssn, rsn, fsn;
	bool after_mmq;

	/* What the adapter has told it. */
	unsigned int events, fatals, cqes_at_fatal;
	const char *detail;
	unsigned int frames;
	struct {
		size_t length;
		uint8_t bytes[NIC_FRAME_MAX];
	} sent[4];
};

/* Zero gives a connected legacy RC pair. */
struct options {
	enum nic_qp_type type;
	uint32_t wqe_bytes;
	uint32_t psn; /* By default 0x100. */
	const char *faults;
	uint64_t seed;
	unsigned int wire_slots;
	bool no_retries;
	bool unconnected;
};

struct rig {
	struct options options;
	struct side a, b;
	uint64_t now;
	bool peers_busy;
	void (*on_transmit)(struct side *from, const uint8_t *packet, size_t length);
};

/* There is one rig at a time: this ends the last. Each side's data gets a pattern of its own. */
struct rig *rig_open(struct options options);

struct nic_region rig_region(const struct side *side, const void *start, size_t length);
struct nic_qp_attr rig_qp_attr(struct side *side);
struct nic_qp_change rig_change(const struct side *side, enum nic_qp_state state);
void rig_connect(struct side *side);
void rig_faults(struct side *side, const char *spec);
uint8_t rig_pattern(const struct side *side, size_t offset);

/* Lets one adapter take what has arrived and send; returns whether anything happened. */
bool rig_step(struct side *side);

/* Runs both until nothing more happens: at this instant, or within that time. */
void rig_settle(struct rig *rig);
void rig_wait(struct rig *rig, uint64_t ns);

static inline uint64_t counter(const struct side *side, enum nic_stat stat)
{
	return nic_stats(&side->nic)->count[stat];
}

/* The driver */

struct sge {
	uint64_t address;
	uint32_t key;
	uint32_t length;
};

struct request {
	uint32_t type;
	uint32_t offset; /* Into the local data, and the remote. */
	uint32_t length;
	const struct sge *sges; /* Instead of the local data, if count is not 0. */
	uint32_t count;
	uint32_t value;
	uint64_t remote_address; /* With rkey, instead of the remote data. */
	uint32_t rkey;
	bool fence;
	bool unsignalled;
};

/* A WQE that a test may spoil before it is posted. */
struct draft {
	enum nic_queue queue;
	uint32_t bytes;
	uint32_t words[128];
};

void driver_reset(struct side *side);
struct draft draft_recv(struct request request);
struct draft draft_scatter(const struct side *side, struct request request);
struct draft draft_send(struct side *side, struct request request);
struct draft draft_datagram(struct side *side, uint32_t qkey, uint32_t length);
void write_wqe(struct side *side, const struct draft *draft);
void ring_queue(struct side *side, enum nic_queue queue, uint32_t count);
void post_draft(struct side *side, struct draft draft);
void post_request(struct side *side, struct request request);

#define post(side, ...) post_request(side, (struct request){ __VA_ARGS__ })
#define post_recv(side, ...) post_draft(side, draft_recv((struct request){ __VA_ARGS__ }))

uint32_t *rollback_area(struct side *side);
void arm_psn(struct side *side, uint32_t psn);
void ring_cq(struct side *side, enum which_cq which, uint32_t index, bool arm);

/* The next CQE's words, or null. */
const uint32_t *poll_cq(struct side *side, enum which_cq which);

#endif
