// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One adapter: a PCI function and its firmware, around the model in sim/nic. A single thread
 * serves every adapter, so nothing here is locked.
 */
#ifndef SIM_PCI_ADAPTER_H
#define SIM_PCI_ADAPTER_H

#include <net/ethernet.h>

#include "sim/nic/nic.h"
#include "sim/pci/guest.h"
#include "sim/pci/messages.h"
#include "sim/pci/objects.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (1U << (n))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum {
	PAGE_SHIFT_4K = 12,
	PAGE_BYTES = 1 << PAGE_SHIFT_4K,

	/* BAR 0: the registers, then the doorbell pages. */
	BAR0_BYTES = 1 << 20,
	SMC_OFFSET = 0x28,
	SMC_BYTES = 32,
	DOORBELLS_OFFSET = PAGE_BYTES,
	DOORBELL_PAGES = (BAR0_BYTES - DOORBELLS_OFFSET) / PAGE_BYTES,

	DOORBELL_SQ = 0x000,
	DOORBELL_RQ = 0x400,
	DOORBELL_CQ = 0x800,
	DOORBELL_EQ = 0xff8,

	MAX_EQS = 64,
	MAX_WQS = 256,
	MAX_CQ_IDS = 2048,
	MAX_QUEUE_IDS = 8192,
	MAX_GIDS = 16,
	PORT_HANDLE = 0x1000,
	HWC_BUS_KEY = 0xff,
	WIRE_SLOTS = 128,
};

enum eqe_type {
	EQE_COMPLETION = 3,
	EQE_TEST = 64,
	EQE_HWC_IDS = 129,
	EQE_HWC_DATA = 130,
	EQE_HWC_READY = 131,
	EQE_SERVICE = 134,
	EQE_QP_FATAL = 176,
};

struct eq {
	struct nic_region ring;
	uint32_t doorbell_page;
	uint32_t vector;
	uint32_t written; /* Free-running, from the number of entries. */
	bool armed;
};

/* The hardware channel: a page for each of four rings, and one command at a time. */
struct hwc {
	bool up;
	struct eq eq;
	uint64_t eq_page, cq_page, rq_page, sq_page;
	uint32_t sq_head_bytes, sq_tail_bytes;
	uint32_t rq_head_bytes, rq_tail_bytes;
	uint32_t cq_written;
	bool cq_armed;

	bool replying;
	uint64_t reply_due_ns;
	struct reply reply;
};

/* The Ethernet port. */
struct port {
	uint8_t mac[ETH_ALEN];
	bool configured;
	uint32_t pd;
	uint32_t doorbell_page;
	bool receiving;
	struct nic_steering steering;
};

struct rnic {
	struct object object;
	struct eq *fatal_eq;
	bool has_gsi;
	uint8_t gids[MAX_GIDS][16];
	unsigned int gid_count;
};

/* RoCE packets on their way to an adapter, from one sender and in one lane. */
struct wire_queue {
	uint32_t head, tail;
	struct wire_packet {
		struct nic_route route;
		size_t length;
		uint8_t bytes[NIC_PACKET_MAX];
	} slots[WIRE_SLOTS];
};

/* The faults that the function adds to those of the model. */
struct function_faults {
	enum nic_command slow_command;
	uint64_t slow_ns;
	uint64_t remove_at_ns; /* Each of these four is 0 for never. */
	uint64_t remove_at_wqe;
	uint64_t restore_after_ns, restore_at_ns;
	bool removed;
};

struct adapter {
	unsigned int index;
	struct adapter *peer; /* At the other end of the cable, or null. */
	struct guest guest;

	uint8_t config[256];
	uint8_t registers[SMC_OFFSET + SMC_BYTES];
	struct hwc hwc;
	struct objects objects;
	struct eq *eqs[MAX_EQS];
	struct object *devices[DEVICE_RNIC + 1];
	struct port port;
	struct rnic *rnic;

	struct function_faults faults;
	uint64_t commands;
	uint64_t leaked_objects;

	struct wire_queue from_self[NIC_LANES], from_peer[NIC_LANES];
	uint8_t discarded[NIC_PACKET_MAX];
	struct nic nic;
};

/* adapter.c */

uint64_t now_ns(void);
struct adapter *adapter_create(unsigned int index, uint64_t seed);
void adapter_destroy(struct adapter *adapter);

/* Ends all DMA and forgets every object, as a reset does. */
void adapter_stop(struct adapter *adapter);

/* Does a bounded amount of work. True if there may be more at once. */
bool adapter_run(struct adapter *adapter);
uint64_t adapter_deadline(const struct adapter *adapter);

void adapter_log(const struct adapter *adapter, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Counts and logs a mistake of the driver's. Returns STATUS_REFUSED, for a command to pass on. */
uint32_t driver_error(struct adapter *adapter, enum nic_driver_error error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* function.c. Regions are numbered as in VFIO, and the caller keeps accesses inside them. */

void function_init(struct adapter *adapter);
uint64_t function_region_bytes(uint32_t region);
void function_read(const struct adapter *adapter, uint32_t region, uint32_t offset, void *data,
		   uint32_t count);
void function_write(struct adapter *adapter, uint32_t region, uint32_t offset, const void *data,
		    uint32_t count);

/* eq.c */

void eq_init(struct eq *eq, const struct nic_region *ring, uint32_t doorbell_page, uint32_t vector);
void eq_post(struct adapter *adapter, struct eq *eq, enum eqe_type type, uint32_t data);
void eq_doorbell(struct adapter *adapter, uint32_t page, uint64_t value);

/* hwc.c */

/* Takes the message in the shared-memory channel, and leaves the reply there. */
void hwc_handshake(struct adapter *adapter, uint8_t message[SMC_BYTES]);
void hwc_doorbell(struct adapter *adapter, uint32_t offset, uint64_t value);
void hwc_run(struct adapter *adapter);

/* wire.c */

void *wire_reserve(void *adapter, const struct nic_route *route, enum nic_lane lane, size_t length);
void wire_commit(void *adapter, const struct nic_route *route, enum nic_lane lane, void *packet,
		 size_t length);
bool wire_busy(void *adapter, const struct nic_route *route);
bool wire_transmit_frame(void *adapter, struct nic_eth_wq *sq, const void *frame, size_t length);

/* Hands the adapter the packets that have come for it. True if it took any. */
bool wire_deliver(struct adapter *adapter);

/* faults.c */

/* Replaces the faults. False, with a message and no change, if the SPEC has a mistake. */
bool faults_set(struct adapter *adapter, const char *spec, char *error, size_t error_size);
void faults_run(struct adapter *adapter);

#endif
