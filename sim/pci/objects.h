// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the firmware has made for its driver: handles, ids, and who uses whom. */
#ifndef SIM_PCI_OBJECTS_H
#define SIM_PCI_OBJECTS_H

#include <sys/queue.h>

#include "sim/nic/nic.h"

struct adapter;

enum object_kind {
	OBJECT_DEVICE,
	OBJECT_DOORBELL,
	OBJECT_REGION,
	OBJECT_EQ,
	OBJECT_PD,
	OBJECT_MR,
	OBJECT_DM,
	OBJECT_WQ,
	OBJECT_RNIC,
	OBJECT_CQ,
	OBJECT_QP,
	OBJECT_KINDS,
};

enum id_space {
	ID_DOORBELL,
	ID_EQ,
	ID_PD,
	ID_KEY,
	ID_CQ,
	ID_SQ, /* These two count groups of four queues. */
	ID_RQ,
	ID_SPACES,
};

enum {
	OBJECT_MAX_PARENTS = 4 + NIC_QUEUES,
	IDS_MAX = NIC_MAX_MRS,
};

/* The first member of every object. */
struct object {
	uint64_t handle;
	enum object_kind kind;
	LIST_ENTRY(object) link;
	uint32_t ids[ID_SPACES]; /* 0 where it has none. */

	/* What must outlive it. Those that it has adopted go when it does. */
	struct object *parents[OBJECT_MAX_PARENTS];
	unsigned int parent_count;
	unsigned int users;
	bool adopted;

	/* Set once there is something to undo. */
	void (*release)(struct adapter *adapter, struct object *object);
};

struct objects {
	LIST_HEAD(, object) newest_first;
	void *by_handle;
	uint64_t last_handle;
	uint32_t count[OBJECT_KINDS];
	struct nic_id_pool pools[ID_SPACES];
	uint64_t used[ID_SPACES][IDS_MAX / 64];
};

void objects_init(struct objects *objects);

/* Those that the driver has yet to destroy. */
uint64_t objects_live(const struct objects *objects);

/* Destroys everything. If the driver should have done so, each one is a leak. */
void objects_clear(struct adapter *adapter, bool leaked);

/* A zeroed object with an id from each space in the mask, or null when a limit is reached. */
void *object_new(struct adapter *adapter, enum object_kind kind, size_t size, unsigned int spaces);

/* These report a driver error when they return null. */
void *object_find(struct adapter *adapter, enum object_kind kind, uint64_t handle);
void *object_find_id(struct adapter *adapter, enum object_kind kind, enum id_space space,
		     uint32_t id);

void object_use(struct object *object, struct object *parent);
void object_adopt(struct object *object, struct object *region);

void object_free(struct adapter *adapter, struct object *object);

/* The driver's request: refused for null, and a driver error while the object has users. */
uint32_t object_destroy(struct adapter *adapter, struct object *object);

#endif
