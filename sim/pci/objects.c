// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of firmware objects. A handle is never reused, so any use of a dead one is caught. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "sim/pci/adapter.h"

static const struct {
	const char *name;
	uint32_t limit;
} kinds[OBJECT_KINDS] = {
	[OBJECT_DEVICE] = { "registered device", 2 },
	[OBJECT_DOORBELL] = { "doorbell page", DOORBELL_PAGES },
	[OBJECT_REGION] = { "DMA region", 2 * NIC_MAX_MRS },
	[OBJECT_EQ] = { "EQ", MAX_EQS },
	[OBJECT_PD] = { "PD", NIC_MAX_PDS },
	[OBJECT_MR] = { "MR", NIC_MAX_MRS },
	[OBJECT_DM] = { "device memory", 64 },
	[OBJECT_WQ] = { "Ethernet queue", MAX_WQS },
	[OBJECT_RNIC] = { "RDMA adapter", 1 },
	[OBJECT_CQ] = { "CQ", NIC_MAX_CQS },
	[OBJECT_QP] = { "QP", NIC_MAX_QPS },
};

void objects_init(struct objects *objects)
{
	/* Id 0 of each space is the hardware channel's. */
	static const struct nic_id_pool pools[ID_SPACES] = {
		[ID_DOORBELL] = { .first = 1, .count = DOORBELL_PAGES - 1 },
		[ID_EQ] = { .first = 1, .count = MAX_EQS - 1 },
		[ID_PD] = { .first = 1, .count = 2 * NIC_MAX_PDS },
		[ID_KEY] = { .first = 1, .count = NIC_MAX_MRS },
		[ID_CQ] = { .first = 1, .count = MAX_CQ_IDS - 1 },
		/* Unequal, to catch a driver that takes a QP's send id for its receive id. */
		[ID_SQ] = { .first = 0x41, .count = MAX_QUEUE_IDS / 4 - 0x41 },
		[ID_RQ] = { .first = 1, .count = MAX_QUEUE_IDS / 4 - 1 },
	};

	for (unsigned int i = 0; i < ID_SPACES; i++) {
		objects->pools[i] = pools[i];
		objects->pools[i].used = objects->used[i];
	}
	objects->last_handle = PORT_HANDLE;
}

static int compare_handles(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

void *object_new(struct adapter *adapter, enum object_kind kind, size_t size, unsigned int spaces)
{
	struct objects *objects = &adapter->objects;
	struct object *object;

	if (objects->count[kind] == kinds[kind].limit || !(object = calloc(1, size)))
		return NULL;
	object->kind = kind;
	object->handle = ++objects->last_handle;
	objects->count[kind]++;
	LIST_INSERT_HEAD(&objects->newest_first, object, link);
	if (!tsearch(object, &objects->by_handle, compare_handles))
		goto free_object;
	for (unsigned int i = 0; i < ID_SPACES; i++)
		if ((spaces & BIT(i)) &&
		    nic_id_get(&adapter->nic, &objects->pools[i], &object->ids[i]))
			goto free_object;
	return object;

free_object:
	object_free(adapter, object);
	return NULL;
}

void *object_find(struct adapter *adapter, enum object_kind kind, uint64_t handle)
{
	struct object **found = tfind(&handle, &adapter->objects.by_handle, compare_handles);

	if (found && (*found)->kind == kind && !(*found)->adopted)
		return *found;
	driver_error(adapter, NIC_ERR_COMMAND, "no %s has the handle %#" PRIx64, kinds[kind].name,
		     handle);
	return NULL;
}

void *object_find_id(struct adapter *adapter, enum object_kind kind, enum id_space space,
		     uint32_t id)
{
	struct object *object;

	LIST_FOREACH(object, &adapter->objects.newest_first, link)
		if (object->kind == kind && object->ids[space] == id)
			return object;
	driver_error(adapter, NIC_ERR_COMMAND, "no %s has the id %u", kinds[kind].name, id);
	return NULL;
}

void object_use(struct object *object, struct object *parent)
{
	assert(object->parent_count < OBJECT_MAX_PARENTS);
	object->parents[object->parent_count++] = parent;
	parent->users++;
}

void object_adopt(struct object *object, struct object *region)
{
	object_use(object, region);
	region->adopted = true;
}

void object_free(struct adapter *adapter, struct object *object)
{
	struct objects *objects = &adapter->objects;

	if (object->release)
		object->release(adapter, object);
	for (unsigned int i = 0; i < object->parent_count; i++)
		if (!--object->parents[i]->users && object->parents[i]->adopted)
			object_free(adapter, object->parents[i]);
	for (unsigned int i = 0; i < ID_SPACES; i++)
		if (object->ids[i])
			nic_id_put(&objects->pools[i], object->ids[i]);
	objects->count[object->kind]--;
	tdelete(object, &objects->by_handle, compare_handles);
	LIST_REMOVE(object, link);
	free(object);
}

uint32_t object_destroy(struct adapter *adapter, struct object *object)
{
	if (!object)
		return STATUS_REFUSED;
	if (object->users)
		return driver_error(adapter, NIC_ERR_COMMAND, "the %s %#" PRIx64 " is still in use",
				    kinds[object->kind].name, object->handle);
	object_free(adapter, object);
	return STATUS_OK;
}

uint64_t objects_live(const struct objects *objects)
{
	const struct object *object;
	uint64_t count = 0;

	LIST_FOREACH(object, &objects->newest_first, link)
		count += !object->adopted;
	return count;
}

void objects_clear(struct adapter *adapter, bool leaked)
{
	struct object *object;

	/* An object is newer than all that it uses, so the newest has no users. */
	while ((object = LIST_FIRST(&adapter->objects.newest_first))) {
		if (leaked) {
			adapter->leaked_objects++;
			adapter_log(adapter, "leaked: %s %#" PRIx64, kinds[object->kind].name,
				    object->handle);
		}
		object_free(adapter, object); // NOLINT(clang-analyzer-unix.Malloc): it unlinks.
	}
}
