// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Handles, ids and the dependencies between objects. */
#include "object.h"

#include <errno.h>
#include <string.h>

#include "firmware.h"
#include "sim/host/adapter/model.h"
#include "sim/host/kernel/memlock.h"
#include "sim/host/os/memory.h"
#include "sim/host/wire/node.h"

#define IDS_PER_QUEUE_GROUP 4
#define KEY_TAGS 256
#define RING_ALIGNMENT_BYTES 4096

_Static_assert(MAX_QPS <= (1 << NODE_QPN_SHIFT) / IDS_PER_QUEUE_GROUP, "QP numbers fit a node");

/* The spaces start apart, so that a driver that mixes them up is caught. */
static const struct {
	uint32_t first, count, step;
} spaces[ID_SPACES] = {
	[ID_PD] = { 0x10, NIC_MAX_PDS, 1 },
	[ID_KEY] = { 0x1000, NIC_MAX_MRS, KEY_TAGS },
	[ID_CQ] = { 0x500, MAX_CQS, 1 },
	[ID_SEND_QUEUE] = { 0x2000, MAX_QPS, IDS_PER_QUEUE_GROUP },
	[ID_RECEIVE_QUEUE] = { 0, MAX_QPS, IDS_PER_QUEUE_GROUP },
};

static struct nic_id_pool pools[ID_SPACES];
static uint64_t ids_used[ID_SPACES][NIC_MAX_MRS / 64];
static unsigned int live[MANA_SIM_ANY_OBJECT];

void object_count(enum mana_sim_object kind, int change)
{
	live[kind] += change;
}

void object_counts_reset(void)
{
	memset(live, 0, sizeof(live));
}

unsigned int uverbs_live_objects(enum mana_sim_object kind)
{
	return live[kind];
}

void uverbs_restart_ids(void)
{
	memset(pools, 0, sizeof(pools));
	memset(ids_used, 0, sizeof(ids_used));
}

/* A QP's number, which is its receive queue's id, says which node has it. */
static uint32_t base_of(enum id_space space)
{
	return space == ID_RECEIVE_QUEUE ? node_number() << NODE_QPN_SHIFT : 0;
}

int object_take_id(struct object *object, enum id_space space)
{
	struct nic_id_pool *pool = &pools[space];
	uint32_t id;

	pool->first = spaces[space].first;
	pool->count = spaces[space].count;
	pool->used = ids_used[space];
	/* It is firmware that runs out. */
	if (nic_id_get(model_nic(), pool, &id))
		return EPROTO;
	object->ids[space] = base_of(space) + id * spaces[space].step;
	return 0;
}

void object_return_id(struct object *object, enum id_space space)
{
	if (object->ids[space])
		nic_id_put(&pools[space],
			   (object->ids[space] - base_of(space)) / spaces[space].step);
	object->ids[space] = 0;
}

static bool grow_table(struct context *context)
{
	uint32_t handles = context->handles * 2 + 56;
	struct object **objects = memory_alloc(handles * sizeof(*objects));

	if (!objects)
		return false;
	if (context->objects)
		memcpy(objects, context->objects, context->handles * sizeof(*objects));
	memory_free(context->objects);
	context->objects = objects;
	context->handles = handles;
	return true;
}

static enum resource_kind resource_kind_of(enum mana_sim_object kind)
{
	static const enum resource_kind kinds[MANA_SIM_ANY_OBJECT] = {
		[MANA_SIM_PD] = RESOURCE_PD,
		[MANA_SIM_MR] = RESOURCE_MR,
		[MANA_SIM_CQ] = RESOURCE_CQ,
		[MANA_SIM_QP] = RESOURCE_QP,
	};

	return kinds[kind];
}

void *object_new(struct context *context, enum mana_sim_object kind, size_t bytes)
{
	uint32_t handle = context->lowest_free_handle;
	struct object *object;

	while (handle < context->handles && context->objects[handle])
		handle++;
	if (handle == context->handles && !grow_table(context))
		return NULL;
	object = memory_alloc(bytes);
	if (!object)
		return NULL;
	object->resource = resource_add(resource_kind_of(kind), context->device);
	if (!object->resource) {
		memory_free(object);
		return NULL;
	}
	object->context = context;
	object->kind = kind;
	object->handle = handle;
	context->objects[handle] = object;
	context->lowest_free_handle = handle + 1;
	object_count(kind, 1);
	return object;
}

void *object_find(struct context *context, enum mana_sim_object kind, uint64_t handle)
{
	struct object *object = handle < context->handles ? context->objects[handle] : NULL;

	return object && object->kind == kind ? object : NULL;
}

void object_use(struct object *object, struct object *other)
{
	struct object **slot = object->uses;

	while (*slot)
		slot++;
	*slot = other;
	other->resource->users = ++other->users;
}

int object_pin(struct object *object, uint64_t address, uint64_t bytes, bool writable)
{
	uint64_t span_bytes = memlock_span_bytes(address, bytes);
	int error;

	if (!bytes || address + bytes < address || span_bytes < bytes)
		return EINVAL;
	error = memlock_charge(span_bytes);
	if (error)
		return error;
	object->pinned_bytes += span_bytes;
	if (!memory_probe(address, bytes, writable))
		return EFAULT;
	firmware_add_region(span_bytes);
	return 0;
}

int object_take_ring(struct object *object, uint64_t address, uint64_t bytes,
		     struct nic_region *ring)
{
	int error = object_pin(object, address, bytes, true);

	if (error)
		return error;
	if (address % RING_ALIGNMENT_BYTES)
		return EINVAL;
	*ring = (struct nic_region){ .start = address, .length = bytes };
	return 0;
}

int object_bind_events(struct object *object, uint64_t user_handle, int fd)
{
	/* The driver raises no other. */
	object->events.type = EVENT_QP_FATAL;
	object->events.user_handle = user_handle;
	if (fd != DEFAULT_EVENTS)
		return event_source_bind(&object->events, object->context, fd);
	event_source_bind_default(&object->events, object->context);
	return 0;
}

void object_free(struct object *object)
{
	struct context *context = object->context;

	if (object->undo)
		object->undo(object);
	memlock_release(object->pinned_bytes);
	event_source_unbind(&object->events);
	for (enum id_space space = 0; space < ID_SPACES; space++)
		object_return_id(object, space);
	for (size_t i = 0; i < sizeof(object->uses) / sizeof(object->uses[0]); i++)
		if (object->uses[i])
			object->uses[i]->resource->users = --object->uses[i]->users;

	context->objects[object->handle] = NULL;
	if (object->handle < context->lowest_free_handle)
		context->lowest_free_handle = object->handle;
	object_count(object->kind, -1);
	resource_remove(object->resource);
	memory_free(object);
}

void objects_free_all(struct context *context)
{
	for (bool any_left = true; any_left;) {
		any_left = false;
		for (uint32_t handle = context->handles; handle--;) {
			struct object *object = context->objects[handle];

			if (object && object->users)
				any_left = true;
			else if (object)
				object_free(object);
		}
	}
	memory_free(context->objects);
	context->objects = NULL;
	context->handles = 0;
	context->lowest_free_handle = 0;
}
