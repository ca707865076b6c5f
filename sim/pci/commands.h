// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the files that carry out firmware commands share. */
#ifndef SIM_PCI_COMMANDS_H
#define SIM_PCI_COMMANDS_H

#include "sim/pci/adapter.h"

struct command {
	struct adapter *adapter;
	const struct request *in; /* Zeroes follow its length. */
	size_t length;
	struct reply *out; /* Starts zeroed. */
};

/*
 * A handler returns the reply's status, and changes nothing if that is a refusal. It is a driver
 * error only where no correct driver could be led to send the command, whatever its users ask.
 */
struct handler {
	enum command_code code;
	uint32_t (*run)(struct command *c);
	size_t min_bytes;
	enum nic_command fault_name; /* NIC_CMD_ANY for one that faults leave alone. */
};

/* Each ends with a zero code. */
extern const struct handler eq_handlers[], memory_handlers[], ethernet_handlers[], rnic_handlers[],
	qp_handlers[];

/* Fills in the reply, and returns how long to hold it back. */
uint64_t command_execute(struct adapter *adapter, const struct request *request, size_t length,
			 struct reply *reply);

/* Reports a driver error, and returns STATUS_REFUSED. */
uint32_t bad_command(const struct command *c, const char *why);

/* Frees an object that could not be finished, and returns STATUS_REFUSED. */
uint32_t abandon(const struct command *c, struct object *object);

struct region {
	struct object object;
	struct nic_region memory;
	uint32_t total_pages;
	uint32_t page_count;
	uint64_t pages[];
};

struct pd {
	struct object object;
	uint32_t flags;
};

struct cq {
	struct nic_cq model;
	uint32_t id;
	struct eq *eq; /* Null for a CQ that is only polled. */
};

struct rdma_cq {
	struct object object;
	struct cq cq;
};

/* Whether the page came with a registered device, and so is the kernel's own. */
bool doorbell_is_kernels(const struct adapter *adapter, uint32_t page);

/* These report a driver error when they fail. A ring is a region that starts on a page. */
struct region *ring_find(struct adapter *adapter, uint64_t handle);
bool doorbell_exists(struct adapter *adapter, uint32_t page);
struct eq *eq_use(struct adapter *adapter, struct object *user, uint32_t id);

/* Copies an address that the driver sends back to front. */
static inline void unreverse(uint8_t *to, const uint8_t *from, size_t length)
{
	for (size_t i = 0; i < length; i++)
		to[i] = from[length - 1 - i];
}

/* The entry for this GID in the adapter's table, or null. */
uint8_t *rnic_find_gid(struct rnic *rnic, const uint8_t gid[16]);

#endif
