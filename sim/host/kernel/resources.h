// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What "rdma resource" shows. A real kernel knows the objects of every process, so each of ours
 * keeps a table of its own in the run's folder, where the others can read it.
 */
#ifndef SIM_HOST_KERNEL_RESOURCES_H
#define SIM_HOST_KERNEL_RESOURCES_H

#include <netinet/in.h>
#include <stdint.h>

enum resource_kind {
	RESOURCE_HIDDEN, /* A free entry, or an object that Linux does not track. */
	RESOURCE_PD,
	RESOURCE_CQ,
	RESOURCE_QP,
	RESOURCE_CM_ID,
	RESOURCE_MR,
	RESOURCE_CONTEXT,
	RESOURCE_SRQ, /* The driver has none. */
	RESOURCE_KINDS,
};

/* Its owner updates it in place. A reader takes no lock, and may see a change half made. */
struct resource {
	uint8_t kind;
	uint8_t device;
	uint8_t port; /* Of a QP or an id; 0 until it has one. */
	uint8_t state;
	uint32_t number; /* Unique within the process. */
	int32_t pid;
	uint32_t users;
	union {
		uint32_t next_free;
		uint32_t cq_entries;
		struct {
			uint64_t bytes;
			uint32_t key;
		} mr;
		struct {
			uint32_t qpn, dest_qpn, sq_psn, rq_psn;
			uint8_t type;
		} qp;
		struct {
			struct sockaddr_in6 source, destination;
			uint32_t qpn;
			uint16_t port_space;
			uint8_t qp_type;
		} cm_id;
	};
};

/* Returns an entry that is otherwise zeroed, or NULL if there is no room. Both are thread-safe. */
struct resource *resource_add(enum resource_kind kind, unsigned int device);
void resource_remove(struct resource *resource);

/* Calls @visit with a copy of each resource of every living process of this host. */
typedef void resource_visitor(const struct resource *resource, void *context);
void resources_visit(resource_visitor *visit, void *context);

void resources_after_fork(void);

#endif
